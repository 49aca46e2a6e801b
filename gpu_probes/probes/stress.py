"""Does this test fail now and then, or only after another test?"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from gpu_probes.budget import Budget, BudgetSpentError
from gpu_probes.builds import Build, UntestableError, built
from gpu_probes.experiment import Experiment
from gpu_probes.models import MAX_TEXT, Check, Outcome, ProbeResult, Progress, Side, quoted
from gpu_probes.models.stress import Stress, has_others
from gpu_probes.pollution import PolluterSearch

# The base has to go first, and must leave most of the time to the head.
_BASE_SHARE = 0.4
# The shuffles come after this many runs alone, which they are compared with, and get this share of what is left.
_FIRST_RUNS = 20
_SHUFFLE_SHARE = 0.6
# Only its parameters may have spaces. It cannot pass for an option.
_TEST_NAME = re.compile(r"[\w.][^\s\[]{0,500}(?:\[.{0,490}\])?")


@dataclass
class _Alone:
    """The runs of the test on its own at one commit."""

    experiment: Experiment
    runs: int = 0
    failures: int = 0
    first_failure: str = ""

    def run_up_to(self, runs: int, build: Build) -> None:
        while self.runs < runs:
            finished = build.run_test()
            self.runs += 1
            if finished.status != 0:
                self.failures += 1
                self.first_failure = self.first_failure or finished.output[-MAX_TEXT:]
            text = f"At the {build.side}: {self.runs} of {build.params['runs']} runs, {self.failures} failed"
            self.experiment.report(Progress(text))

    def side(self) -> Side:
        return Side(self.runs, self.failures, self.first_failure)


def run(experiment: Experiment) -> ProbeResult:
    params, budget = experiment.request.params, Budget.of(experiment)
    # The base is done with before any of the PR's code runs, so that code cannot make it fail.
    base, checks = _run_base(experiment, budget.share(_BASE_SHARE))
    head, search, obstacle = _Alone(experiment), None, None
    experiment.report(Progress("Building the head"))
    try:
        with built(experiment, params["head"], "head", budget) as build:
            head.run_up_to(min(params["runs"], _FIRST_RUNS), build)
            if has_others(params) and 2 * head.failures < head.runs:
                search, obstacle = _shuffle(experiment, replace(build, budget=budget.share(_SHUFFLE_SHARE)), head)
            head.run_up_to(params["runs"], build)
    except BudgetSpentError as error:
        if not head.runs:
            raise
        obstacle = f"{error} is spent"
    except UntestableError as error:
        if not head.runs:
            raise
        obstacle, checks = str(error), [*checks, *error.checks]
    found = Stress(head.side(), base)
    if search:
        found = Stress(found.head, base, search.shuffles, search.failed_shuffles, search.polluters, search.polluted)
        if search.left_out:
            checks.append(Check("the other tests pass", False, "\n".join(["Left out:", *search.left_out])))
    return _conclude(experiment, found, obstacle, checks)


def _run_base(experiment: Experiment, budget: Budget) -> tuple[Side | None, list[Check]]:
    params, base, checks = experiment.request.params, _Alone(experiment), []
    experiment.report(Progress("Building the base"))
    try:
        with suppress(BudgetSpentError), built(experiment, params["base"], "base", budget) as build:
            base.run_up_to(params["runs"], build)
    except UntestableError as error:
        # A new test is not there yet.
        checks.append(Check("runs at the base", False, str(error)))
    return base.side() if base.runs else None, checks


def _shuffle(experiment: Experiment, build: Build, head: _Alone) -> tuple[PolluterSearch, str | None]:
    params = build.params

    def failure_of(tests: Sequence[str]) -> str | None:
        text = f"At the head: {search.shuffles} of {params['shuffles']} shuffles, running {len(tests)} tests"
        experiment.report(Progress(text))
        finished = build.run(build.command(tests))
        return None if finished.status == 0 else finished.output[-MAX_TEXT:]

    search = PolluterSearch(failure_of, params["test"], head.side())
    try:
        search.shuffle(params.get("others", ()), params["shuffles"], params["seed"], _collect(build))
    except UntestableError as error:
        return search, str(error)
    except BudgetSpentError as error:
        return search, f"{error} is too short for the shuffles"
    return search, None


def _collect(build: Build) -> list[str]:
    """The tests that the `collect` command lists, without its sentences, such as "9 tests collected"."""
    if "collect" not in build.params:
        return []
    finished = build.run(build.params["collect"])
    names = [line for line in finished.output.splitlines() if _TEST_NAME.fullmatch(line) and line.isprintable()]
    if finished.status != 0 or not names:
        raise UntestableError(f"The `collect` command gave no list of tests: {quoted(finished.last_line)}")
    return names


def _conclude(experiment: Experiment, found: Stress, obstacle: str | None, checks: list[Check]) -> ProbeResult:
    has_failed = bool(found.head.failures or found.polluters)
    outcome = Outcome.REPRODUCED if has_failed else Outcome.INCONCLUSIVE if obstacle else Outcome.NOT_REPRODUCED
    sides = {"alone at the base": found.base, "alone at the head": found.head, "after the polluter": found.polluted}
    checks = checks + [
        Check(f"passes {name}", not side.failures, f"{side.failures} of {side.runs} runs failed\n{side.output[-2000:]}")
        for name, side in sides.items()
        if side
    ]
    sentences = [summarise(found), obstacle] if has_failed else [obstacle, summarise(found)]
    return replace(experiment.result(outcome, ". ".join(filter(None, sentences)), checks), stress=found)


def summarise(found: Stress) -> str:
    head, base = found.head, found.base
    text = f"failed {head.failures} of {head.runs} runs at the head"
    text += f" and {base.failures} of {base.runs} at the base" if base else ", and did not run at the base"
    if found.polluted:
        after = " and ".join(map(quoted, found.polluters))
        counts = f"{found.polluted.failures} of {found.polluted.runs} runs"
        return f"After {after}, the test failed {counts}. Alone, it {text}"
    text = f"The test {text}"
    if found.rules_out:
        text += f". That rules out a failure rate of {found.rules_out:.1%} or more at the head, with 95% confidence"
    if found.shuffles:
        text += f". With the other tests, {found.failed_shuffles} of {found.shuffles} shuffled runs failed"
        text += ", but no polluter could be confirmed" if found.failed_shuffles else ""
    return text
