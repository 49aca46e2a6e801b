"""Requests to a CI system other than GitHub's. Its credentials go to the configured address and nowhere else."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import TypeAdapter

from app.core.errors import RateLimited, RemoteError
from app.core.http_client import http_client
from app.core.pauses import Pauses
from app.integrations.github.payloads import P
from classifiers.models import LogError

MAX_JSON_BYTES = 100 << 20
MAX_PAGES = 1000
RATE_LIMIT_SECONDS = 60
LONGEST_WAIT_SECONDS = 3600
_PORTS = {"http": 80, "https": 443}
_http = cache(http_client)

T = TypeVar("T")


@dataclass(frozen=True)
class Remote:
    name: str
    url: str | None
    credentials: dict[str, str] = field(repr=False)
    ca_file: Path | None = None
    # With these, nothing is sent while a rate limit lasts.
    pauses: Pauses | None = None

    def get(self, model: type[P], path: str, **params: str) -> P:
        with self._open("GET", path, params=params) as response:
            return self._parsed(TypeAdapter(model), response)

    def each(
        self, model: type[P], path: str, params: dict[str, str] | None = None, is_patient: bool = False
    ) -> Iterator[P]:
        """A list with numbered pages. A patient caller sleeps through rate limits, so that a long list ever ends."""
        page, adapter = 1, TypeAdapter(list[model])  # type: ignore[valid-type]
        while page <= MAX_PAGES:
            try:
                with self._open("GET", path, params={**(params or {}), "per_page": 100, "page": page}) as response:
                    items = self._parsed(adapter, response)
            except RateLimited:
                if not (is_patient and self.pauses):
                    raise
                self.pauses.sit_out(str(self.url))
                continue
            yield from items
            if "next" not in response.links and not response.headers.get("x-next-page"):
                return
            page += 1
        raise RemoteError(f"{self.name}'s list is longer than {MAX_PAGES} pages", 413)

    def post(self, path: str, **body: Any) -> httpx.Headers:
        """Never repeated: after an unclear answer the caller must look first."""
        with self._open("POST", path, **body) as response:
            return response.headers

    def put(self, path: str) -> None:
        """Never repeated either."""
        with self._open("PUT", path):
            pass

    def download(self, path: str, file: IO[bytes], max_bytes: int) -> None:
        with self._open("GET", path) as response:
            _save(response, file, max_bytes)

    def download_redirected(self, path: str, file: IO[bytes], max_bytes: int) -> None:
        """From where the system sends us, without credentials. A job may choose that place, so HTTPS stays HTTPS."""
        with self._open("GET", path, may_redirect=True) as response:
            if response.next_request is None:
                _save(response, file, max_bytes)
                return
        if response.next_request.url.scheme != response.url.scheme:
            raise RemoteError(f"{self.name} keeps the file at an address that is not {response.url.scheme}", 403)
        with self._send("GET", str(response.next_request.url)) as stored:
            _save(stored, file, max_bytes)

    def beginning(self, path: str, size: int) -> bytes:
        with self._open("GET", path) as response:
            return next(response.iter_bytes(size), b"")

    def signed(self, url: str) -> bytes:
        """What a link in the system's own reply leads to. It is signed, so it gets no credentials."""
        with self._send("GET", url, follow_redirects=True) as response:
            return self._content(response)

    @contextmanager
    def _open(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        if self.url is None:
            raise RemoteError(f"citriage is not connected to {self.name}", 401)
        if self.pauses and (seconds := self.pauses.seconds_left(self.url)):
            raise self._rate_limited(seconds)
        try:
            with self._send(method, self.url + path, headers=self.credentials, **options) as response:
                yield response
        except RateLimited as limit:
            if self.pauses:
                self.pauses.begin(self.url, limit.seconds)
            raise

    @contextmanager
    def _send(
        self, method: str, url: str, follow_redirects: bool = False, may_redirect: bool = False, **options: Any
    ) -> Iterator[httpx.Response]:
        # Messages reach comments, so they name neither an internal address nor a signed link.
        try:
            request = _http(self.ca_file).build_request(method, url, **options)
            with closing(_http(self.ca_file).send(request, stream=True, follow_redirects=follow_redirects)) as response:
                if not (may_redirect and response.has_redirect_location):
                    self._check(response)
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RemoteError(f"No answer from {self.name} ({type(error).__name__})") from None

    def _check(self, response: httpx.Response) -> None:
        status = response.status_code
        if status == 429:
            raise self._rate_limited(_seconds_to_wait(response.headers))
        # Jenkins answers a POST that worked by sending the browser on.
        if not (response.is_success or (response.request.method == "POST" and status in (302, 303))):
            raise RemoteError(f"{self.name} answered {status} {httpx.codes.get_reason_phrase(status)}", status)

    def _rate_limited(self, seconds: float) -> RateLimited:
        return RateLimited(f"{self.name}'s rate limit is used up", seconds)

    def _parsed(self, adapter: TypeAdapter[T], response: httpx.Response) -> T:
        try:
            return adapter.validate_json(self._content(response))
        except ValueError:
            raise RemoteError(f"{self.name}'s reply is not what its API should send") from None

    def _content(self, response: httpx.Response) -> bytes:
        content = bytearray()
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > MAX_JSON_BYTES:
                raise RemoteError(f"{self.name}'s reply is larger than {MAX_JSON_BYTES:,} bytes", 413)
        return bytes(content)


def _seconds_to_wait(headers: httpx.Headers) -> int:
    """Buildkite's resets are seconds from now. GitLab's is a point in time, which the bound leaves out."""
    values = (headers.get(name, "") for name in ("retry-after", "ratelimit-reset", "ratelimit-user-reset"))
    waits = [int(value) for value in values if re.fullmatch(r"[0-9]{1,5}", value)]
    return min(max(*waits, 1), LONGEST_WAIT_SECONDS) if waits else RATE_LIMIT_SECONDS


def _save(response: httpx.Response, file: IO[bytes], max_bytes: int) -> None:
    for chunk in response.iter_bytes():
        write_within(file, chunk, max_bytes)


def write_within(file: IO[bytes], chunk: bytes, max_bytes: int) -> None:
    file.write(chunk)
    if file.tell() > max_bytes:
        raise LogError(f"it is larger than the limit of {max_bytes:,} bytes")


def path_below(root: str, link: str) -> str | None:
    """The rest of a link's path, still encoded, if the link leads into `root`."""
    try:
        ours, theirs = urlsplit(root), urlsplit(link)
        origins = {(url.scheme, url.hostname, url.port or _PORTS.get(url.scheme)) for url in (ours, theirs)}
    except ValueError:
        return None
    is_below = len(origins) == 1 and theirs.path.startswith(f"{ours.path}/")
    return theirs.path.removeprefix(ours.path) if is_below else None


def repository_of(address: str) -> str:
    """`owner/name`, in lower case, from a clone address or a page of the repository."""
    match = re.match(r"(?:\w+://[^/]+/|[^/:]+:)([^/]+/[^/]+?)(?:\.git)?(?:/|$)", address)
    return match[1].lower() if match else ""
