"""What can be told about a cancelled job without asking CI."""

from datetime import timedelta

import sqlalchemy as sa

from app.builds.fetch_runs import runs_of
from app.builds.project import Project
from app.builds.pulls import pulls_at
from app.builds.tables import Execution
from app.integrations.providers.interface import State

# One failure can cancel a matrix of hundreds. Only this many of a run's cancelled jobs are then asked about.
ASKED_ABOUT = 5
# GitHub kills a cancelled job after five minutes.
CANCELLING_TAKES = timedelta(minutes=6)


def is_one_of_many_cancelled(project: Project, execution: Execution) -> bool:
    """The longest runners are asked about, because a job that ran out of time is among them."""
    query = sa.select(Execution.started_at, Execution.completed_at).filter_by(
        run_id=execution.run_id, attempt=execution.attempt, state=State.CANCELLED
    )
    with project.read() as session:
        others = session.execute(query.where(Execution.id < execution.id)).all()
    spans = [ended - began if began and ended else timedelta() for began, ended in others]
    began, ended = execution.started_at, execution.completed_at
    as_long = [span for span in spans if span >= (ended - began if began and ended else timedelta()) * 0.9]
    return len(as_long) >= ASKED_ABOUT and _follows_a_failure(project, execution)


def has_other_cause(project: Project, execution: Execution) -> bool:
    """Whether it never began, or a sibling's failure, a push or a newer run would explain it."""
    run = execution.run
    with project.read() as session:
        others = runs_of(project, session, run.head_sha)
        is_replaced = any(other.identity == run.identity and other.position > run.position for other in others)
        is_outdated = not pulls_at(project, session, run.head_sha)
    return not execution.machine or is_replaced or is_outdated or _follows_a_failure(project, execution)


def _follows_a_failure(project: Project, execution: Execution) -> bool:
    ended = execution.completed_at or project.now()
    siblings = sa.select(Execution.id).filter_by(run_id=execution.run_id, attempt=execution.attempt, state=State.FAILED)
    with project.read() as session:
        just_before = siblings.where(Execution.completed_at.between(ended - CANCELLING_TAKES, ended))
        return session.scalar(just_before.limit(1)) is not None
