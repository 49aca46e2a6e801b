"""The routes that GPU runners call."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from app.core.errors import Postponed, RemoteError
from app.probes import leases, results, runners
from app.probes.tables import Probe, Runner
from app.web.api.access import AppServices
from gpu_probes.models import Capabilities, Heartbeat, InvalidValueError, ProbeResult
from gpu_probes.models.health import HeldMemory

MAX_BODY_BYTES = 1_000_000

_bearer = HTTPBearer(auto_error=False, scheme_name="RunnerToken", description="From `citriage runners add`")
_BAD_BODY: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is not what this route takes"},
    413: {"description": "The body is larger than 1 MB"},
}
_NO_PROBE: dict[int | str, dict[str, Any]] = {204: {"description": "No probe is waiting"}}
_LOST: dict[int | str, dict[str, Any]] = {409: {"description": "This runner does not hold the lease"}}

router = APIRouter(
    prefix="/api/v1/runner", tags=["runners"], responses={401: {"description": "The token is wrong or revoked"}}
)


class Registration(BaseModel):
    name: str
    sick: bool


class Lease(BaseModel):
    lease: str
    seconds: int
    request: dict[str, Any]
    # Of an earlier lease of this probe, to resume from.
    progress: dict[str, Any] | None


def calling_runner(
    services: AppServices, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Runner:
    if runner := runners.runner_with_token(services, given.credentials) if given else None:
        return runner
    raise HTTPException(401, "This needs a token from `citriage runners add`.", {"WWW-Authenticate": "Bearer"})


CallingRunner = Annotated[Runner, Depends(calling_runner)]


async def limited_body(request: Request, _runner: CallingRunner) -> bytes:
    """Read only once the token has been accepted."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise HTTPException(413, "The body is larger than 1 MB.")
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut off.") from None
    return bytes(body)


Body = Annotated[bytes, Depends(limited_body)]


@router.put("", summary="Say what this machine has and can run", responses=_BAD_BODY)
def register(services: AppServices, runner: CallingRunner, body: Body) -> Registration:
    with _clear_errors():
        runners.register(services, runner, Capabilities.from_json(_parse(body)))
    return Registration(name=runner.name, sick=runner.sick_since is not None)


@router.post("/leases", summary="Take a probe", response_model=Lease, responses=_NO_PROBE)
def lease(services: AppServices, runner: CallingRunner) -> Lease | Response:
    with _clear_errors():
        return _as_reply(leases.lease_probe(services, runner))


@router.post(
    "/held-memory",
    summary="Take `health`, if the processes that fill a GPU belong to no running job",
    response_model=Lease,
    responses=_NO_PROBE | _BAD_BODY,
)
def lease_for_held_memory(services: AppServices, runner: CallingRunner, body: Body) -> Lease | Response:
    with _clear_errors():
        return _as_reply(leases.lease_for_held_memory(services, runner, HeldMemory.from_json(_parse(body)).seconds))


def _as_reply(probe: Probe | None) -> Lease | Response:
    if probe is None:
        return Response(status_code=204)
    return Lease(
        lease=str(probe.lease), seconds=leases.LEASE.seconds, request=probe.request.to_json(), progress=probe.progress
    )


@router.post("/leases/{lease}/heartbeat", status_code=204, summary="Keep a lease", responses=_LOST | _BAD_BODY)
def heartbeat(services: AppServices, runner: CallingRunner, lease: str, body: Body) -> None:
    with _clear_errors():
        progress = Heartbeat.from_json(_parse(body)).progress if body else None
        found = leases.find_lease(services, runner, lease)
    if not (found and leases.renew(*found, progress)):
        raise HTTPException(409, "This runner does not hold that lease.")


@router.put("/leases/{lease}/result", status_code=204, summary="Deliver a result", responses=_LOST | _BAD_BODY)
def deliver(services: AppServices, runner: CallingRunner, lease: str, body: Body) -> None:
    with _clear_errors():
        found = leases.find_lease(services, runner, lease)
        if not (found and results.record_result(*found, ProbeResult.from_json(_parse(body)))):
            raise HTTPException(409, "This runner does not hold that lease.")


def _parse(body: bytes) -> Any:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        raise InvalidValueError("it is not JSON") from None
    return results.scrubbed(parsed)


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except InvalidValueError as error:
        raise HTTPException(400, f"The body is refused: {error}.") from None
    except (RemoteError, Postponed):
        raise HTTPException(503, "GitHub could not be asked who owns the App.") from None
