"""A commit that is checked out and set up, and the runs of a test in it."""

import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gpu_probes.budget import UNLIMITED, Budget
from gpu_probes.checkout import Checkout, checked_out, output_check
from gpu_probes.empty_runs import ran_no_test
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models.replay import TEST_PLACEHOLDER
from gpu_probes.process import Finished

# A test that crashes has failed. One that is killed, as for lack of memory, has shown nothing.
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)
_NO_TEST = "found no such test, or skipped it"


class UntestableError(CannotTellError):
    """The trouble is with this commit, so another may still be testable."""


class NoTestError(UntestableError):
    """The commit does not have the test, or skips it."""


@dataclass(frozen=True)
class Build:
    checkout: Checkout
    params: dict[str, Any]
    # What the commit is called in messages, such as "head".
    side: str
    budget: Budget

    def run(self, command: Sequence[str]) -> Finished:
        finished = self.checkout.run(command, min(self.params["command_seconds"], self.budget.left()))
        if finished.status is None:
            # Raises if the budget ended the command, which says nothing about the commit.
            self.budget.left()
        return finished

    def command(self, tests: Sequence[str]) -> list[str]:
        """The argument that holds the placeholder is repeated for each test."""
        return [
            word.replace(TEST_PLACEHOLDER, test)
            for word in self.params["command"]
            for test in (tests if TEST_PLACEHOLDER in word else tests[:1])
        ]

    def run_test(self) -> Finished:
        """A pass or a failure of the test. Anything else raises UntestableError."""
        finished = self.run(self.command([self.params["test"]]))
        if doubt := self.doubt(finished):
            check = output_check(f"runs at the {self.side}", finished)
            error = NoTestError if doubt == _NO_TEST else UntestableError
            raise error(f"At the {self.side}, the command {doubt}", check)
        return finished

    def doubt(self, finished: Finished) -> str | None:
        """Why this run is neither a pass nor a failure of the test."""
        if finished.status is None:
            return f"did not finish within {self.params['command_seconds']} s"
        crashed = any(finished.status in (-number, 128 + number) for number in _CRASHES)
        has_failed = crashed or finished.status in self.params["failure_codes"]
        if ran_no_test(finished.output, has_failed):
            return _NO_TEST
        if finished.status == 0:
            return None
        if not has_failed:
            return f"ended with status {finished.status}, which is not that of a failed test"
        # Python without pytest, and sudo without a password, exit with 1 just as a failed test does.
        if _short_name(self.params["test"]) not in finished.output:
            return "failed without naming the test, so the test may not have run"
        return None


@contextmanager
def built(experiment: Experiment, sha: str, side: str, budget: Budget = UNLIMITED) -> Iterator[Build]:
    """The only way to a repository's code, so every probe keeps the same safety rules."""
    if refusal := experiment.policy.refusal(experiment.request):
        raise CannotTellError(refusal)
    params = experiment.request.params
    with checked_out(params["clone_url"], sha, side, experiment.policy, budget) as checkout:
        build = Build(checkout, params, side, budget)
        if "setup" in params and (setup := build.run(params["setup"])).status != 0:
            raise UntestableError(f"Set-up failed at the {side}", output_check(f"set-up at the {side}", setup))
        yield build


def _short_name(test: str) -> str:
    """`test_add` for `tests/test_ops.py::TestOps::test_add[f32]`: every test runner prints at least that."""
    words: list[str] = re.findall(r"\w+", re.split(r"[\[(]", test)[0])
    return next((word for word in reversed(words) if word != "py" and not word.isdigit()), test)
