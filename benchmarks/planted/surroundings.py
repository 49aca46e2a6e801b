"""Faults outside the code: a server that refuses, a full disk and a port in use. All are our own, on loopback."""

import socket
import struct
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory

from benchmarks.planted.checkout import Checkout

# A server on loopback could be a test's own mock. This one stands for a public index, and the log should say so.
PUBLIC_ADDRESS = {
    r"http://127\.0\.0\.1:\d+": "https://packages.example.org",
    r"host='127\.0\.0\.1', port=\d+": "host='packages.example.org', port=443",
    r"127\.0\.0\.1(:\d+)?": "packages.example.org",
}


@dataclass(frozen=True)
class Machine:
    """Gives a command $SERVER, which serves `files`; $SCRATCH, an empty folder; and $PORT. Healthy by default."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    # "429", "503" or "reset", for the paths with one of these endings.
    outage: str | None = None
    outage_endings: tuple[str, ...] = ("",)
    # Mounts a tmpfs of this size, which takes root.
    disk_kilobytes: int | None = None
    port_in_use: bool = False

    @contextmanager
    def __call__(self, checkout: Checkout) -> Iterator[Mapping[str, str]]:
        with ExitStack() as stack:
            scratch = stack.enter_context(TemporaryDirectory())
            if self.disk_kilobytes:
                checkout.must_run(f"mount -t tmpfs -o size={self.disk_kilobytes}k tmpfs {scratch}")
                stack.callback(checkout.must_run, f"umount {scratch}")
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), self._handler()))
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            stack.callback(server.shutdown)
            port = server.server_port if self.port_in_use else 0
            yield {"SERVER": f"http://127.0.0.1:{server.server_port}", "SCRATCH": scratch, "PORT": str(port)}

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        machine = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                outage = machine.outage if self.path.endswith(machine.outage_endings) else None
                if outage == "reset":
                    # Closing with no time to linger sends a reset.
                    self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    self.connection.close()
                    return
                body = b"" if outage else machine.files.get(self.path, b"")
                self.send_response(int(outage or (200 if body else 404)))
                self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/octet-stream")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                if self.command == "GET":
                    with suppress(ConnectionError):  # a client whose disk is full hangs up
                        self.wfile.write(body)

            do_HEAD = do_GET

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        return Handler
