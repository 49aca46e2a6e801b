"""Queues reruns, within the repository's budgets."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.tables import Execution, Rerun, RerunState
from app.core.tasks import Work


def request_rerun(
    project: Project, session: Session, execution: Execution, login: str | None, uses_budget: bool
) -> None:
    """`login` is None for an automatic rerun. Asking again changes nothing, unless the rerun was dropped."""
    rerun = session.get(Rerun, execution.id)
    if rerun and rerun.state != RerunState.DROPPED:
        # A person's wish outlives the verdict that an automatic rerun depends on.
        rerun.requested_by = rerun.requested_by or login
        return
    rerun = rerun or Rerun(execution_id=execution.id, repository_id=project.id)
    rerun.requested_by, rerun.requested_at, rerun.uses_budget = login, project.now(), uses_budget
    rerun.state, rerun.reason, rerun.sent_at, rerun.sent_attempt = RerunState.QUEUED, None, None, None
    session.add(rerun)
    project.schedule(session, Work.SEND_RERUNS, execution.run_id)
    project.schedule(session, Work.JUDGE, execution.head_sha)


def spent_budget(project: Project, session: Session, execution: Execution) -> str | None:
    """Which budget, if any, forbids one more automatic or author's rerun of this job."""
    options = project.options.reruns
    counted = sa.select(sa.func.count()).select_from(Rerun).join(Rerun.execution)
    counted = counted.where(Rerun.repository_id == project.id, Rerun.uses_budget, Rerun.state != RerunState.DROPPED)
    same_job = counted.where(Execution.job_id == execution.job_id, Execution.head_sha == execution.head_sha)
    if (session.scalar(same_job) or 0) >= options.per_job:
        return f"its budget of {options.per_job} reruns on this commit is used up"
    today = counted.where(Rerun.requested_at > project.now() - timedelta(days=1))
    if (session.scalar(today) or 0) >= options.per_day:
        return f"the repository's budget of {options.per_day} reruns a day is used up"
    return None
