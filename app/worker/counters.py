"""Counts verdicts, and times the way from a failure to its comment."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.tables import Execution
from app.integrations.providers.interface import State
from app.worker.tables import FirstComment, Tally

VERDICTS = "verdicts"
COMMENT_SECONDS = "comment_seconds"
COMMENT_SECONDS_SUM = "comment_seconds_sum"
BUCKETS = (1, 2, 5, 10, 30, 60, 300, 1800, float("inf"))


def count(project: Project, session: Session, name: str, label: str = "", amount: float = 1) -> None:
    row = {"repository_id": project.id, "name": name, "label": label, "value": amount}
    session.execute(project.services.database.upsert(Tally, row, value=Tally.value + amount))


def time_first_comment(project: Project, sha: str) -> None:
    """For when a comment on this commit has just been written."""
    now = project.now()
    failures = sa.select(sa.func.min(Execution.completed_at)).where(Execution.examined_at <= now)
    first = project.services.database.insert(FirstComment).values(repository_id=project.id, sha=sha, at=now)
    with project.write() as session:
        failed_at = session.scalar(failures.filter_by(repository_id=project.id, head_sha=sha, state=State.FAILED))
        if failed_at and session.scalar(first.on_conflict_do_nothing().returning(FirstComment.sha)):
            seconds = max(0, (now - failed_at).total_seconds())
            count(project, session, COMMENT_SECONDS, str(next(bound for bound in BUCKETS if seconds <= bound)))
            count(project, session, COMMENT_SECONDS_SUM, amount=seconds)
