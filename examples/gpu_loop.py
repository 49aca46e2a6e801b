"""The whole loop on this machine's GPU: `python -m examples.gpu_loop`, from a checkout.

This process is the GitHub stand-in; `citriage serve` and the agent are two more. Sample pull requests fail, and their
verdicts are shown before and after the agent starts. The exit status is 0 only if each ends as expected.
"""

import argparse
import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from app.cli.demo.github.hub import Hub
from app.cli.demo.github.people import PullRequest, Repo, create_repository
from app.cli.demo.github.state import Commit
from app.cli.demo.samples import sample_log
from examples import spgemm_repository as spgemm
from examples.loop import AS_NOBODY, MACHINE, Loop, comment_on
from gpu_probes import launch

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


@dataclass(frozen=True)
class Mirror(Repo):
    """A stand-in repository whose next commits have the SHAs of real ones."""

    shas: Iterator[str]

    def commit(self, parent: Commit | None, message: str, files: dict[str, str] | None = None) -> Commit:
        commit = replace(super().commit(parent, message, files), sha=next(self.shas))
        self.state.commits[commit.sha] = commit
        return commit


def show(loop: Loop, pull: PullRequest) -> None:
    job = loop.job(pull)
    print(f"\n#{pull.number} {pull.state.title}: {job['verdict']} ({job['standing']})")
    for item in job["evidence"]:
        print("  " + item["text"], flush=True)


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
        real = spgemm.create(loop.git_folder(spgemm.NAME))
        samples = open_samples(loop.hub, real)
        loop.wait_until(lambda: all("probe_no_runner" in loop.evidence(sample.pull) for sample in samples))
        print("\n== With no runner ==")
        for sample in samples:
            show(loop, sample.pull)
        began = time.monotonic()
        loop.start_agent([spgemm.NAME], wrapper)
        loop.wait_until(lambda: not any(WITHOUT_RESULT & loop.evidence(sample.pull).keys() for sample in samples))
        print(f"\n== {time.monotonic() - began:.0f} s after adding a runner ==")
        for sample in samples:
            show(loop, sample.pull)
        if surprises := [f"#{s.pull.number}" for s in samples if loop.job(s.pull)["standing"] != s.standing]:
            raise SystemExit(f"Not as expected: {', '.join(surprises)}")
        loop.wait_until(lambda: all(sample.words in comment_on(sample.pull) for sample in samples))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--replay-wrapper",
        default=AS_NOBODY,
        required=os.geteuid() != 0,
        help=f"as for the agent; root may leave it out, for {shlex.quote(AS_NOBODY)}",
    )
    run(parser.parse_args().replay_wrapper)
