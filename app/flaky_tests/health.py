"""Classifies an environment's tests, and counts what their failures cost."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.tables import Execution, Job
from app.flaky_tests.classification import Health, classify
from app.flaky_tests.numbering import load_rosters
from app.flaky_tests.tables import Reading, Record, StoredFailure
from app.flaky_tests.tasks import Environment, FlakeWork
from app.flaky_tests.timeline import WINDOW, Timeline
from app.integrations.providers.interface import UNTRUSTED, State

# One PR may have brought the race itself. Flips on this many authors' PRs are the test's own.
FLIPPING_AUTHORS = 2
FLIPS_COUNT_FOR = timedelta(days=14)
_MAX_FAILURES = 100_000


@dataclass(frozen=True)
class _Cost:
    """One failure of a test, anywhere."""

    execution_id: int
    signature: str | None
    pull: int | None
    # Set if it also passed on this commit of a PR whose author's word counts.
    flipped_for: str | None
    seconds: int


def classify_environment(project: Project, environment: Environment) -> None:
    with project.read() as session:
        timeline, costs = Timeline(project, session, environment), _load_costs(project, session, environment)
    flipping = {number for number, own in costs.items() if _flips_on_pulls(own)}
    records = [_record(timeline, number, costs[number]) for number in timeline.failed_tests | flipping]
    place = {"repository_id": project.id, **environment._asdict()}
    with project.write() as session:
        session.execute(sa.delete(Record).filter_by(**place))
        if records:
            session.connection().execute(sa.insert(Record), [place | record for record in records])
        project.schedule(session, FlakeWork.APPLY_POLICY)


def _record(timeline: Timeline, number: int, costs: list[_Cost]) -> dict[str, object]:
    trials = timeline.trials(number)
    story = classify(trials, _flips_on_pulls(costs))
    # A PR that broke the test in a way of its own was rightly blocked.
    ways = {trial.signature for trial in trials if trial.failed} | {c.signature for c in costs if c.flipped_for}
    costs = [cost for cost in costs if cost.signature in ways and story.health != Health.HEALTHY]
    first = story.flakes[0].sha if story.flakes else None
    return {
        "number": number,
        "health": story.health,
        "runs": story.runs,
        "failures": story.failures,
        "flaky_signatures": sorted(story.signatures),
        "passes": story.passes,
        "passes_needed": story.passes_needed,
        "first_flaky_sha": first,
        "first_flaky_at": timeline.ended_at[first] if first else None,
        "pulls_blocked": sorted({cost.pull for cost in costs if cost.pull}),
        "seconds_lost": sum({cost.execution_id: cost.seconds for cost in costs}.values()),
    }


def _flips_on_pulls(costs: list[_Cost]) -> bool:
    authors: dict[str | None, set[str]] = defaultdict(set)
    for cost in costs:
        if cost.flipped_for:
            authors[cost.signature].add(cost.flipped_for)
    return any(len(own) >= FLIPPING_AUTHORS for own in authors.values())


def _load_costs(project: Project, session: Session, environment: Environment) -> dict[int, list[_Cost]]:
    now = project.now()
    query = sa.select(StoredFailure, Execution, Pull.number, Pull.author, Pull.author_is_trusted)
    query = query.select_from(StoredFailure).join(Execution).join(Job).join(Reading)
    query = query.outerjoin(
        PullCommit, (PullCommit.repository_id == project.id) & (PullCommit.sha == Execution.head_sha)
    )
    query = query.outerjoin(Pull, (Pull.repository_id == project.id) & (Pull.number == PullCommit.number))
    query = query.where(*_is_in(project, environment, now - WINDOW), ~Reading.left_out)
    reruns = _passed_reruns(project, session, environment, now - FLIPS_COUNT_FOR)
    rosters = load_rosters(session, filter(None, reruns.values()))
    costs: dict[int, list[_Cost]] = defaultdict(list)
    for failure, execution, pull, author, is_trusted in session.execute(
        query.order_by(Execution.id.desc()).limit(_MAX_FAILURES)
    ):
        ended, roster_id = execution.completed_at or now, reruns.get(execution.id)
        passed_later = execution.id in reruns and (roster_id is None or failure.number in rosters[roster_id])
        counts = is_trusted and now - ended <= FLIPS_COUNT_FOR and not execution.provider_id.startswith(UNTRUSTED)
        flipped_for = author if counts and (failure.retried or passed_later) else None
        blocked = execution.state == State.FAILED and not failure.retried
        seconds = max(0, int((ended - (execution.started_at or ended)).total_seconds())) if blocked else 0
        costs[failure.number].append(
            _Cost(execution.id, failure.signature, pull if blocked else None, flipped_for, seconds)
        )
    return costs


def _passed_reruns(
    project: Project, session: Session, environment: Environment, since: datetime
) -> dict[int, int | None]:
    """For each failed execution whose rerun had no failure, that rerun's roster if it has one."""
    later = aliased(Execution)
    is_rerun = (
        (later.run_id == Execution.run_id) & (later.job_id == Execution.job_id) & (later.attempt > Execution.attempt)
    )
    query = sa.select(Execution.id, Reading.roster_id).select_from(Execution).join(Job).join(later, is_rerun)
    query = query.outerjoin(Reading, Reading.execution_id == later.id).where(*_is_in(project, environment, since))
    query = query.where(later.state == State.PASSED, sa.func.coalesce(Reading.failed, 0) == 0)
    return dict(session.execute(query).all())


def _is_in(project: Project, environment: Environment, since: datetime) -> list[sa.ColumnElement[bool]]:
    own = [Job.repository_id == project.id, Job.workflow == environment.workflow, Job.family == environment.family]
    return [*own, Execution.completed_at >= since]
