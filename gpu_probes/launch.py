"""Runs each task that touches the GPU in a child process, because a GPU fault spoils a process for good."""

import json
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from threading import Event, Thread
from typing import IO, Any

from gpu_probes import process, reports
from gpu_probes.models import Check, Environment, Outcome, ProbeRequest, ProbeResult, Progress, quoted
from gpu_probes.offers import Cuda, Inspection
from gpu_probes.policy import Policy

# These two ask whether the machine works, so for them a GPU step that never returns is an answer.
MACHINE_PROBES = ("health", "sparse-kernels")
# A step takes about a second at most. One cut short sooner than this only met a tight time limit.
HANG_SECONDS = 10
_INSPECTION_SECONDS = 60
# Long enough for replay to end its own commands and remove its checkout.
_GRACE_SECONDS = 10
# `python -m` imports from its folder first; from here, a project's own `cupy` or `scipy` cannot get in the way.
_PACKAGE_PARENT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class GpuUse:
    is_busy: bool = False
    # If processes leave a GPU too little memory: how long they have all been running.
    held_seconds: int = 0


@dataclass(frozen=True)
class _Ending:
    finished: process.Finished
    # The latest of each thing that the child reported: its `answer`, its `progress`, the `environment` and the `step`.
    # `started` and `began` hold the times, by our clock, at which the child and that step did.
    report: dict[str, Any]


@dataclass
class _Watch:
    """Follows a child's reports. Its time starts when it does, so waiting for an allocation costs it nothing."""

    seconds: float
    deadline: float
    stop: Event | None
    on_progress: Callable[[Progress], None]
    report: dict[str, Any] = field(default_factory=dict)

    def should_stop(self, stream: IO[bytes]) -> bool:
        self.read(stream)
        return time.monotonic() >= self.deadline or bool(self.stop and self.stop.is_set())

    def read(self, stream: IO[bytes]) -> None:
        now = time.monotonic()
        for fields in reports.read_new(stream):
            self.report |= fields
            if "started" in fields:
                self.report["started"], self.deadline = now, now + self.seconds
            if "step" in fields:
                self.report["began"] = now
            if "progress" in fields:
                self.on_progress(Progress.from_json(fields["progress"]))


def run_probe(
    request: ProbeRequest,
    policy: Policy,
    stop: Event | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    saved: Progress | None = None,
) -> ProbeResult:
    """Gives a result whatever the probe does. Setting `stop` ends it early. `saved` resumes an earlier attempt."""
    if refusal := policy.refusal(request):
        return ProbeResult(request.probe, Outcome.INCONCLUSIVE, refusal)
    if policy.launcher:
        on_progress(replace(saved or Progress(""), text="Waiting for the launcher"))
    asked, seconds = time.monotonic(), policy.seconds_for(request)
    job = {"task": "probe", "request": request.to_json(), "policy": asdict(policy), "saved": saved and saved.to_json()}
    ending = _run_child(job, seconds, policy, stop, on_progress)
    started = ending.report.get("started", time.monotonic()) if policy.launcher else asked
    if "answer" in ending.report:
        result = ProbeResult.from_json(ending.report["answer"])
    elif stop and stop.is_set():
        result = ProbeResult(request.probe, Outcome.INCONCLUSIVE, "The probe was stopped")
    elif fault := _launcher_fault(ending, policy):
        check = Check("starts", False, ending.finished.output[-2000:])
        result = ProbeResult(request.probe, Outcome.INCONCLUSIVE, fault, (check,))
    else:
        result = _unanswered(request.probe, ending, started + seconds, seconds)
    times = {"seconds": round(time.monotonic() - started, 2)}
    times |= {"queued_seconds": round(started - asked, 2)} if policy.launcher else {}
    return replace(result, measurements=result.measurements | times)


def inspect_machine(policy: Policy | None = None) -> Inspection:
    """With a launcher, the machine that it gives."""
    policy = policy or Policy()
    ending = _run_child({"task": "inspect", "policy": asdict(policy)}, _INSPECTION_SECONDS, policy)
    if "answer" in ending.report:
        return Inspection.from_json(ending.report["answer"])
    if fault := _launcher_fault(ending, policy):
        return Inspection(Environment(), Cuda.UNREACHED, fault)
    return Inspection(Environment(), Cuda.BROKEN, "The GPU driver crashed or did not answer")


def gpu_use(environment: Environment) -> GpuUse:
    """Not busy when the driver does not answer: that machine needs `health` most of all."""
    job = {"task": "busy", "buses": [gpu.pci_bus_id for gpu in environment.gpus]}
    report = _run_child(job, _INSPECTION_SECONDS, Policy()).report if environment.gpus else {}
    return GpuUse(bool(report.get("answer")), report.get("held_seconds", 0))


def _run_child(
    job: dict[str, Any],
    seconds: float,
    policy: Policy,
    stop: Event | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> _Ending:
    env = {name: value for name, value in os.environ.items() if not name.startswith("CITRIAGE_")}
    deadline, hang_up = time.monotonic() + (policy.queue_limit if policy.launcher else seconds), Event()
    watch = _Watch(seconds, deadline, stop, on_progress)

    def ask_to_end() -> bool:
        # srun answers SIGTERM by killing its task, which would leave a checkout, or a container, behind.
        if is_asked := bool(policy.launcher) and "started" in watch.report:
            hang_up.set()
        return is_asked

    try:
        with (
            _input(json.dumps(job | {"seconds": seconds}), hang_up) as stdin,
            tempfile.NamedTemporaryFile(prefix="gpu-probe-") as stdout,
            Path(stdout.name).open("rb") as stream,
        ):
            finished = process.run(
                [*policy.launcher, sys.executable, "-m", "gpu_probes.child"],
                seconds=math.inf,
                cwd=_PACKAGE_PARENT,
                env=env,
                should_stop=lambda: watch.should_stop(stream),
                ask_to_end=ask_to_end,
                grace_seconds=_GRACE_SECONDS,
                stdin=stdin,
                stdout=stdout,
            )
            watch.read(stream)
    except OSError as error:
        finished = process.Finished(1, str(error))
    return _Ending(finished, watch.report)


@contextmanager
def _input(line: str, hang_up: Event) -> Iterator[IO[bytes]]:
    """A pipe that gives the line, and ends when `hang_up` is set or this process dies."""
    reader, writer = os.pipe()

    # In a thread, because a long line fills the pipe while the launcher waits.
    def feed() -> None:
        with suppress(BrokenPipeError), os.fdopen(writer, "w") as pipe:
            print(line, file=pipe, flush=True)
            hang_up.wait()

    Thread(target=feed, daemon=True).start()
    try:
        with os.fdopen(reader, "rb") as stream:
            yield stream
    finally:
        hang_up.set()


def _launcher_fault(ending: _Ending, policy: Policy) -> str | None:
    if not policy.launcher or "started" in ending.report:
        return None
    if ending.finished.status is None:
        return f"The launcher gave no allocation within {policy.queue_limit:g} s"
    cause = ending.finished.last_line or f"exit status {ending.finished.status}"
    return f"The launcher did not start the probe: {quoted(cause)}"


def _unanswered(probe: str, ending: _Ending, deadline: float, seconds: float) -> ProbeResult:
    status, step = ending.finished.status, ending.report.get("step")
    outcome, during = Outcome.INCONCLUSIVE, f" during {step}" if step else ""
    if status is None:
        summary = f"The probe did not finish within {seconds:g} s{during}"
        if step and probe in MACHINE_PROBES and deadline - ending.report["began"] >= HANG_SECONDS:
            outcome, summary = Outcome.REPRODUCED, f"The GPU hung{during}; the probe was ended after {seconds:g} s"
    else:
        cause = signal.strsignal(-status) if status < 0 else ending.finished.last_line or f"exit status {status}"
        summary = f"The probe crashed{during}: {quoted(cause)}"
    check = Check("finishes", False, ending.finished.output[-2000:])
    return ProbeResult(probe, outcome, summary, (check,), Environment.from_json(ending.report.get("environment", {})))
