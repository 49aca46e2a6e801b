"""Which commit between the base and the head brought this failure in?"""

import hashlib
import json
import math
from dataclasses import replace
from typing import Any

from gpu_probes import git, same_failure, search
from gpu_probes.budget import Budget, BudgetSpentError
from gpu_probes.builds import Build, NoTestError, UntestableError, built
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import MAX_TEXT, Check, Outcome, ProbeResult, Progress, quoted
from gpu_probes.models.bisect import Bisection, Tried
from gpu_probes.models.messages import MAX_ITEMS
from gpu_probes.process import Finished

MAX_COMMITS = 2000
# These say only how long to search, so a bisection can be resumed with other values.
_EFFORT = ("runs", "confidence", "max_builds", "budget_seconds")


def run(experiment: Experiment) -> ProbeResult:
    if refusal := experiment.policy.refusal(experiment.request):
        raise CannotTellError(refusal)
    params, budget = experiment.request.params, Budget.of(experiment)
    fresh = Bisection(question(params), params.get("match"))
    saved = (experiment.saved and experiment.saved.bisect) or fresh
    if saved.question != fresh.question:
        raise CannotTellError("The saved progress belongs to a bisection with other parameters")
    bisector = _Bisector(experiment, _range(params, budget), saved)
    try:
        while visit := search.next_visit(bisector.commits, params["runs"], bisector.confidence):
            bisector.visit(visit, budget)
    except BudgetSpentError as error:
        return bisector.conclude(f"{error} is spent")
    except CannotTellError as error:
        return bisector.conclude(str(error), *error.checks)
    return bisector.conclude()


def question(params: dict[str, Any]) -> str:
    meaning = {name: value for name, value in params.items() if name not in _EFFORT}
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:16]


def _range(params: dict[str, Any], budget: Budget) -> list[str]:
    """From the base to the head. A merge counts as one commit, as it did for CI."""
    base, head = params["base"], params["head"]
    if base == head:
        raise CannotTellError("The base and the head are the same commit")
    history = git.first_parents(params["clone_url"], head, MAX_COMMITS + 1, budget)
    if base not in history:
        too_far = f", or the range has more than {MAX_COMMITS} commits" if len(history) > MAX_COMMITS else ""
        raise CannotTellError(
            f"The base {base[:7]} is not among the first parents of the head {head[:7]}: "
            f"the branch was force-pushed, or the base is on another branch{too_far}"
        )
    return history[history.index(base) :: -1]


class _Bisector:
    def __init__(self, experiment: Experiment, shas: list[str], saved: Bisection) -> None:
        self._experiment, self._params = experiment, experiment.request.params
        known = {commit.sha: commit for commit in saved.commits}
        self.commits = [known.get(sha, Tried(sha)) for sha in shas]
        self.confidence = self._params["confidence"] / 100
        self._question, self._sought, self._output = saved.question, saved.sought, saved.output

    def visit(self, visit: search.Visit, budget: Budget) -> None:
        if self._state().builds >= self._params["max_builds"]:
            raise BudgetSpentError(f"The budget of {self._params['max_builds']} builds")
        index, commit = visit.index, self.commits[visit.index]
        side = "head" if commit is self.commits[-1] else "tested" if index else "base"
        budget.left()
        self._update(index, "building", builds=commit.builds + 1)
        try:
            with built(self._experiment, commit.sha, side, budget) as build:
                while visit.wants_more(self.commits[index]):
                    self._run_once(index, build)
        except UntestableError as error:
            if side == "head" and not self.commits[index].failures:
                raise
            reason = str(error).replace(f"At the {side}, the", "The").removesuffix(f" at the {side}")
            self._update(index, "skipped", skipped=reason)

    def _run_once(self, index: int, build: Build) -> None:
        try:
            self._record(index, build.run_test())
        except NoTestError:
            if build.side == "head":
                raise
            # A commit may bring a failure in by adding the test, or by no longer skipping it.
            self._update(index, "lacks the test", passes=self.commits[index].passes + 1, lacks_test=True)

    def _record(self, index: int, finished: Finished) -> None:
        commit = self.commits[index]
        if finished.status == 0:
            self._update(index, "passed", passes=commit.passes + 1)
            return
        if self._sought is None:
            self._sought = same_failure.error_line(finished.output)
        if same_failure.shows(finished.output, self._sought):
            self._output = finished.output[-MAX_TEXT:]
            self._update(index, "failed", failures=commit.failures + 1)
        else:
            self._update(index, "failed in another way", other_failures=commit.other_failures + 1)

    def _update(self, index: int, event: str, **changes: Any) -> None:
        commit = self.commits[index] = replace(self.commits[index], **changes)
        state, (among, _) = self._state(), search.suspects(self.commits, self.confidence)
        left = min(len(among), len(self.commits) - 1)
        text = f"Build {state.builds}, {left} of {len(self.commits) - 1} commits suspected: {commit.sha[:7]} {event}"
        self._experiment.report(Progress(text, state))

    def _state(self) -> Bisection:
        tried = tuple(commit for commit in self.commits if commit.builds)
        return Bisection(self._question, self._sought, tried, self._output)

    def conclude(self, obstacle: str | None = None, *more_checks: Check) -> ProbeResult:
        outcome, summary, state = self._judge(obstacle)
        checks = [*more_checks, *(_check(commit) for commit in state.commits)][:MAX_ITEMS]
        result = self._experiment.result(outcome, summary, checks, builds=state.builds, commits=len(self.commits) - 1)
        return replace(result, bisect=state)

    def _judge(self, obstacle: str | None) -> tuple[Outcome, str, Bisection]:
        commits, state = self.commits, self._state()
        if not commits[-1].failures:
            if obstacle or commits[-1].other_failures:
                other = f"The test fails at the head, but its output does not have {quoted(self._sought)}"
                return Outcome.INCONCLUSIVE, obstacle or other, state
            return Outcome.NOT_REPRODUCED, f"The test passed all {commits[-1].passes} runs at the head", state
        if commits[0].failures:
            return Outcome.INCONCLUSIVE, f"The base {commits[0].sha[:7]} has the same failure, so it is older", state
        among, chance = search.suspects(commits, self.confidence)
        sure = f"{min(math.floor(chance * 1000), 999) / 10:g}% sure"
        if (index := search.culprit(commits, self._params["runs"], self.confidence)) is not None:
            bad, parent = commits[index], commits[index - 1]
            before = "the test is absent or skipped" if parent.lacks_test else f"in {_counts(parent)}"
            summary = (
                f"Commit {bad.sha[:7]} brought the failure in ({sure}): it showed in {_counts(bad)} there, "
                f"and {before} at its parent {parent.sha[:7]}"
            )
            return Outcome.REPRODUCED, summary, replace(state, culprit=bad.sha, parent=parent.sha, confidence=chance)
        shas = [commits[index].sha for index in among]
        cause = obstacle or f"The commit before {shas[-1][:7]} could not be tested"
        where = f"one of the {len(shas)} commits from {shas[0][:7]} to {shas[-1][:7]}" if shas[1:] else shas[0][:7]
        summary = f"{cause}. The failure came in with {where}{', or earlier' * (0 in among)} ({sure})"
        listed = tuple(shas) if len(shas) <= MAX_ITEMS else ()
        return Outcome.INCONCLUSIVE, summary, replace(state, suspects=listed, confidence=chance)


def _counts(commit: Tried) -> str:
    runs = commit.failures + commit.passes + commit.other_failures
    return f"{commit.failures} of {runs} run{'s' * (runs != 1)}"


def _check(commit: Tried) -> Check:
    details = [f"The failure showed in {_counts(commit)}"] if commit.failures or commit.passes else []
    details += [f"{commit.other_failures} runs failed in another way"] if commit.other_failures else []
    details += ["The test is absent or skipped"] if commit.lacks_test else []
    details += [commit.skipped] if commit.skipped else []
    passes = bool(commit.passes) and not commit.failures and search.is_testable(commit)
    return Check(f"passes at {commit.sha[:7]}", passes, "\n".join(details))
