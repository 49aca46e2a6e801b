"""Serves the stand-in on two loopback ports: the API, and another origin for pages and signed links."""

import hashlib
import importlib
import json
import pkgutil
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import jwt

from app.cli.demo import github
from app.cli.demo.github.faults import Fault
from app.cli.demo.github.hub import Hub
from app.cli.demo.github.pages import answer_page
from app.cli.demo.github.routing import ROUTES, Reply, Request, refusal
from app.cli.demo.github.shapes import Shapes
from app.cli.demo.github.state import APP_ID
from app.cli.demo.serving import start_server, stop_server
from app.core.clock import Clock

# Like Enterprise Server, so that a client that drops the prefix fails.
PREFIX = "/api/v3"
HOURLY_LIMIT = 5000
LONGEST_HOLD_SECONDS = 60

# Importing a module of routes registers them.
for module in pkgutil.iter_modules(github.__path__, f"{github.__name__}."):
    if module.name.endswith("_routes"):
        importlib.import_module(module.name)


@dataclass(frozen=True)
class Exchange:
    method: str
    path: str
    template: str | None
    request_body: Any
    status: int
    body: Any


class StandIn:
    def __init__(self, clock: Clock | None = None) -> None:
        self._servers = [self._listen(is_api=True), self._listen(is_api=False)]
        api, web = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)
        self.hub = Hub(Shapes(api + PREFIX, web), clock or Clock())
        self.url = self.hub.shapes.api
        self.faults: list[Fault] = []
        self.exchanges: list[Exchange] = []

    def __enter__(self) -> Self:
        for server in self._servers:
            start_server(server)
        return self

    def __exit__(self, *_: object) -> None:
        for fault in self.faults:
            fault.release.set()
        for server in self._servers:
            stop_server(server)

    def misbehave(self, method: str, path: str, **how: Any) -> Fault:
        self.faults.append(Fault(method, path, **how))
        return self.faults[-1]

    def _listen(self, is_api: bool) -> ThreadingHTTPServer:
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self) -> None:
                stand_in._serve(self, is_api)

            def handle(self) -> None:
                with suppress(ConnectionError):
                    super().handle()

            def log_message(self, *_: Any) -> None:
                pass

            do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

        return Server(("127.0.0.1", 0), Handler)

    def _serve(self, http: BaseHTTPRequestHandler, is_api: bool) -> None:
        url, content = urlsplit(http.path), http.rfile.read(int(http.headers.get("Content-Length", 0)))
        path = url.path.removeprefix(PREFIX) if url.path.startswith(PREFIX) or not is_api else ""
        request = Request(self.hub, http.command, path, dict(parse_qsl(url.query)), _body(content, http))
        with self.hub.lock:
            fault = next((fault for fault in self.faults if fault.claims(request.method, path)), None)
            template, reply = None, refusal(404)
            if fault is None or fault.takes_effect or fault.status is None:
                template, reply = self._answer_api(request, http) if is_api else (None, self._answer_web(request, http))
            if fault and fault.status is not None:
                template, reply = None, Reply(fault.status, {"message": fault.message}, fault.headers)
            content = self._finish(reply, http)
            self.exchanges.append(Exchange(request.method, path, template, request.body, reply.status, reply.body))
        _send(http, reply, content, fault)

    def _answer_api(self, request: Request, http: BaseHTTPRequestHandler) -> tuple[str | None, Reply]:
        for route in ROUTES:
            if (params := route.match(request.method, request.path)) is not None:
                try:
                    request.params, request.login = params, self._authenticate(http, route.template)
                    return route.template, route.handler(request)
                except Reply as refused:
                    return route.template, refused
        return None, refusal(404)

    def _answer_web(self, request: Request, http: BaseHTTPRequestHandler) -> Reply:
        """A job's page is its log."""
        if "Authorization" in http.headers:
            return Reply(403, b"<Error><Code>AuthenticationFailed</Code></Error>")
        if page := answer_page(request):
            return page
        if request.path in self.hub.blobs:
            return Reply(200, self.hub.blobs[request.path])
        jobs = (job for repo in self.hub.repositories for run in repo.runs.values() for job in run.jobs)
        job = next((job for job in jobs if request.path.endswith(f"/{job.id}")), None)
        return (
            Reply(200, job.log)
            if job and job.log is not None
            else Reply(404, b"<Error><Code>BlobNotFound</Code></Error>")
        )

    def _authenticate(self, http: BaseHTTPRequestHandler, template: str) -> str:
        if not http.headers.get("User-Agent"):
            raise refusal(403, "Request forbidden by administrative rules.")
        if http.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
            raise refusal(400, "Unsupported 'X-GitHub-Api-Version'")
        if template.startswith("/app-manifests/") and "Authorization" not in http.headers:
            return ""
        token = http.headers.get("Authorization", "").partition(" ")[2]
        login, expires_at = self.hub.tokens.get(token, (None, None))
        if login and (expires_at is None or self.hub.clock.now() < expires_at):
            if token.startswith("github_pat_") and "/check-" in template:
                raise refusal(403, "Resource not accessible by personal access token")
            return login
        with suppress(jwt.PyJWTError):
            claims = jwt.decode(token, self.hub.app_public_key or "", ["RS256"], options={"require": ["exp", "iat"]})
            is_app_route = template.startswith("/app") or template.endswith("/installation")
            if is_app_route and str(claims.get("iss")) == str(APP_ID) and claims["exp"] <= time.time() + 600:
                return "app"
        raise refusal(401, "Bad credentials")

    def _finish(self, reply: Reply, http: BaseHTTPRequestHandler) -> bytes:
        if isinstance(reply.body, bytes):
            reply.headers = {"Content-Type": "text/plain; charset=utf-8", **reply.headers}
            return reply.body
        content = b"" if reply.body is None else json.dumps(reply.body).encode()
        remaining = str(max(1, HOURLY_LIMIT - len(self.exchanges)))
        reply.headers = {"Content-Type": "application/json", "X-RateLimit-Remaining": remaining, **reply.headers}
        if http.command == "GET" and reply.status == 200:
            reply.headers["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
            if http.headers.get("If-None-Match") == reply.headers["ETag"]:
                reply.status, reply.body = 304, None
                return b""
        return content


def _body(content: bytes, http: BaseHTTPRequestHandler) -> Any:
    if http.headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded"):
        return dict(parse_qsl(content.decode()))
    return json.loads(content or "null")


def _send(http: BaseHTTPRequestHandler, reply: Reply, content: bytes, fault: Fault | None) -> None:
    if fault:
        fault.reached.set()
        if fault.hold:
            fault.release.wait(LONGEST_HOLD_SECONDS)
        http.close_connection = fault.cut or fault.status == 0
    if reply.status:
        http.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": str(len(content))}.items():
            http.send_header(name, value)
        http.end_headers()
        http.wfile.write(content[: len(content) // 2] if fault and fault.cut else content)
