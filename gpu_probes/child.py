"""The child process of `launch`: reads a job file, does the task, and writes a report file."""

import importlib
import json
import math
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpu_probes import machine, nvml
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import Check, Environment, Outcome, ProbeRequest, ProbeResult
from gpu_probes.offers import Cuda, Inspection
from gpu_probes.policy import Policy

# The parent enforces the time limit. This much later the child ends itself, in case the parent was killed.
_ORPHAN_SECONDS = 30


def _probe(job: dict[str, Any], report: Callable[..., None]) -> ProbeResult:
    request = ProbeRequest.from_json(job["request"])

    def begin(step: str | None) -> None:
        report(step=step, began=time.monotonic(), environment=experiment.environment.to_json())

    experiment = Experiment(request, Policy(**job["policy"]), Environment(), begin)
    try:
        if not request.kind.needs_gpu:
            experiment.environment = machine.describe_if_any()
        else:
            machine.require_packages()
            # To `health`, a driver that does not start is a finding, so it makes that attempt itself.
            if request.probe != "health":
                experiment.environment = machine.describe()
        begin(None)
        probe = importlib.import_module(f"gpu_probes.probes.{request.probe.replace('-', '_')}")
        result: ProbeResult = probe.run(experiment)
    except CannotTellError as error:
        checks = error.checks or (Check("can run here", False, str(error)),)
        return experiment.result(Outcome.INCONCLUSIVE, str(error), checks)
    return result


def _inspect() -> Inspection:
    try:
        machine.require_packages()
        return Inspection(machine.describe(), Cuda.WORKS)
    except machine.PackageError as error:
        return Inspection(Environment(), Cuda.NO_PACKAGES, str(error))
    except machine.DriverError as error:
        return Inspection(Environment(), Cuda.NO_GPU if error.absent else Cuda.BROKEN, str(error))


def main(job_file: Path, report_file: Path) -> None:
    def report(**fields: Any) -> None:
        draft = report_file.with_suffix(".draft")
        draft.write_text(json.dumps(fields, allow_nan=False))
        draft.replace(report_file)

    job = json.loads(job_file.read_text())
    signal.alarm(math.ceil(job["seconds"]) + _ORPHAN_SECONDS)
    if job["task"] == "busy":
        report(answer=any(nvml.busy(bus) for bus in job["buses"]))
    elif job["task"] == "inspect":
        report(answer=_inspect().to_json())
    else:
        report(answer=_probe(job, report).to_json())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
