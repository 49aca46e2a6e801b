"""Moves the AutoTester on when a commit changes."""

from collections.abc import Callable

import sqlalchemy as sa

from app.bot.autotester.advance import AutoTesterWork, advance, wake
from app.bot.autotester.tables import Inspection
from app.builds.follow_statuses import follow_statuses
from app.builds.project import Project
from app.builds.pulls import pulls_at
from app.builds.statuses import StatusWork

HANDLERS: dict[str, Callable[[Project, str], None]] = {
    StatusWork.FOLLOW: follow_statuses,
    AutoTesterWork.ADVANCE: advance,
}


def follow(project: Project, sha: str) -> None:
    """Jenkins is asked by a task of its own, never from here."""
    with project.read() as session:
        was_on = session.scalar(sa.select(Inspection.number).filter_by(repository_id=project.id).limit(1))
    if (was_on or project.options.autotester.jobs) and not project.shadow:
        with project.write() as session:
            for pull in pulls_at(project, session, sha):
                wake(project, session, pull)
