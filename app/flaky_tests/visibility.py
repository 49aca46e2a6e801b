"""A test's name is text from a log or a report, so it is hidden along with the logs of the jobs that gave it."""

from collections.abc import Callable

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.log_visibility import OPEN_PROVIDERS, may_see_all_excerpts
from app.builds.project import Project
from app.builds.tables import Execution, Job
from app.flaky_tests.numbering import load_rosters
from app.flaky_tests.tables import KnownTest, Reading, StoredFailure

# Past so many, a test that only an older one lists stays hidden.
_NEWEST_ROSTERS = 500


def visibility(project: Project, session: Session, is_writer: bool) -> Callable[[KnownTest], bool]:
    """Tells whether this reader may know of a test."""
    if may_see_all_excerpts(project, is_writer):
        return lambda _: True
    is_open = (Job.repository_id == project.id) & Job.provider.in_(OPEN_PROVIDERS)
    failed = set(session.scalars(sa.select(StoredFailure.number).join(Execution).join(Job).where(is_open).distinct()))
    query = sa.select(Reading.roster_id).join(Execution).join(Job).where(is_open, Reading.roster_id.is_not(None))
    ids = session.scalars(query.distinct().order_by(Reading.roster_id.desc()).limit(_NEWEST_ROSTERS))
    rosters = load_rosters(session, filter(None, ids)).values()
    return lambda test: test.number in failed or any(test.number in roster for roster in rosters)
