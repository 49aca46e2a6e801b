"""Which commit to test next in a bisection, and how sure the answer is. Pure.

The model: commits before the culprit never show the failure, and the others show it at one unknown rate. With every
rate equally likely beforehand, F failures in all and P passes from a commit onward give that commit the weight
Beta(F + 1, P + 1). A failure that always shows makes this an ordinary binary search.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from gpu_probes.models.bisect import Tried

# The base passed in CI. With less weight than a commit, it is built only when the search ends next to it.
_BASE_WEIGHT = 0.25
# But an intermittent failure may have let it pass by luck. These are the odds that a rare one is older than the range.
_OLDER_ODDS = 0.5
# A build costs more than a run, so each visit runs until a bad commit would have passed only this rarely.
_MISS_PER_VISIT = 0.02
# A head that passes this many times `runs` does not have the failure, as far as we can afford to look.
_HEAD_PATIENCE = 10
_MAX_RUNS_PER_VISIT = 500
# So many failures of another kind, if they outnumber the passes, may be hiding the one that is sought.
_OTHER_FAILURES = 3


@dataclass(frozen=True)
class Visit:
    """Build this commit, and run the test until it has passed or failed so many times in all."""

    index: int
    passes: int
    failures: int

    def wants_more(self, commit: Tried) -> bool:
        return is_testable(commit) and commit.passes < self.passes and commit.failures < self.failures


def is_testable(commit: Tried) -> bool:
    if commit.failures:
        return True
    return not commit.skipped and (commit.other_failures < _OTHER_FAILURES or commit.other_failures <= commit.passes)


def chances(commits: Sequence[Tried]) -> dict[int, float]:
    """For each testable commit that may be the first with the failure, the probability. The base is at index 0."""
    failures = sum(commit.failures for commit in commits)
    first_bad = next((index for index, commit in enumerate(commits) if commit.failures), len(commits) - 1)
    passes_from = list(accumulate(commit.passes for commit in reversed(commits)))[::-1]
    logs = {
        index: math.lgamma(passes_from[index] + 1) - math.lgamma(passes_from[index] + failures + 2)
        for index in range(first_bad + 1)
        if is_testable(commits[index])
    }
    luck = passes_from[first_bad] / max(1, passes_from[first_bad] + failures)
    base_weight = _BASE_WEIGHT + luck * _OLDER_ODDS * len(commits)
    highest = max(logs.values(), default=0)
    weights = {index: math.exp(log - highest) * (1 if index else base_weight) for index, log in logs.items()}
    total = sum(weights.values())
    return {index: weight / total for index, weight in weights.items()}


def next_visit(commits: Sequence[Tried], runs: int, confidence: float) -> Visit | None:
    """None when there is no more to learn. `commits` run from the base to the head."""
    # The head comes first: it shows what the failure looks like, and how often it comes.
    head = Visit(len(commits) - 1, _HEAD_PATIENCE * runs, runs)
    if head.wants_more(commits[-1]) and not commits[-1].skipped:
        return head
    if not commits[-1].failures:
        return None
    chance = chances(commits)
    *earlier, first_bad = chance
    if not earlier or (chance[first_bad] >= confidence and commits[earlier[-1]].passes >= runs):
        return None
    chance_of_bad = dict(zip(chance, accumulate(chance.values()), strict=True))
    # Once the first bad commit is the likely culprit, only its parent can confirm that.
    index = earlier[-1] if chance[first_bad] > 0.5 else min(earlier, key=lambda at: abs(chance_of_bad[at] - 0.5))
    return Visit(index, commits[index].passes + _runs_per_visit(commits[first_bad:], runs), 1)


def _runs_per_visit(bad: Sequence[Tried], at_least: int) -> int:
    """Enough to make a miss rare, allowing for how little the runs so far say about the rate."""
    failures, passes = sum(commit.failures for commit in bad), sum(commit.passes for commit in bad)
    runs, miss = 0, 1.0
    while runs < at_least or (miss > _MISS_PER_VISIT and runs < _MAX_RUNS_PER_VISIT):
        runs += 1
        miss *= (passes + runs) / (failures + passes + runs + 1)
    return runs


def suspects(commits: Sequence[Tried], confidence: float) -> tuple[range, float]:
    """The fewest commits, up to the first bad one, that hold the culprit with this confidence; and their chance."""
    chance = chances(commits)
    testable, total = list(chance), 0.0
    last = testable[-1]
    while testable and total < confidence:
        total += chance[testable.pop()]
    # A commit that could not be tested is as suspect as the next one that could.
    return range(testable[-1] + 1 if testable else 0, last + 1), min(total, 1.0)


def culprit(commits: Sequence[Tried], runs: int, confidence: float) -> int | None:
    """A commit that failed, whose own parent has passed often enough."""
    if not commits[-1].failures:
        return None
    among, _ = suspects(commits, confidence)
    return among[0] if len(among) == 1 and among[0] > 0 and commits[among[0] - 1].passes >= runs else None
