"""What a push fixed and what is new, from what the comment remembers of the commit before. Pure."""

from dataclasses import dataclass, field
from typing import TypedDict

from app.bot.summary import Summary

MAX_REMEMBERED = 100


class Cause(TypedDict):
    headline: str
    jobs: list[str]
    is_excused: bool


class Memory(TypedDict):
    """It is stored with the comment. Causes are known by their signatures."""

    sha: str
    causes: dict[str, Cause]
    earlier: dict[str, Cause]
    # Earlier causes whose jobs have no result on this commit yet. They carry over to the next one.
    undecided: list[str]


@dataclass(frozen=True)
class Push:
    # Headlines.
    fixed: list[str] = field(default_factory=list)
    # Signatures.
    new: frozenset[str] = frozenset()


def follow_push(memory: Memory | None, summary: Summary) -> tuple[Push, Memory]:
    if memory is None:
        earlier = {}
    elif memory["sha"] == summary.sha:
        earlier = memory["earlier"]
    else:
        earlier = {key: memory["earlier"][key] for key in memory["undecided"]} | memory["causes"]
    causes, comparable = _causes(summary)
    failing = {job.name for job in summary.jobs}
    gone = {key: cause for key, cause in earlier.items() if key not in causes and not cause["is_excused"]}
    # Only a pass shows a fix: a job that now fails in another way may not have got as far.
    passing = summary.passing - failing
    fixed = [key for key, cause in gone.items() if passing.issuperset(cause["jobs"])]
    undecided = [key for key, cause in gone.items() if key not in fixed and failing.isdisjoint(cause["jobs"])]
    push = Push([gone[key]["headline"] for key in fixed], frozenset(comparable - earlier.keys() if earlier else ()))
    return push, Memory(sha=summary.sha, causes=causes, earlier=earlier, undecided=undecided[:MAX_REMEMBERED])


def _causes(summary: Summary) -> tuple[dict[str, Cause], set[str]]:
    """All of them, and the signatures of the author's own that can be told from an earlier one."""
    causes: dict[str, Cause] = {}
    comparable = set()
    for job in summary.jobs:
        for failure in job.failures if job.counts else ():
            finding = failure.finding
            key = f"{job.name}: {finding.title}" if finding.generic else finding.signature
            # A failure that passed on rerun is not shown to be fixed by one more pass.
            is_excused = job.ruling.verdict.excuses or failure.ruling.verdict.excuses or not job.is_red
            if key in causes or len(causes) < MAX_REMEMBERED:
                cause = causes.setdefault(key, Cause(headline=finding.headline, jobs=[], is_excused=is_excused))
                cause["jobs"].append(job.name)
                comparable |= set() if is_excused or finding.generic else {key}
    return causes, comparable
