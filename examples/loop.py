"""The service and an agent as real processes, with this process as the stand-in for GitHub."""

import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from app.cli.demo.github.credentials import as_app
from app.cli.demo.github.people import PullRequest
from app.cli.demo.github.server import StandIn

ROOT = Path(__file__).resolve().parents[1]
MACHINE = "gpu-01"
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups env HOME={checkout}"


class StalledError(Exception):
    pass


def comment_on(pull: PullRequest) -> str:
    """The one with the verdicts, which a reply to a command is not."""
    return next((c.body for c in pull.state.comments if c.login.endswith("[bot]") and "###" in c.body), "")


class Loop(ExitStack):
    def __init__(self, patience_seconds: float = 180) -> None:
        super().__init__()
        self._patience, self._processes = patience_seconds, dict[str, subprocess.Popen[bytes]]()
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="citriage-loop-")))
        self.hub, self._secret = self.enter_context(StandIn()).hub, secrets.token_hex(16)
        self._client = self.enter_context(httpx.Client(trust_env=False, timeout=30))
        self._outside = {name: value for name, value in os.environ.items() if not name.startswith("CITRIAGE_")}
        self._outside |= {"no_proxy": "127.0.0.1", "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path[1:]])}
        settings = {"data_dir": self.folder / "data", "webhook_secret": self._secret, **as_app(self.hub, self.folder)}
        settings["api_token"] = self._secret
        self._inside = self._outside | {f"CITRIAGE_{name.upper()}": str(value) for name, value in settings.items()}
        self.url = ""

    def git_folder(self, repository: str) -> Path:
        """The stand-in serves no git, so the agent's git is told to look here."""
        return self.folder / "git" / f"{repository}.git"

    def start_service(self, port: str = "0") -> None:
        log = self._start(["citriage", "serve", "--port", port], self._inside)
        self.wait_until(lambda: "Serving on" in log.read_text())
        self.url = re.findall(r"Serving on (http://[\d.:]+)", log.read_text())[0]

    def crash_service(self) -> None:
        """Kills it, and starts it again at the same address."""
        self._processes["citriage"].kill()
        self._processes["citriage"].wait()
        port, self.url = self.url.rpartition(":")[2], ""
        self.start_service(port)

    def start_agent(self, repositories: Sequence[str], wrapper: str, launcher: str = "") -> None:
        add = [sys.executable, "-m", "citriage", "runners", "add", MACHINE, *(f"--repo={r}" for r in repositories)]
        token_file = self.folder / "token"
        with token_file.open("w") as token:
            subprocess.run(add, env=self._inside, cwd=self.folder, stdout=token, stderr=subprocess.DEVNULL, check=True)
        git = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{self.folder.as_uri()}/git.insteadOf"}
        git["GIT_CONFIG_VALUE_0"] = self.hub.shapes.web
        options = {"url": self.url, "token-file": token_file, "ci-runner": MACHINE, "poll": 1}
        options |= {"replay-wrapper": wrapper, "launcher": launcher}
        flags = [*(f"--{k}={v}" for k, v in options.items()), *(f"--allow-replay={r}" for r in repositories)]
        self._start(["gpu_probes", "agent", *flags], self._outside | git)

    def job(self, pull: PullRequest) -> dict[str, Any]:
        """Its one failed job, or nothing until that has been judged."""
        url = f"{self.url}/api/v1/repos/{pull.repo.state.full_name}/pulls/{pull.number}"
        reply = self._client.get(url, headers={"Authorization": f"Bearer {self._secret}"})
        jobs: list[dict[str, Any]] = reply.json().get("jobs", [])
        return jobs[0] if jobs else {}

    def evidence(self, pull: PullRequest) -> dict[str, str]:
        """By kind."""
        return {item["kind"]: item["text"] for item in self.job(pull).get("evidence", [])}

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Meanwhile, GitHub's webhooks are delivered."""
        deadline = time.monotonic() + self._patience
        while not condition():
            if time.monotonic() > deadline or any(each.poll() is not None for each in self._processes.values()):
                logs = "\n".join((self.folder / f"{name}.log").read_text()[-3000:] for name in self._processes)
                raise StalledError(f"The loop stalled. Its processes said:\n{logs}")
            while self.url and self.hub.outbox:
                delivery = self.hub.outbox.popleft().request(self._secret)
                self._client.post(f"{self.url}/webhooks/github", **delivery).raise_for_status()
            time.sleep(0.25)

    def _start(self, arguments: list[str], env: dict[str, str]) -> Path:
        log = self.folder / f"{arguments[0]}.log"
        with log.open("wb") as file:
            command = [sys.executable, "-m", *arguments]
            process = subprocess.Popen(command, env=env, cwd=self.folder, stdout=file, stderr=file)
        self._processes[arguments[0]] = process
        self.callback(process.wait)
        self.callback(process.terminate)
        return log
