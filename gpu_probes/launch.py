"""Runs each task that touches the GPU in a child process, because a GPU fault spoils a process for good."""

import json
import os
import signal
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any

from gpu_probes import process
from gpu_probes.models import Check, Environment, Outcome, ProbeRequest, ProbeResult, quoted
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
class _Ending:
    finished: process.Finished
    # What the child last wrote: its `answer`, or else the `environment` and the `step` that it `began`.
    report: dict[str, Any]


def run_probe(request: ProbeRequest, policy: Policy, stop: Event | None = None) -> ProbeResult:
    """Gives a result whatever the probe does. Setting `stop` ends it early."""
    if refusal := policy.refusal(request):
        return ProbeResult(request.probe, Outcome.INCONCLUSIVE, refusal)
    started, seconds = time.monotonic(), policy.seconds_for(request)
    ending = _run_child("probe", {"request": request.to_json(), "policy": asdict(policy)}, seconds, stop)
    if "answer" in ending.report:
        result = ProbeResult.from_json(ending.report["answer"])
    elif stop and stop.is_set():
        result = ProbeResult(request.probe, Outcome.INCONCLUSIVE, "The probe was stopped")
    else:
        result = _unanswered(request.probe, ending, started + seconds, seconds)
    return replace(result, measurements=result.measurements | {"seconds": round(time.monotonic() - started, 2)})


def inspect_machine() -> Inspection:
    answer = _run_child("inspect", {}, _INSPECTION_SECONDS).report.get("answer")
    if answer is None:
        return Inspection(Environment(), Cuda.BROKEN, "The GPU driver crashed or did not answer")
    return Inspection.from_json(answer)


def gpus_busy(environment: Environment) -> bool:
    """False too when the driver does not answer: that machine needs `health` most of all."""
    buses = [gpu.pci_bus_id for gpu in environment.gpus]
    return bool(buses and _run_child("busy", {"buses": buses}, _INSPECTION_SECONDS).report.get("answer"))


def _run_child(task: str, arguments: dict[str, Any], seconds: float, stop: Event | None = None) -> _Ending:
    env = {name: value for name, value in os.environ.items() if not name.startswith("CITRIAGE_")}
    try:
        with tempfile.TemporaryDirectory(prefix="gpu-probe-") as folder:
            job, report = Path(folder, "job.json"), Path(folder, "report.json")
            job.write_text(json.dumps({"task": task, "seconds": seconds, **arguments}))
            argv = [sys.executable, "-m", "gpu_probes.child", str(job), str(report)]
            finished = process.run(
                argv, seconds=seconds, cwd=_PACKAGE_PARENT, env=env, stop=stop, grace_seconds=_GRACE_SECONDS
            )
            return _Ending(finished, json.loads(report.read_text()) if report.exists() else {})
    except OSError as error:
        return _Ending(process.Finished(1, str(error)), {})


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
