"""The runner's side of the service's HTTP API."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx

from gpu_probes.models import Capabilities, Heartbeat, InvalidValueError, ProbeResult, Progress, one_line
from gpu_probes.models.health import HeldMemory

_TIMEOUT_SECONDS = 20


class RevokedError(Exception):
    """The service does not accept the runner's token."""


class ServiceError(Exception):
    """The service could not be reached, or its reply made no sense."""


@dataclass(frozen=True)
class Lease:
    id: str
    seconds: int
    # Not validated yet, so that a request that this version cannot read still gets an answer.
    request: Any
    # What the last runner that held this probe said in a heartbeat.
    progress: Progress | None = None


def _progress(data: Any) -> Progress | None:
    """Progress that this version cannot read costs only time: the probe starts again."""
    try:
        return Progress.from_json(data)
    except InvalidValueError:
        return None


class Client:
    def __init__(self, url: str, token: str) -> None:
        self._url = f"{url.rstrip('/')}/api/v1/runner"
        # A redirect is an error: the token and the work belong to the address that the operator gave.
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {token}"}, timeout=_TIMEOUT_SECONDS, follow_redirects=False
        )

    def register(self, capabilities: Capabilities) -> None:
        self._send("PUT", "", (200,), capabilities.to_json())

    def lease(self, held_seconds: int = 0) -> Lease | None:
        """While processes fill a GPU, the service gives only `health`, and only if they belong to no running job."""
        if held_seconds:
            # An older service has no such route.
            response = self._send("POST", "/held-memory", (200, 204, 404), HeldMemory(held_seconds).to_json())
        else:
            response = self._send("POST", "/leases", (200, 204))
        if response.status_code != 200:
            return None
        try:
            body = response.json()
            if isinstance(body["lease"], str) and body["lease"] and isinstance(body["seconds"], int):
                return Lease(body["lease"], max(body["seconds"], 1), body["request"], _progress(body.get("progress")))
        except (ValueError, KeyError, TypeError):
            pass
        raise ServiceError("the reply to a request for work is not a lease")

    def heartbeat(self, lease: Lease, progress: Progress | None = None) -> bool:
        """False when the lease is lost."""
        path, body = f"/leases/{quote(lease.id, safe='')}/heartbeat", progress and Heartbeat(progress).to_json()
        return self._send("POST", path, (204, 409), body).status_code == 204

    def deliver(self, lease: Lease, result: ProbeResult) -> bool:
        """False when the lease is gone. Safe to repeat."""
        path = f"/leases/{quote(lease.id, safe='')}/result"
        return self._send("PUT", path, (204, 409), result.to_json()).status_code == 204

    def _send(self, method: str, path: str, expected: tuple[int, ...], body: Any = None) -> httpx.Response:
        try:
            response = self._http.request(method, self._url + path, json=body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ServiceError(f"{self._url} did not answer: {one_line(str(error))}") from None
        if response.status_code == 401:
            raise RevokedError("the service refused this runner's token: it is wrong, or was revoked")
        if response.is_redirect:
            raise ServiceError(f"{self._url} redirects elsewhere; give --url the service's final address")
        if response.status_code not in expected:
            raise ServiceError(f"{method} {self._url} got {response.status_code}: {one_line(response.text, 200)}")
        return response
