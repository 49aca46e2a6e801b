"""Small servers on loopback."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from app.cli.demo.serving import start_server, stop_server


@contextmanager
def recording_server(tls=None):
    """It answers with its `status` and an account, and keeps each request's path and body in `received`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.received.append((self.path, json.loads(body or "null")))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(b'{"login": "someone"}')

        def log_message(self, *_):
            pass

        do_GET = do_POST = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.received, server.status = [], 200
        start_server(server)
        yield server
        stop_server(server)
