"""Looks up what other PRs say about a failure: sightings, outages and sick machines."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import Any, TypeVarTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from app.builds.finding_tables import StoredFinding
from app.builds.machines import SICK_WINDOW, is_named_machine
from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.same_failure import Symptom, is_covered, is_same_error, may_be_one_flake
from app.builds.tables import Execution, Run
from app.integrations.providers.interface import UNTRUSTED, State
from app.triage.base_results import Doubts
from app.triage.case import Inherited, Outage, Sighting
from app.triage.related_changes import RelatedChanges

LATELY = timedelta(days=14)
OUTAGE_PULLS = 3
OUTAGE_WINDOW = timedelta(minutes=30)
SICK_PULLS = 2

MAX_SIGHTINGS = 5000

Columns = TypeVarTuple("Columns")


@dataclass(frozen=True)
class Hit:
    pull: Pull
    sha: str
    job_id: int
    # When its run was created, and so which base it had; and when it failed.
    began_at: datetime
    at: datetime
    url: str
    machine: str
    passed_on_rerun: bool
    # Its run tested a merge with the PR's base as it then stood, and not just the PR's head.
    tested_merge: bool
    tested_base_sha: str | None
    symptom: Symptom


@lru_cache(maxsize=2)
def passed_on_rerun(as_of: datetime | None) -> sa.Exists:
    """For use in a query on Execution. Kept, because aliases are slow to build."""
    later, twin = aliased(Execution), aliased(Execution)
    twin_failed = sa.exists().where(
        twin.run_id == later.run_id,
        twin.job_id == later.job_id,
        twin.attempt == later.attempt,
        twin.state == State.FAILED,
    )
    return sa.exists().where(
        later.run_id == Execution.run_id,
        later.job_id == Execution.job_id,
        later.attempt > Execution.attempt,
        later.state == State.PASSED,
        later.completed_at <= as_of if as_of else sa.true(),
        ~twin_failed,
    )


def failed_since(since: datetime) -> sa.ColumnElement[bool]:
    """For a query on findings. Only failed executions have any, but saying so spares PostgreSQL the others.

    It leaves out the repository: given that too, SQLite pairs every finding with every failed execution.
    """
    return (Execution.state == State.FAILED) & (Execution.completed_at >= since)


def load_hits(
    project: Project, session: Session, errors: set[str], since: datetime, as_of: datetime | None = None
) -> dict[str, list[Hit]]:
    """Each error's failures on PRs, newest first."""
    ended = sa.func.coalesce(Execution.completed_at, Execution.created_at)
    columns = (
        Execution.head_sha,
        Execution.job_id,
        Run.created_at,
        ended,
        Execution.url,
        Execution.machine,
        passed_on_rerun(as_of),
        (Run.event == "pull_request") & Execution.tested_base_sha.is_distinct_from(Execution.head_sha),
        Execution.tested_base_sha,
        StoredFinding.symptom,
    )
    query = _with_pulls(sa.select(StoredFinding.error, Pull, *columns).select_from(StoredFinding).join(Execution))
    query = query.join(Execution.run).where(StoredFinding.repository_id == project.id, StoredFinding.error.in_(errors))
    query = query.where(failed_since(since), Execution.completed_at <= as_of if as_of else sa.true())
    hits: dict[str, list[Hit]] = defaultdict(list)
    rows = session.execute(query.order_by(Execution.completed_at.desc(), Execution.url).limit(MAX_SIGHTINGS))
    for row in rows:
        fields: tuple[Any, ...] = (*row[1:-1], Symptom.from_json(row.symptom))
        hits[row.error].append(Hit(*fields))
    return hits


def beyond_doubt(related: RelatedChanges, hits: list[Hit], doubts: Doubts, default_branch: str) -> list[Hit]:
    """Less those that may have run the very change, or one that was since reverted."""
    if not doubts.periods or not hits:
        return hits
    related.load(hit.sha for hit in hits)
    first = min(start for start, _ in doubts.periods)

    def may_have_it(hit: Hit) -> bool:
        if doubts.cover(hit.began_at) or related.has_code_of(doubts.pulls, hit.pull, hit.sha):
            return True
        # A revert reaches a stacked PR, or one that is tested by itself, only with a rebase.
        if hit.pull.base_branch != default_branch:
            return hit.began_at >= first
        return not hit.tested_merge and not doubts.shas.isdisjoint(related.merge_bases(hit.sha))

    return [hit for hit in hits if not may_have_it(hit)]


def sightings(
    related: RelatedChanges, own: Symptom, hits: list[Hit], failed: list[Execution], is_network: bool
) -> tuple[Sighting, ...]:
    """`failed` are the job's attempts that had it."""
    alike = [
        hit
        for hit in hits
        if hit.at >= failed[0].ended_at - LATELY
        if is_same_error(own, hit.symptom) and may_be_one_flake(own, hit.symptom, hit.passed_on_rerun)
    ]
    related.load(hit.sha for hit in alike)
    alike = [hit for hit in alike if related.can_vouch(hit.pull, hit.sha)]
    # Those that passed on rerun are an excuse by themselves, so they must show all of the failure by themselves.
    if not is_covered(own, (hit.symptom for hit in alike if hit.passed_on_rerun)):
        alike = [hit for hit in alike if not hit.passed_on_rerun]
        alike = alike if is_covered(own, (hit.symptom for hit in alike)) else []
    place = (failed[0].job_id, failed[0].tested_base_sha or "")
    return tuple(
        Sighting(
            hit.pull.number,
            hit.url,
            hit.passed_on_rerun,
            is_alongside=_is_alongside(hit, failed[-1], is_network),
            is_on_same_base=(hit.job_id, hit.tested_base_sha) == place,
        )
        for hit in alike
    )


def inherited(branch: str, sha: str | None, own: Symptom, hits: list[Hit], execution: Execution) -> Inherited | None:
    """`sha` is the commit of the base `branch` that was tested. Often only that branch's own PR has run it."""
    below = [
        hit
        for hit in hits
        if (hit.sha, hit.job_id, hit.pull.head_branch) == (sha, execution.job_id, branch)
        if hit.pull.author_is_trusted and hit.pull.head_repository_id == hit.pull.repository_id
    ]
    if not is_covered(own, (hit.symptom for hit in below)):
        return None
    return Inherited(below[0].pull.number, below[0].sha, below[0].url, below[0].passed_on_rerun)


def ran_out_too(
    session: Session,
    related: RelatedChanges,
    default_branch: str,
    error: str,
    hits: list[Hit],
    execution: Execution,
    as_of: datetime | None,
) -> str | None:
    """Someone else's job with the same error on the same machine, with no pass there between the two."""
    near = [hit for hit in hits if _is_alongside(hit, execution, is_network=False)]
    related.load(hit.sha for hit in near)
    others = [(hit.at, hit.url) for hit in near if related.can_vouch(hit.pull, hit.sha)]
    at, passes = execution.ended_at, []
    if is_named_machine(execution.machine):
        has_it = sa.exists().where(StoredFinding.execution_id == Execution.id, StoredFinding.error == error)
        query = sa.select(Execution.state, Execution.completed_at, Execution.url).join(Execution.run)
        query = query.where(
            Execution.repository_id == execution.repository_id,
            Execution.machine == execution.machine,
            Execution.completed_at.between(at - SICK_WINDOW, min(at + SICK_WINDOW, as_of or at + SICK_WINDOW)),
            (Execution.state == State.PASSED)
            | ((Run.base_branch == default_branch) & (Execution.head_sha != execution.head_sha) & has_it),
        )
        rows = [(state, ended, url) for state, ended, url in session.execute(query) if ended]
        passes = [ended for state, ended, _ in rows if state == State.PASSED]
        others += [(ended, url) for state, ended, url in rows if state != State.PASSED]
    unbroken = (url for then, url in sorted(others) if not any(min(at, then) < p < max(at, then) for p in passes))
    return next(unbroken, None)


def _is_alongside(hit: Hit, execution: Execution, is_network: bool) -> bool:
    apart = abs(hit.at - execution.ended_at)
    if is_network and apart <= OUTAGE_WINDOW:
        return True
    if is_named_machine(execution.machine):
        return hit.machine == execution.machine and apart <= SICK_WINDOW
    return not is_named_machine(hit.machine) and apart <= OUTAGE_WINDOW


def burst(hits: list[Hit], at: datetime) -> list[Hit]:
    """The failures around `at`, if enough PRs had one for it to be an outage."""
    near = [hit for hit in hits if abs(hit.at - at) <= OUTAGE_WINDOW and hit.pull.author_is_trusted]
    is_wide = min(len({hit.pull.number for hit in near}), len({hit.sha for hit in near})) >= OUTAGE_PULLS
    return near if is_wide else []


def without_related(related: RelatedChanges, hits: list[Hit], failures: list[datetime]) -> list[Hit]:
    """Of those near these times. A stack of PRs that fail alike is no outage."""
    hits = [hit for hit in hits if any(abs(hit.at - at) <= OUTAGE_WINDOW for at in failures)]
    related.load(hit.sha for hit in hits)
    return [hit for hit in hits if related.is_own(hit.pull) or related.is_unrelated(hit.pull, hit.sha)]


def outage(session: Session, hits: list[Hit], failures: list[datetime], as_of: datetime | None) -> Outage | None:
    """It is over once one of the jobs that it hit has started, and passed, since."""
    near = next(filter(None, (burst(hits, at) for at in failures)), None)
    if near is None:
        return None
    recovery = sa.select(Execution.url).where(
        Execution.job_id.in_({hit.job_id for hit in near}),
        Execution.state == State.PASSED,
        Execution.started_at >= near[-1].at,
        Execution.completed_at >= max(failures),
        Execution.completed_at <= as_of if as_of else sa.true(),
    )
    passed = session.scalar(recovery.order_by(Execution.completed_at, Execution.provider_id).limit(1))
    return Outage(len({hit.pull.number for hit in near}), passed is not None, passed or near[0].url)


def is_sick(session: Session, related: RelatedChanges, execution: Execution) -> bool:
    """Whether the machine's latest work for other PRs, around this execution, has only failed."""
    if not is_named_machine(execution.machine) or execution.completed_at is None:
        return False
    query = _with_pulls(sa.select(Execution.state, Pull, Execution.head_sha).select_from(Execution)).where(
        Execution.repository_id == execution.repository_id,
        Execution.machine == execution.machine,
        Execution.head_sha != execution.head_sha,
        Execution.state.in_((State.PASSED, State.FAILED)),
        Execution.completed_at.between(execution.completed_at - SICK_WINDOW, execution.completed_at),
    )
    rows = session.execute(query.order_by(Execution.completed_at.desc(), Execution.state.desc()).limit(50))
    failing = takewhile(lambda row: row[0] == State.FAILED, rows)
    return len({pull.number for _, pull, sha in failing if related.can_vouch(pull, sha)}) >= SICK_PULLS


def _with_pulls(query: sa.Select[*Columns]) -> sa.Select[*Columns]:
    is_head = (PullCommit.repository_id == Execution.repository_id) & (PullCommit.sha == Execution.head_sha)
    is_its_pull = (Pull.repository_id == PullCommit.repository_id) & (Pull.number == PullCommit.number)
    # Any PR can read an ordinary upload token, and with it report on the commits of others.
    is_sound = ~Execution.provider_id.startswith(UNTRUSTED)
    return query.join(PullCommit, is_head).join(Pull, is_its_pull).where(is_sound)
