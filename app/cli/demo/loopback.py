"""What the CI systems' stand-ins share: a server on a loopback port that keeps its requests, and can fail."""

import json
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from app.cli.demo.github.faults import Fault
from app.cli.demo.github.hub import Hub
from app.cli.demo.github.routing import Reply
from app.cli.demo.serving import start_server, stop_server


@dataclass(frozen=True)
class Call:
    method: str
    # Still encoded.
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


class Loopback:
    """On its own it stands for any other host, and has nothing."""

    def __init__(self, hub: Hub) -> None:
        self.hub = hub
        self.calls: list[Call] = []
        self.faults: list[Fault] = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.origin = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        start_server(self._server)
        return self

    def __exit__(self, *_: object) -> None:
        stop_server(self._server)

    def misbehave(self, method: str, path: str, **how: Any) -> Fault:
        self.faults.append(Fault(method, path, **how))
        return self.faults[-1]

    def answer(self, call: Call) -> Reply:
        return Reply(404)

    def _reply(self, call: Call) -> Reply:
        with self.hub.lock:
            self.calls.append(call)
            fault = next((fault for fault in self.faults if fault.claims(call.method, call.path)), None)
            try:
                reply = self.answer(call) if fault is None or fault.takes_effect else Reply(500)
            except Reply as refused:
                reply = refused
            return Reply(fault.status or 502, None, fault.headers) if fault else reply

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        reply_to = self._reply

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def serve(self) -> None:
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = reply_to(Call(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body))
                is_text = isinstance(reply.body, str)
                content = (reply.body if is_text else "" if reply.body is None else json.dumps(reply.body)).encode()
                headers = {"Content-Type": "text/plain; charset=utf-8" if is_text else "application/json"}
                with suppress(ConnectionError):
                    self.send_response(reply.status)
                    for name, value in {**headers, **reply.headers, "Content-Length": str(len(content))}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)

            def log_message(self, *_: Any) -> None:
                pass

            do_GET = do_POST = do_PUT = serve

        return Handler
