"""Whether a run of a branch or a merge queue is still the one to rerun.

An old run's rerun wastes machines, may deploy old code, and through a concurrency group can cancel a newer run.
"""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.record_runs import MERGE_QUEUE_BRANCH
from app.builds.tables import Run


def why_outdated(project: Project, session: Session, run: Run) -> str | None:
    if queued := MERGE_QUEUE_BRANCH.fullmatch(run.head_branch):
        pull = session.get(Pull, (project.id, int(queued["number"])))
        has_left = pull and (not pull.is_open or pull.dequeued_for or pull.queue_sha not in (None, run.head_sha))
        return "the commit has left the merge queue" if has_left else None
    if run.base_branch is None:
        return None
    later = sa.select(Run).filter_by(repository_id=project.id, provider=run.provider, base_branch=run.base_branch)
    later = later.where(Run.created_at >= run.created_at, Run.head_sha != run.head_sha)
    if any(other.identity == run.identity and other.position > run.position for other in session.scalars(later)):
        return "its workflow has run on a newer commit of the branch"
    return None
