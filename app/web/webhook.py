"""`POST /webhooks/github`."""

import asyncio
import logging
from datetime import datetime
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect

from app.builds.services import Services
from app.integrations.github import webhooks
from app.integrations.github.webhooks import Rejection
from app.worker.deliveries import Arrival, store_deliveries
from app.worker.delivery_spool import spool
from app.worker.tables import Delivery

# Checking a smaller body takes less time than handing it to a thread.
QUICK_BYTES = 100_000
_HEADERS = ("X-GitHub-Event", "X-GitHub-Delivery", "X-Hub-Signature-256")
MAX_BATCH = 100
# A delivery that the database has not taken by then is spooled.
PATIENCE_SECONDS = 0.02
_STORED_BEFORE = sa.select(Delivery.id).where(
    Delivery.guid == sa.bindparam("guid"), Delivery.received_at < sa.bindparam("before")
)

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


class Batches:
    """Deliveries that arrive while one is being stored share the next transaction, and its wait for the disk."""

    def __init__(self, services: Services, spool_folder: Path | None = None) -> None:
        self._services, self._spool_folder = services, spool_folder
        self._waiting: list[tuple[Arrival, asyncio.Future[bool]]] = []
        self._storing: asyncio.Task[None] | None = None

    async def store(self, arrival: Arrival) -> bool:
        """Returns once it is on the disk: False if it was already there."""
        received_at = self._services.clock.now()
        outcome: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((arrival, outcome))
        if self._storing is None or self._storing.done():
            self._storing = asyncio.create_task(self._store_waiting())
        if self._spool_folder is None or (await asyncio.wait([outcome], timeout=PATIENCE_SECONDS))[0]:
            return await asyncio.shield(outcome)
        path, is_new = await run_in_threadpool(self._spool, self._spool_folder, arrival, received_at)
        outcome.add_done_callback(lambda stored: None if stored.exception() else path.unlink(missing_ok=True))
        return is_new

    def _spool(self, folder: Path, arrival: Arrival, received_at: datetime) -> tuple[Path, bool]:
        with self._services.database.engine.connect() as connection:
            earlier = connection.scalar(_STORED_BEFORE, {"guid": arrival.guid, "before": received_at})
        return spool(folder, arrival), earlier is None

    async def _store_waiting(self) -> None:
        while batch := self._waiting[:MAX_BATCH]:
            del self._waiting[: len(batch)]
            try:
                results = await run_in_threadpool(store_deliveries, self._services, [arrival for arrival, _ in batch])
            except Exception as error:
                for _, outcome in batch:
                    outcome.set_exception(error)
            else:
                for (_, outcome), is_new in zip(batch, results, strict=True):
                    outcome.set_result(is_new)
