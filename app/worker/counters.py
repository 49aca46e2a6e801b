"""Counts verdicts, and times the way from a failure to its comment."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot.tables import PullComment
from app.bot.write_pacing import digest
from app.builds.project import Project
from app.builds.tables import Execution
from app.integrations.providers.interface import State
from app.worker.tables import FirstComment, Tally

VERDICTS = "verdicts"
COMMENT_SECONDS = "comment_seconds"
COMMENT_SECONDS_SUM = "comment_seconds_sum"
BUCKETS = (1, 2, 5, 10, 30, 60, 300, 1800, float("inf"))


def count(project: Project, session: Session, name: str, label: str = "", amount: float = 1) -> None:
    key = {"repository_id": project.id, "name": name, "label": label}
    tally = session.get(Tally, key) or Tally(**key, value=0)
    tally.value += amount
    session.add(tally)


def time_first_comment(project: Project, number: int) -> None:
    with project.read() as session:
        comment = session.get_one(PullComment, (project.id, number))
        timed = session.get(FirstComment, (project.id, comment.sha))
        if timed or comment.posted_digest != digest(comment.wanted):
            return
        failures = sa.select(sa.func.min(Execution.completed_at)).where(Execution.examined_at <= comment.posted_at)
        failed_at = session.scalar(
            failures.filter_by(repository_id=project.id, head_sha=comment.sha, state=State.FAILED)
        )
    if failed_at and comment.posted_at:
        seconds = max(0, (comment.posted_at - failed_at).total_seconds())
        with project.write() as session:
            session.merge(FirstComment(repository_id=project.id, sha=comment.sha, at=comment.posted_at))
            count(project, session, COMMENT_SECONDS, str(next(bound for bound in BUCKETS if seconds <= bound)))
            count(project, session, COMMENT_SECONDS_SUM, amount=seconds)
