"""Finds the flaky tests in repeated runs of the same code. Pure."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from classifiers.masking import mask_text
from classifiers.reports.identity import identify
from classifiers.reports.models import Case, Outcome, Report
from classifiers.reports.results import is_mass_failure
from classifiers.signatures import normalise

_Run = dict[str, list[Case]]


@dataclass
class Tally:
    name: str
    runs: int = 0
    failures: int = 0
    messages: Counter[str] = field(default_factory=Counter)

    @property
    def rate(self) -> float:
        return self.failures / self.runs

    @property
    def ways(self) -> list[tuple[str, int]]:
        """Commonest first. Messages that differ only in their values are one way, for which the commonest speaks."""
        examples: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for message, count in self.messages.most_common():
            counts[examples.setdefault(normalise(message), message)] += count
        return counts.most_common()


@dataclass(frozen=True)
class Ranking:
    # Most often failing first.
    flaky: list[Tally]
    broken: list[Tally]
    tests: int
    # Reports in which most tests failed.
    left_out: int


class Repeats:
    """Keeps the passes of a report only as a count, unless it is one that may be left out."""

    def __init__(self) -> None:
        self._tallies: dict[str, Tally] = {}
        self._doubtful: list[_Run] = []
        # For each test, how many reports had each series of outcomes.
        self._series: dict[str, Counter[tuple[Outcome, ...]]] = defaultdict(Counter)

    def add(self, report: Report) -> None:
        run: _Run = defaultdict(list)
        for case in report.cases:
            if case.outcome != Outcome.SKIPPED:
                run[identify(case.name)].append(case)
        if is_mass_failure(len(_failed(run)), len(run)):
            self._doubtful.append(run)
        else:
            self._count(run)

    def rank(self) -> Ranking:
        """Call it once, after the last report."""
        # Tests that fail in the sound reports too do not make a report unsound.
        broken = {test for test, tally in self._tallies.items() if tally.failures == tally.runs}
        broken |= set.intersection(*map(_failed, self._doubtful)) if self._doubtful and not self._tallies else set()
        sound = [
            run for run in self._doubtful if not is_mass_failure(len(_failed(run) - broken), len(run.keys() - broken))
        ]
        for run in sound:
            self._count(run)
        failing = sorted((item for item in self._tallies.items() if item[1].failures), key=_worst_first)
        flaky = {test: tally for test, tally in failing if tally.failures < tally.runs and not self._is_shared(test)}
        rest = [tally for test, tally in failing if test not in flaky]
        return Ranking(list(flaky.values()), rest, len(self._tallies), len(self._doubtful) - len(sound))

    def _count(self, run: _Run) -> None:
        for test, cases in run.items():
            tally = self._tallies.setdefault(test, Tally(cases[0].name))
            failed = [case for case in cases if case.outcome == Outcome.FAILED]
            # Where the failed try is no case of its own, it is one more run.
            hidden = [] if failed else [case for case in cases if case.flaky]
            tally.runs += len(cases) + len(hidden)
            tally.failures += len(failed) + len(hidden)
            tally.messages.update(mask_text(case.message) for case in failed + hidden if case.message)
            self._series[test][tuple(case.outcome for case in cases)] += 1

    def _is_shared(self, test: str) -> bool:
        """Two tests of one name, of which one is broken, give the same mixed series every time."""
        (series, count), *others = self._series[test].items()
        return not others and count > 2 and len(set(series)) > 1


def _failed(run: _Run) -> set[str]:
    return {test for test, cases in run.items() if all(case.outcome == Outcome.FAILED for case in cases)}


def _worst_first(item: tuple[str, Tally]) -> tuple[float, str]:
    return -item[1].rate, item[1].name
