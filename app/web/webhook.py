"""`POST /webhooks/github`."""

import logging
from functools import partial

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect

from app.builds.services import Services
from app.integrations.github import webhooks
from app.integrations.github.webhooks import Rejection
from app.worker.deliveries import Arrival

# Checking a smaller body takes less time than handing it to a thread.
QUICK_BYTES = 100_000
_HEADERS = ("X-GitHub-Event", "X-GitHub-Delivery", "X-Hub-Signature-256")

router = APIRouter(tags=["webhooks"])
log = logging.getLogger(__name__)


class Receipt(BaseModel):
    delivery: str
    duplicate: bool


@router.post(
    "/webhooks/github",
    status_code=202,
    summary="Receive a signed delivery from GitHub",
    openapi_extra={
        "parameters": [
            {"name": name, "in": "header", "required": True, "schema": {"type": "string"}} for name in _HEADERS
        ]
    },
    responses={
        400: {"description": "A header or the body is malformed"},
        401: {"description": "The signature is missing or wrong"},
        413: {"description": "The body is larger than 25 MB"},
        503: {"description": "No secret is set, or the delivery could not be stored"},
    },
)
async def receive(request: Request) -> Receipt:
    services: Services = request.app.state.services
    try:
        if (secret := services.settings.webhook_secret) is None:
            raise Rejection(503, "Deliveries are refused until CITRIAGE_WEBHOOK_SECRET is set.")
        body = await _read_body(request)
        check = partial(_check, secret.get_secret_value(), body, request.headers)
        arrival = check() if len(body) < QUICK_BYTES else await run_in_threadpool(check)
        return Receipt(delivery=arrival.guid, duplicate=not await request.app.state.batches.store(arrival))
    except Rejection as rejection:
        raise HTTPException(rejection.status, str(rejection)) from None
    except (sa.exc.SQLAlchemyError, OSError):
        log.exception("Could not store the delivery", extra={"delivery": request.headers.get("X-GitHub-Delivery")})
        raise HTTPException(503, "The delivery could not be stored. Redeliver it later.") from None


def _check(secret: str, body: bytes, headers: Headers) -> Arrival:
    webhooks.check_signature(secret, body, headers.get("X-Hub-Signature-256"))
    event, guid = (webhooks.check_header(name, headers.get(name)) for name in ("X-GitHub-Event", "X-GitHub-Delivery"))
    text, payload = webhooks.read_payload(body, headers.get("content-type", ""))
    return Arrival(guid, event, webhooks.repository_id(payload), text)


async def _read_body(request: Request) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > webhooks.MAX_BODY_BYTES:
        raise webhooks.too_large()
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > webhooks.MAX_BODY_BYTES:
                raise webhooks.too_large()
    except ClientDisconnect:
        raise Rejection(400, "The body was cut off.") from None
    return bytes(body)
