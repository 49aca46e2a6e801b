"""The whole loop on this machine's GPU: `python -m examples.gpu_loop`, from a checkout.

This process is the GitHub stand-in; `citriage serve` and the agent are two more. Sample pull requests fail, and their
verdicts are shown before and after the agent starts. The exit status is 0 only if each ends as expected.
"""

import argparse
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from app.cli.demo.github.credentials import as_app
from app.cli.demo.github.hub import Hub
from app.cli.demo.github.people import PullRequest, Repo, create_repository
from app.cli.demo.github.server import StandIn
from app.cli.demo.github.state import Commit
from app.cli.demo.samples import sample_log
from examples import spgemm_repository as spgemm
from gpu_probes import launch

ROOT = Path(__file__).resolve().parents[1]
MACHINE = "gpu-01"
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups env HOME={checkout}"
PATIENCE_SECONDS = 180
WITHOUT_RESULT = {"probe_no_runner", "probe_no_free_runner", "probe_under_way"}
PTXAS_LOG = """\
/usr/local/cuda/bin/nvcc -O3 -arch=sm_61 -c src/tiles.cu -o tiles.o
ptxas /tmp/tiles.ptx, line 61; error   : Feature 'WMMA with floating point types' requires .target sm_70 or higher
ptxas fatal   : Ptx assembly aborted due to errors
"""


@dataclass(frozen=True)
class Sample:
    pull: PullRequest
    # Once the probe is back: the job's standing, and words that the comment must have.
    standing: str
    words: str

    @property
    def comment(self) -> str:
        return next((comment.body for comment in self.pull.state.comments if comment.login.endswith("[bot]")), "")


@dataclass(frozen=True)
class Mirror(Repo):
    """A stand-in repository whose next commits have the SHAs of real ones."""

    shas: Iterator[str]

    def commit(self, parent: Commit | None, message: str, files: dict[str, str] | None = None) -> Commit:
        commit = replace(super().commit(parent, message, files), sha=next(self.shas))
        self.state.commits[commit.sha] = commit
        return commit


class Loop(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._processes: list[tuple[subprocess.Popen[bytes], Path]] = []
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="citriage-loop-")))
        self.hub, self._secret = self.enter_context(StandIn()).hub, secrets.token_hex(16)
        self._client = self.enter_context(httpx.Client(trust_env=False, timeout=30))
        self._outside = {name: value for name, value in os.environ.items() if not name.startswith("CITRIAGE_")}
        self._outside |= {"no_proxy": "127.0.0.1", "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path[1:]])}
        settings = {"data_dir": self.folder / "data", "webhook_secret": self._secret, **as_app(self.hub, self.folder)}
        settings["api_token"] = self._secret
        self._inside = self._outside | {f"CITRIAGE_{name.upper()}": str(value) for name, value in settings.items()}
        self.url = ""

    def start_service(self) -> None:
        log = self._start(["citriage", "serve", "--port", "0"], self._inside)
        self.wait_until(lambda: "Serving on" in log.read_text())
        self.url = re.findall(r"Serving on (http://[\d.:]+)", log.read_text())[0]

    def start_agent(self, repository: Path, wrapper: str) -> None:
        add = [sys.executable, "-m", "citriage", "runners", "add", MACHINE, "--repo", spgemm.NAME]
        token_file = self.folder / "token"
        with token_file.open("w") as token:
            subprocess.run(add, env=self._inside, cwd=self.folder, stdout=token, stderr=subprocess.DEVNULL, check=True)
        # The stand-in serves no git, so git is told where the repository really is.
        git = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{repository.as_uri()}.insteadOf"}
        git["GIT_CONFIG_VALUE_0"] = f"{self.hub.shapes.web}/{spgemm.NAME}.git"
        options = {"url": self.url, "token-file": token_file, "ci-runner": MACHINE, "poll": 1}
        options |= {"allow-replay": spgemm.NAME, "replay-wrapper": wrapper}
        self._start(["gpu_probes", "agent", *(f"--{k}={v}" for k, v in options.items())], self._outside | git)

    def job(self, sample: Sample) -> dict[str, Any]:
        """Its one failed job, or nothing until that has been judged."""
        url = f"{self.url}/api/v1/repos/{spgemm.NAME}/pulls/{sample.pull.number}"
        reply = self._client.get(url, headers={"Authorization": f"Bearer {self._secret}"})
        jobs: list[dict[str, Any]] = reply.json().get("jobs", [])
        return jobs[0] if jobs else {}

    def kinds_of_evidence(self, sample: Sample) -> set[str]:
        return {item["kind"] for item in self.job(sample).get("evidence", [])}

    def show(self, sample: Sample) -> None:
        job = self.job(sample)
        print(f"\n#{sample.pull.number} {sample.pull.state.title}: {job['verdict']} ({job['standing']})")
        for item in job["evidence"]:
            print("  " + item["text"], flush=True)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Meanwhile, GitHub's webhooks are delivered."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline or any(process.poll() is not None for process, _ in self._processes):
                logs = "\n".join(log.read_text()[-3000:] for _, log in self._processes)
                raise SystemExit(f"The loop stalled. Its processes said:\n{logs}")
            while self.url and self.hub.outbox:
                delivery = self.hub.outbox.popleft().request(self._secret)
                self._client.post(f"{self.url}/webhooks/github", **delivery).raise_for_status()
            time.sleep(0.1)

    def _start(self, arguments: list[str], env: dict[str, str]) -> Path:
        log = self.folder / f"{arguments[0]}.log"
        with log.open("wb") as file:
            command = [sys.executable, "-m", *arguments]
            process = subprocess.Popen(command, env=env, cwd=self.folder, stdout=file, stderr=file)
        self._processes.append((process, log))
        self.callback(process.wait)
        self.callback(process.terminate)
        return log


def open_samples(hub: Hub, real: spgemm.Sample) -> list[Sample]:
    """The last job's log is that of a real run. The others are written for the purpose."""
    repo = create_repository(hub, spgemm.NAME, config=f"[probes.replay]\ncommand = {json.dumps(spgemm.COMMAND)}")
    mirror = Mirror(hub, repo.state, iter([real.base, real.head]))
    mirror.push(message="Multiply sparse matrices with cuSPARSE")

    def fail(where: Repo, title: str, path: str, log: str, standing: str, words: str) -> Sample:
        pull = where.open_pull("maintainer", {path: "+changed"}, title=title)
        pull.start_run("cuda").fail("cuda", log, runner=MACHINE)
        return Sample(pull, standing, words)

    test = [word.replace("{test}", spgemm.TEST) for word in spgemm.COMMAND]
    test_log = subprocess.run(test, cwd=real.folder, capture_output=True, text=True).stdout
    crash, refusal = "CUDA error: unspecified launch failure", "error: CUSPARSE_STATUS_EXECUTION_FAILED in spmv"
    return [
        fail(repo, "Use tensor cores", "src/tiles.cu", PTXAS_LOG, "confirmed", "Confirmed on"),
        fail(repo, "Multiply by a dense matrix", "src/spmm.cu", sample_log("cusparse"), "confirmed", "Confirmed on"),
        fail(repo, "Unroll the inner loop", "src/dot.cu", crash, "tentative", "passed its health probe"),
        fail(repo, "Reuse the work buffer", "src/spmv.cu", refusal, "tentative", "rules out the library"),
        fail(mirror, "Read the row pointers early", "spgemm.py", test_log, "confirmed", "Confirmed by replay"),
    ]


def run(wrapper: str) -> None:
    found = launch.inspect_machine()
    if found.problem:
        raise SystemExit(f"This needs a GPU. {found.problem}")
    environment = found.environment
    print(f"{environment.label}, driver {environment.driver}, cuSPARSE {environment.cusparse}", flush=True)
    with Loop() as loop:
        loop.start_service()
        real = spgemm.create(loop.folder / "spgemm")
        samples = open_samples(loop.hub, real)
        loop.wait_until(lambda: all("probe_no_runner" in loop.kinds_of_evidence(sample) for sample in samples))
        print("\n== With no runner ==")
        for sample in samples:
            loop.show(sample)
        began = time.monotonic()
        loop.start_agent(real.folder, wrapper)
        loop.wait_until(lambda: not any(WITHOUT_RESULT & loop.kinds_of_evidence(sample) for sample in samples))
        print(f"\n== {time.monotonic() - began:.0f} s after adding a runner ==")
        for sample in samples:
            loop.show(sample)
        if surprises := [f"#{each.pull.number}" for each in samples if loop.job(each)["standing"] != each.standing]:
            raise SystemExit(f"Not as expected: {', '.join(surprises)}")
        loop.wait_until(lambda: all(sample.words in sample.comment for sample in samples))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--replay-wrapper",
        default=AS_NOBODY,
        required=os.geteuid() != 0,
        help=f"as for the agent; root may leave it out, for {shlex.quote(AS_NOBODY)}",
    )
    run(parser.parse_args().replay_wrapper)
