"""Runs a stand-in's server in a thread. Looking often whether to stop would slow every other thread by a fifth."""

import socket
import threading
from contextlib import suppress
from socketserver import TCPServer


def start_server(server: TCPServer) -> None:
    threading.Thread(target=server.serve_forever, daemon=True).start()


def stop_server(server: TCPServer) -> None:
    # On Linux this wakes the thread. Elsewhere it wakes within half a second.
    with suppress(OSError):
        server.socket.shutdown(socket.SHUT_RDWR)
    server.shutdown()
    server.server_close()
