"""Reads one failure's story on a base branch. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile

from app.builds.same_failure import Difference, Symptom, difference, may_be_one_flake

# A flake fails a commit or two and is gone; a longer series is a breakage.
LONGEST_FLAKE = 2
_REVERT = re.compile(r"(?im)^(?:revert|back out|this reverts)\b")


class Outcome(Enum):
    SAME = auto()
    # Failed the same way, and also passed on that very commit.
    FLIPPED = auto()
    OTHER_ERROR = auto()
    PASSED = auto()
    NOT_RUN = auto()


@dataclass(frozen=True)
class BaseResult:
    sha: str
    outcome: Outcome
    # Whether the tested code contained this commit.
    included: bool = True
    url: str = ""
    message: str = ""
    # How the failure's error showed on this commit, and how that differs from the failure.
    seen: tuple[Symptom, ...] = ()
    difference: Difference | None = None
    # The job runs on the base, but has no result on this commit, so this is another job's.
    is_borrowed: bool = False


@dataclass(frozen=True)
class BaseRecord:
    branch: str
    # The newest included commit with a result, and whether that surely describes the tested code.
    nearest: BaseResult | None = None
    is_exact: bool = False
    # Set while the tested code contains the breakage: its first commit.
    broken_since: BaseResult | None = None
    last_good: BaseResult | None = None
    fixed_in: BaseResult | None = None
    comes_and_goes: bool = False
    # Failures that owe nothing to this change, and one that does or was reverted.
    failures: tuple[BaseResult, ...] = ()
    reverted: BaseResult | None = None
    total: int = 0
    # The newest included result that has the same error, but differently.
    differing: BaseResult | None = None


@dataclass
class _Episode:
    """Failures with no pass between them."""

    failures: list[BaseResult]
    reverted_by: BaseResult | None = None
    ended_by: BaseResult | None = None

    def is_begun_by(self, marks: Sequence[str]) -> bool:
        return any(mark in self.failures[0].message for mark in marks)


def doubtful_spans(commits: Sequence[tuple[str, str]], own_marks: Sequence[str]) -> list[range]:
    """Where a branch had this very change, or one that was since reverted. A race seen then may be the change's own.

    `commits` are SHAs and messages, oldest first.
    """
    reverts = [(index, message) for index, (_, message) in enumerate(commits) if _REVERT.search(message)]
    spans = []
    for index, (sha, message) in enumerate(commits):
        names = (f"commit {sha}", '"' + message.partition("\n")[0] + '"')
        end = next((at for at, said in reverts if at > index and any(name in said for name in names)), None)
        is_own = any(mark in message for mark in own_marks) and not _REVERT.search(message)
        if end is not None or is_own:
            spans.append(range(index, len(commits) if end is None else end))
    return spans


def read_base(
    branch: str,
    own: Symptom,
    results: Sequence[BaseResult],
    tested_sha: str,
    *,
    can_flake: bool,
    own_marks: Sequence[str] = (),
) -> BaseRecord:
    """`results` are oldest first. `own_marks` are texts that a commit has if it is this change's earlier landing."""
    results = _set_apart(own, results, can_flake, own_marks)
    ran = [result for result in results if result.outcome != Outcome.NOT_RUN]
    before = [result for result in ran if result.included]
    episodes = _episodes(results)
    is_masked = _is_masked(before, episodes)
    nearest = next(
        (result for result in reversed(before) if not is_masked or result.outcome != Outcome.OTHER_ERROR), None
    )
    foreign = [e for e in episodes if not e.is_begun_by(own_marks)]
    spans = doubtful_spans([(result.sha, result.message) for result in results], own_marks)
    doubtful = {results[index].sha for span in spans for index in span}
    lasting = [e for e in foreign if not e.reverted_by and any(each.sha not in doubtful for each in e.failures)]
    current = next((episode for episode in foreign if _holds(episode, nearest)), None)
    discounted = [episode for episode in episodes if episode not in lasting and episode is not current]
    passes = [result for result in before if result.outcome == Outcome.PASSED]
    is_own = nearest is not None and not nearest.is_borrowed and (nearest.sha == tested_sha or _goes_on(current))
    return BaseRecord(
        branch=branch,
        nearest=nearest,
        is_exact=is_own and not is_masked,
        broken_since=current.failures[0] if current else None,
        last_good=passes[-1] if passes else None,
        fixed_in=(current.reverted_by or current.ended_by) if current else None,
        comes_and_goes=_comes_and_goes(lasting, current, can_flake),
        failures=tuple(failure for e in episodes if e not in discounted for failure in e.failures),
        reverted=discounted[-1].failures[-1] if discounted else None,
        total=len(ran),
        differing=next((result for result in reversed(before) if result.difference), None),
    )


def _set_apart(
    own: Symptom, results: Sequence[BaseResult], can_flake: bool, own_marks: Sequence[str]
) -> list[BaseResult]:
    """A result with the failure's error but other values or fewer tests is another failure.

    Values vary as far as they do within one breakage, or among the failures that look like one flake.
    """
    episodes = _episodes(results)
    flakes = {
        failure.sha: failure.seen
        for episode in episodes
        if not episode.reverted_by and not episode.is_begun_by(own_marks)
        for failure in episode.failures
        if failure.outcome == Outcome.FLIPPED or (can_flake and len(episode.failures) <= LONGEST_FLAKE)
        if any(may_be_one_flake(own, other, failure.outcome == Outcome.FLIPPED) for other in failure.seen)
    }
    among_flakes = [other for seen in flakes.values() for other in seen]
    apart: dict[str, BaseResult] = {}
    for stretch in (stretch for episode in episodes for stretch in _between_reverts(episode, own_marks)):
        in_breakage = [other for failure in stretch for other in failure.seen]
        for failure in stretch:
            found = difference(own, failure.seen, in_breakage)
            if found and (failure.sha not in flakes or difference(own, failure.seen, among_flakes)):
                apart[failure.sha] = replace(failure, outcome=Outcome.OTHER_ERROR, difference=found)
    return [apart.get(result.sha, result) for result in results]


def _between_reverts(episode: _Episode, own_marks: Sequence[str]) -> list[list[BaseResult]]:
    """What a revert, or this change's earlier landing, did to a value is not the value varying."""
    stretches: list[list[BaseResult]] = []
    for failure in episode.failures:
        if not stretches or _REVERT.search(failure.message) or any(mark in failure.message for mark in own_marks):
            stretches.append([])
        stretches[-1].append(failure)
    return stretches


def _episodes(results: Sequence[BaseResult]) -> list[_Episode]:
    episodes: list[_Episode] = []
    current: _Episode | None = None
    for result in results:
        if result.outcome in (Outcome.SAME, Outcome.FLIPPED):
            if current is None:
                episodes.append(current := _Episode([]))
            current.failures.append(result)
            # It outlived any revert so far, so that revert was of something else.
            current.reverted_by = None
        elif current and _REVERT.search(result.message):
            current.reverted_by = current.reverted_by or result
        if current and result.outcome == Outcome.PASSED:
            current.ended_by, current = result, None
    return episodes


def _is_masked(before: Sequence[BaseResult], episodes: list[_Episode]) -> bool:
    """The newest included results are other errors, in the midst of a breakage that they may only have hidden."""
    others = list(takewhile(lambda result: result.outcome == Outcome.OTHER_ERROR, reversed(before)))
    if not others or any(result.difference or _REVERT.search(result.message) for result in others):
        return False
    return any(episode.failures[0].included and _goes_on(episode) for episode in episodes)


def _holds(episode: _Episode, nearest: BaseResult | None) -> bool:
    """Whether the tested code has this breakage."""
    is_undone = episode.reverted_by is not None and episode.reverted_by.included
    return nearest in episode.failures and nearest is not None and nearest.outcome == Outcome.SAME and not is_undone


def _goes_on(episode: _Episode | None) -> bool:
    """Broken before the tested commit and after it, so broken at it."""
    return episode is not None and not episode.failures[-1].included


def _comes_and_goes(episodes: list[_Episode], current: _Episode | None, can_flake: bool) -> bool:
    def flips(episode: _Episode) -> bool:
        return any(failure.outcome == Outcome.FLIPPED for failure in episode.failures)

    if current and len(current.failures) > LONGEST_FLAKE and not flips(current):
        return False
    brief = [episode for episode in episodes if len(episode.failures) <= LONGEST_FLAKE]
    return any(map(flips, episodes)) or (can_flake and len(brief) >= 2)
