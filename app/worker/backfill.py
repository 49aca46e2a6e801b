"""Commits that were there before citriage was. They are judged, but nothing is posted or started for them."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot.tables import Command
from app.builds.project import Project
from app.builds.tables import BackfilledCommit, Execution


def is_backfilled(project: Project, session: Session, sha: str) -> bool:
    """It stops being so when one of its jobs ends, or someone gives a command."""
    if (backfilled := session.get(BackfilledCommit, (project.id, sha))) is None:
        return False
    ended = sa.select(Execution.id).filter_by(repository_id=project.id, head_sha=sha)
    asked = sa.select(Command.id).filter_by(repository_id=project.id, sha=sha, accepted=True)
    news = (ended.where(Execution.completed_at >= backfilled.at.replace(microsecond=0)), asked)
    return not any(session.scalar(query.limit(1)) for query in news)
