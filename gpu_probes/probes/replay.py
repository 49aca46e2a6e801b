"""Does the test fail at the pull request's head, at its base, or now and then?"""

import re
import signal
import sys
from typing import Any

from gpu_probes.checkout import Checkout, checked_out, output_check
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import MAX_TEXT, Check, Outcome, ProbeResult, Reading, Replay, Side
from gpu_probes.models.replay import TEST_PLACEHOLDER
from gpu_probes.process import Finished

# A test that crashes has failed. One that is killed, as for lack of memory, has shown nothing.
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)


def run(experiment: Experiment) -> ProbeResult:
    # Unwinding ends the running command, which has a process group of its own, and removes the checkout.
    for number in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, lambda *_: sys.exit(1))
    return replay(experiment)


def replay(experiment: Experiment) -> ProbeResult:
    if refusal := experiment.policy.refusal(experiment.request):
        raise CannotTellError(refusal)
    # The base is done with before any of the PR's code runs, so that code cannot make it fail.
    base = _run_side(experiment, "base")
    head = _run_side(experiment, "head")
    counts = Replay(head, base)
    checks = [
        Check(f"passes at the {name}", not side.failures, f"{side.failures} of {side.runs} runs failed")
        for name, side in (("base", base), ("head", head))
    ]
    outcome = Outcome.NOT_REPRODUCED if counts.reading is Reading.HEAD_PASSES else Outcome.REPRODUCED
    return experiment.result(outcome, summarise(counts), checks, replay=counts)


def summarise(counts: Replay) -> str:
    head, base = counts.head, counts.base
    summary = f"The test failed {head.failures} of {head.runs} runs at the head"
    summary += f" and {base.failures} of {base.runs} at the base"
    if counts.reading in (Reading.HEAD_ONLY, Reading.MIXED):
        weight = "significantly more often at the head" if counts.significant else "which could be luck"
        summary += f", {weight} (p = {counts.p_value:.2g})"
    return summary


def _run_side(experiment: Experiment, side: str) -> Side:
    params = experiment.request.params
    with checked_out(params["clone_url"], params[side], side, experiment.policy) as checkout:
        if "setup" in params:
            setup = checkout.run(params["setup"], params["command_seconds"])
            if setup.status != 0:
                raise CannotTellError(f"Set-up failed at the {side}", output_check(f"set-up at the {side}", setup))
        runs = [_run_test(checkout, params, side) for _ in range(params["runs"])]
    failed = [run for run in runs if run.status != 0]
    return Side(len(runs), len(failed), failed[0].output[-MAX_TEXT:] if failed else "")


def _run_test(checkout: Checkout, params: dict[str, Any], side: str) -> Finished:
    command = [word.replace(TEST_PLACEHOLDER, params["test"]) for word in params["command"]]
    finished = checkout.run(command, params["command_seconds"])
    if doubt := _doubt(finished, params):
        raise CannotTellError(f"At the {side}, the command {doubt}", output_check(f"runs at the {side}", finished))
    return finished


def _doubt(finished: Finished, params: dict[str, Any]) -> str | None:
    """Why this run is neither a pass nor a failure of the test."""
    if finished.status is None:
        return f"did not finish within {params['command_seconds']} s"
    if finished.status == 0:
        return None
    crashed = any(finished.status in (-number, 128 + number) for number in _CRASHES)
    if not crashed and finished.status not in params["failure_codes"]:
        return f"ended with status {finished.status}, which is not that of a failed test"
    # Python without pytest, and sudo without a password, exit with 1 just as a failed test does.
    if _short_name(params["test"]) not in finished.output:
        return "failed without naming the test, so the test may not have run"
    return None


def _short_name(test: str) -> str:
    """`test_add` for `tests/test_ops.py::TestOps::test_add[f32]`: every test runner prints at least that."""
    words: list[str] = re.findall(r"\w+", re.split(r"[\[(]", test)[0])
    return next((word for word in reversed(words) if word != "py" and not word.isdigit()), test)
