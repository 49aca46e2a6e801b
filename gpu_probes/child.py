"""The child process of `launch`: reads a job from standard input, does the task, and reports on standard output."""

import importlib
import json
import math
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from threading import Thread
from typing import Any

from gpu_probes import machine, nvml, reports
from gpu_probes.budget import BudgetSpentError
from gpu_probes.checkout import wrapper_has
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.held_memory import last_holder
from gpu_probes.models import Check, Environment, Outcome, ProbeRequest, ProbeResult, Progress
from gpu_probes.models.health import MIN_FREE_PERCENT
from gpu_probes.offers import Cuda, Inspection
from gpu_probes.policy import Policy
from gpu_probes.probes import sanitize

# The parent enforces the time limit. This much later the child ends itself, in case the parent is stuck.
_ORPHAN_SECONDS = 30


def _probe(job: dict[str, Any], report: Callable[..., None]) -> ProbeResult:
    request = ProbeRequest.from_json(job["request"])

    def begin(step: str | None) -> None:
        report(step=step, environment=experiment.environment.to_json())

    def tell(progress: Progress) -> None:
        report(progress=progress.to_json())

    saved = Progress.from_json(job["saved"]) if job["saved"] else None
    experiment = Experiment(request, Policy(**job["policy"]), Environment(), begin, tell, saved)
    if request.kind.runs_code:
        # Unwinding ends the running command, which has a process group of its own, and removes the checkout.
        for number in (signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, lambda *_: sys.exit(1))
    try:
        if request.kind.runs_code:
            experiment.environment = machine.describe_if_any()
        else:
            machine.require_packages()
            # To `health`, a driver that does not start is a finding, so it makes that attempt itself.
            if request.probe != "health":
                experiment.environment = machine.describe()
        begin(None)
        probe = importlib.import_module(f"gpu_probes.probes.{request.probe.replace('-', '_')}")
        result: ProbeResult = probe.run(experiment)
    except BudgetSpentError as error:
        return experiment.result(Outcome.INCONCLUSIVE, f"{error} was spent before the test had run at the head")
    except CannotTellError as error:
        checks = error.checks or (Check("can run here", False, str(error)),)
        return experiment.result(Outcome.INCONCLUSIVE, str(error), checks)
    return result


def _inspect(policy: Policy) -> Inspection:
    try:
        machine.require_packages()
        return Inspection(machine.describe(), Cuda.WORKS, has_sanitizer=_has_sanitizer(policy))
    except machine.PackageError as error:
        return Inspection(Environment(), Cuda.NO_PACKAGES, str(error))
    except machine.DriverError as error:
        return Inspection(Environment(), Cuda.NO_GPU if error.absent else Cuda.BROKEN, str(error))


def _has_sanitizer(policy: Policy) -> bool:
    try:
        return bool(policy.replay_wrapper) and wrapper_has(sanitize.PROGRAM, policy)
    except CannotTellError:
        return False


def _report_use(buses: list[str], report: Callable[..., None]) -> None:
    busy = list(filter(nvml.busy, buses))
    report(answer=bool(busy))
    holders = [last_holder(use, MIN_FREE_PERCENT) for bus in busy if (use := nvml.memory_use(bus))]
    report(held_seconds=max((holder.seconds for holder in holders if holder), default=0))


def _end_with_input() -> None:
    """The input ends when the parent wants no more from us, or has died. That gets through a launcher too."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    report = partial(reports.write, os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    # What a library prints must not land in the middle of a report.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    job = json.loads(sys.stdin.readline())
    Thread(target=_end_with_input, daemon=True).start()
    report(started=True)
    signal.alarm(math.ceil(job["seconds"]) + _ORPHAN_SECONDS)
    if job["task"] == "busy":
        _report_use(job["buses"], report)
    elif job["task"] == "inspect":
        report(answer=_inspect(Policy(**job["policy"])).to_json())
    else:
        report(answer=_probe(job, report).to_json())


if __name__ == "__main__":
    main()
