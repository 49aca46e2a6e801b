"""A stand-in for an OpenAI-compatible server. Its replies have the shape of llama.cpp's."""

import json
import re
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from app.cli.demo.serving import start_server, stop_server

WHAT, WHY = "The build stopped.", "A name is missing."


def answer(*citations, **fields):
    cited = [{"line": line, "quote": quote} for line, quote in citations]
    return json.dumps({"citations": cited, "what_failed": WHAT, "why": WHY, **fields})


def faithful(question, **fields):
    """It cites the log's first error, and the first added line."""
    error = re.findall(r"(?m)^(L\d+): (E .*|.*error.*)", question) or re.findall(r"(?m)^(L\d+): (.*)", question)
    return answer(error[0], *re.findall(r"(?m)^(D\d+): (\+.*)", question)[:1], **fields)


@contextmanager
def model_server():
    """`respond` gets the question. It returns the model's words, or a status and the body's pieces."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], body))
            server.questions.append(body["messages"][-1]["content"])
            reply = server.respond(server.questions[-1])
            if not isinstance(reply, tuple):
                choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
                reply = 200, [json.dumps({"object": "chat.completion", "choices": [choice]}).encode()]
            # The client may have given up.
            with suppress(OSError):
                self.send_response(reply[0])
                self.end_headers()
                for piece in reply[1]:
                    self.wfile.write(piece)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.questions, server.respond = [], [], faithful
        server.settings = {"explain_url": f"http://127.0.0.1:{server.server_port}/v1", "explain_model": "small"}
        start_server(server)
        yield server
        stop_server(server)


def dripping():
    for _ in range(500):
        time.sleep(0.02)
        yield b" "
