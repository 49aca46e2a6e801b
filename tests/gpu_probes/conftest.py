import fcntl
import json
import os
import subprocess
import sys
import textwrap
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from gpu_probes import launch

ROOT = Path(__file__).resolve().parents[2]
TOKEN = "runner-token-for-tests"


@pytest.fixture(scope="session")
def real_machine():
    return launch.inspect_machine()


@pytest.fixture
def gpu(real_machine, tmp_path_factory):
    """The real GPU, to one test at a time even under xdist."""
    if real_machine.problem:
        pytest.skip(f"needs a GPU: {real_machine.problem}")
    with (tmp_path_factory.getbasetemp().parent / "gpu.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield real_machine.environment


@pytest.fixture
def inject(tmp_path, monkeypatch):
    """Adds code that every probe process runs before it starts. This is how faults get in."""
    folder = tmp_path / "injected"
    folder.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    hook = folder / "sitecustomize.py"
    hook.write_text(f"import sys\nif 'gpu_probes.child' in sys.orig_argv:\n    sys.path.insert(0, {str(ROOT)!r})\n")

    def add(code):
        hook.write_text(hook.read_text() + textwrap.indent(textwrap.dedent(code), "    ") + "\n")

    return add


@pytest.fixture
def pretend(inject):
    """A machine with an idle GPU. Calling it replaces a probe's `run` with the given statements."""
    inject("""
        import os, signal, subprocess, time, types
        from pathlib import Path
        from gpu_probes import machine, nvml
        from gpu_probes.models import Environment, Gpu, Outcome
        machine.require_packages = lambda: None
        machine.describe = lambda: Environment((Gpu("Pretend GPU", "9.0", 1024, "0000:01:00.0"),), cuda="13.0")
        nvml.busy = lambda bus: False
        nvml.memory_use = lambda bus: None
    """)

    def replace(probe, statements):
        inject(f"def run(experiment):\n{textwrap.indent(textwrap.dedent(statements), '    ')}")
        inject(f"sys.modules['gpu_probes.probes.{probe.replace('-', '_')}'] = types.SimpleNamespace(run=run)")

    return replace


@pytest.fixture
def wait_until():
    def wait(condition, seconds=100):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)

    return wait


@pytest.fixture
def has_ended():
    def ended(pid):
        try:
            return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(") ")[2].startswith("Z")
        except OSError:
            return True

    return ended


class Service(ThreadingHTTPServer):
    """The runner protocol, on loopback."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.token = f"http://127.0.0.1:{self.server_port}", TOKEN
        self.waiting, self.registrations, self.results, self.calls = [], [], [], []
        self.lease_seconds = 1
        # What heartbeats brought, and what each lease has besides the request.
        self.progress, self.lease_extras = [], {}
        # By the path's last word: replies to give before behaving again. None drops the connection.
        self.mishaps = {}

    def ask(self, probe, **params):
        self.waiting.append({"probe": probe, "params": params})

    def reply(self, method, path, body):
        action = path.rpartition("/")[2]
        if self.mishaps.get(action):
            return self.mishaps[action].pop(0), "not what was expected"
        if action == "heartbeat" and body:
            self.progress.append(body["progress"])
        match method, path.split("/")[1:]:
            case "PUT", ["api", "v1", "runner"]:
                self.registrations.append(body)
                return 200, {}
            case "POST", ["api", "v1", "runner", "leases" | "held-memory"] if self.waiting:
                lease = {"lease": "lease-1", "seconds": self.lease_seconds, "request": self.waiting.pop(0)}
                return 200, lease | self.lease_extras
            case "POST", ["api", "v1", "runner", "leases"] | ["api", "v1", "runner", "leases", "lease-1", "heartbeat"]:
                return 204, None
            case "PUT", ["api", "v1", "runner", "leases", "lease-1", "result"]:
                self.results.append(body)
                return 204, None
        return 404, None


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.server.calls.append(self.path.rpartition("/")[2])
        allowed = self.headers["Authorization"] == f"Bearer {self.server.token}"
        status, reply = self.server.reply(self.command, self.path, body) if allowed else (401, None)
        if status is not None:
            content = b"" if reply is None else json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(content)

    do_PUT = do_POST

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service():
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start_agent(service):
    agents = []

    def start(*options, token=TOKEN):
        command = [sys.executable, "-m", "gpu_probes", "agent", "--url", service.url, "--poll", "0.05", *options]
        env = os.environ | {"CITRIAGE_RUNNER_TOKEN": token, "no_proxy": "127.0.0.1"}
        agents.append(subprocess.Popen(command, cwd=ROOT, env=env, stderr=subprocess.PIPE, text=True))
        return agents[-1]

    yield start
    for agent in agents:
        agent.terminate()
        print(agent.communicate()[1])
