"""Requests to GitHub under one identity: retries, rate limits, paging and ETags."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import IO, Any

import httpx

from app.core.clock import Clock
from app.core.errors import RateLimited, RemoteError
from app.integrations.github.etags import Page, PageCache
from app.integrations.github.limits import Allowance
from classifiers.models import LogError

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
TRIES = 3
BACKOFF_SECONDS = 0.25
MAX_REDIRECTS = 3
PAGE_SIZE = 100
# With these the request never left, so even a POST may be sent again.
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)

# Returns the bearer token. Its argument is a token that GitHub has just refused, if any.
TokenSource = Callable[[str | None], str]


class Connection:
    def __init__(
        self,
        http: httpx.Client,
        api_url: str,
        token: TokenSource,
        clock: Clock,
        cache: PageCache,
        allowance: Allowance | None = None,
    ) -> None:
        """`http` holds no credentials of its own: they are added to requests for `api_url` alone."""
        self._http = http
        self._api_url = api_url
        self._token = token
        self._clock = clock
        self._cache = cache
        self.allowance = allowance or Allowance(clock)

    def get(self, path: str, **params: Any) -> Any:
        return _parse(self._page(httpx.URL(self._api_url + path, params=params)).content)

    def each(self, path: str, wrapper: str | None = None, **params: Any) -> Iterator[Any]:
        """Every item of a list, fetching pages as they are needed. `wrapper` is the key that holds the items."""
        params = {"per_page": PAGE_SIZE, **params}
        url: httpx.URL | None = httpx.URL(self._api_url + path, params=params)
        while url:
            page = self._page(url)
            body = _parse(page.content)
            items = body.get(wrapper) if wrapper and isinstance(body, dict) else body
            if not isinstance(items, list):
                raise RemoteError(f"GitHub's reply to {path} is not a list")
            if len(items) >= params["per_page"] and not page.next_url:
                # One more item would start a new page and leave this one, and so its ETag, as it is.
                self._cache.forget((self, url))
            yield from items
            url = httpx.URL(page.next_url) if page.next_url else None

    def send(self, method: str, path: str, body: Any = None, *, repeatable: bool | None = None) -> Any:
        """Change something. A POST is not repeated once it may have arrived: the caller must look first."""
        repeatable = method != "POST" if repeatable is None else repeatable
        response = self._request(method, httpx.URL(self._api_url + path), body=body, repeatable=repeatable)
        if response.is_redirect:
            raise RemoteError(f"{path} has moved", response.status_code)
        return _parse(response.content or b"null")

    def download(self, path: str, file: IO[bytes], max_bytes: int) -> None:
        """Stream what `path` redirects to into `file`. The link is signed, so it gets no credentials."""
        try:
            response = self._follow(httpx.URL(self._api_url + path), stream=True)
            if response.is_redirect:
                response.close()
                request = self._http.build_request("GET", response.url.join(response.headers["location"]))
                response = self._http.send(request, stream=True, follow_redirects=True)
            with closing(response):
                if not response.is_success:
                    raise RemoteError(f"The download of {path} answered {response.status_code}", response.status_code)
                _save(response, file, max_bytes)
        except httpx.HTTPError as error:
            raise RemoteError(f"The download of {path} broke off ({type(error).__name__})") from error

    def _page(self, url: httpx.URL) -> Page:
        known = self._cache.get((self, url))
        response = self._follow(url, etag=known.etag if known else None)
        if known and response.status_code == 304:
            return known
        if not response.is_success:
            raise RemoteError(f"{url.path} leads away from GitHub's API", response.status_code)
        page = Page(response.content, response.links.get("next", {}).get("url"), response.headers.get("etag"))
        if page.etag:
            self._cache.put((self, url), page)
        return page

    def _follow(self, url: httpx.URL, **options: Any) -> httpx.Response:
        """GET, following a renamed repository. Any other redirect is returned."""
        for _ in range(MAX_REDIRECTS):
            response = self._request("GET", url, repeatable=True, **options)
            url = url.join(response.headers.get("location", ""))
            if response.status_code != 301 or not self._is_api(url):
                break
            response.close()
        return response

    def _request(self, method: str, url: httpx.URL, *, repeatable: bool, **options: Any) -> httpx.Response:
        if not self._is_api(url):
            raise RemoteError(f"GitHub's reply points to another host, {url.host}")
        refused: str | None = None
        for attempt in range(TRIES):
            if attempt:
                self._clock.sleep(BACKOFF_SECONDS * 2**attempt)
            self.allowance.wait_for_turn(method, _repository(url))
            token = self._token(refused)
            try:
                response = self._send_once(method, url, token, **options)
            except httpx.HTTPError as cause:
                error: Exception = RemoteError(f"No answer from GitHub to {method} {url.path}: {cause!r}")
                if repeatable or isinstance(cause, _NEVER_SENT):
                    continue
                break
            message = _message(response) if response.is_error else ""
            wait = self.allowance.note_reply(method, response.status_code, response.headers, message)
            if not response.is_error:
                return response
            error = RemoteError(f"GitHub answered {method} {url.path} with {message}", response.status_code)
            if wait is not None:
                error = RateLimited("GitHub's rate limit is used up", wait)
            elif response.status_code == 401 and refused is None:
                refused = token
            elif not (repeatable and response.is_server_error):
                break
        raise error

    def _send_once(
        self, method: str, url: httpx.URL, token: str, body: Any = None, etag: str | None = None, stream: bool = False
    ) -> httpx.Response:
        headers = {**HEADERS, "Authorization": f"Bearer {token}", **({"If-None-Match": etag} if etag else {})}
        response = self._http.send(self._http.build_request(method, url, json=body, headers=headers), stream=stream)
        if response.is_error:
            response.read()
        return response

    def _is_api(self, url: httpx.URL) -> bool:
        api = httpx.URL(self._api_url)
        return (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port)


def _repository(url: httpx.URL) -> str:
    return "/".join(url.path.partition("/repos/")[2].split("/")[:2])


def _parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        raise RemoteError("GitHub's reply is not JSON. Is CITRIAGE_GITHUB_API_URL the address of its API?") from None


def _message(response: httpx.Response) -> str:
    try:
        message = str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        message = response.reason_phrase
    needs = response.headers.get("x-accepted-github-permissions") if "not accessible" in message else None
    return f"{response.status_code}: {message}" + (f" (it needs {needs})" if needs else "")


def _save(response: httpx.Response, file: IO[bytes], max_bytes: int) -> None:
    too_large = LogError(f"it is larger than the limit of {max_bytes:,} bytes")
    if int(response.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    for chunk in response.iter_bytes():
        file.write(chunk)
        if file.tell() > max_bytes:
            raise too_large
