"""Runs a commit's jobs on the GitHub stand-in, and knows why each failed."""

import random
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field

from app.cli.demo.github.workflows import Workflow
from benchmarks.histories.catalogue import Output
from benchmarks.histories.steps import MATRIX, RUNNERS, SHARDS, Fault, History, Script

# How often a download fails a job: at any time, and in an outage.
BLIP, IN_OUTAGE = 0.02, 0.7
OUTAGE, SICK_MACHINE = "outage", "sick machine"
_ENDING = "##[error]Process completed with exit code 1."


@dataclass
class Surroundings:
    is_outage: bool = False
    sick_runner: str | None = None


@dataclass
class Build:
    """One run, with its truth."""

    workflow: Workflow
    faults: list[Fault]
    # Those that the change brings, and those that it has from the pull requests below it.
    own: set[Fault]
    stacked: set[Fault]
    # Decides which shard has which test.
    layout: int
    # What each job's failed attempts showed.
    shown: dict[str, set[Fault | str]] = field(default_factory=dict)

    def faults_in(self, job: str) -> list[Fault]:
        hidden = {fault.hides for fault in self.faults}
        return [fault for fault in self.faults if job in self._jobs_of(fault) and fault not in hidden]

    @property
    def red_jobs(self) -> list[str]:
        return [job.name for job in self.workflow.run.latest_jobs if job.conclusion != "success"]

    def _jobs_of(self, fault: Fault) -> Collection[str]:
        if fault.jobs != SHARDS:
            return fault.jobs
        return [SHARDS[zlib.adler32(str(fault.output.lot).encode(), self.layout) % len(SHARDS)]]


def run_jobs(build: Build, jobs: list[str], history: History, around: Surroundings, rng: random.Random) -> None:
    has_failed = False
    for job in rng.sample(jobs, len(jobs)):
        if history.fail_fast and has_failed and job in MATRIX:
            build.workflow.cancel(job)
        else:
            has_failed |= _run_job(build, job, history, around, rng) and job in MATRIX


def _run_job(build: Build, job: str, history: History, around: Surroundings, rng: random.Random) -> bool:
    """Return whether it failed."""
    runner, workflow = rng.choice(RUNNERS), build.workflow
    is_cut_off = rng.random() < (IN_OUTAGE if around.is_outage else BLIP)
    # A stable order, as that of a test suite is.
    struck = sorted((f for f in build.faults_in(job) if rng.random() < f.rate), key=lambda fault: fault.output.lot)
    causes: list[tuple[Fault | str, Output]] = [(OUTAGE, history.outage)] if is_cut_off else []
    causes += [(SICK_MACHINE, history.full_disk)] if runner == around.sick_runner else []
    causes += [(fault, fault.output) for fault in struck if fault.output in (history.outage, history.full_disk)]
    if causes:
        cause, output = causes[0]
        workflow.fail(job, rng.choice(output.runs), step="Install", skipped=["Test"], runner=runner)
        build.shown.setdefault(job, set()).add(cause)
    elif struck:
        shown = _reached(struck, history)
        _fail(workflow, job, [fault.output for fault in shown], history.script, runner, rng)
        build.shown.setdefault(job, set()).update(shown)
    else:
        workflow.succeed(job, runner=runner)
        return False
    return True


def _reached(struck: list[Fault], history: History) -> list[Fault]:
    if history.script == Script.STEPS:
        return struck[:1]
    stops = [index for index, fault in enumerate(struck) if fault.output.stops]
    return struck[: stops[0] + 1] if stops else struck


def _fail(workflow: Workflow, job: str, outputs: list[Output], script: Script, runner: str, rng: random.Random) -> None:
    texts = [rng.choice(output.runs) for output in outputs]
    if script != Script.ALWAYS:
        skipped = ["More tests"] if script == Script.STEPS else []
        workflow.fail(job, "\n".join(texts), step="Test", skipped=skipped, runner=runner)
        return
    log = workflow.log_of(f"\n{_ENDING}\n##[group]Run ./ci/more.sh\n##[endgroup]\n".join(texts) + f"\n{_ENDING}")
    steps = [(f"Test {number}", "failure") for number in range(len(texts))]
    workflow.end(job, "failure", steps, log, runner=runner)
