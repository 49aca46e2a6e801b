"""Marks the other commits whose verdicts a finished execution may change."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredFinding
from app.builds.job_families import job_family
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.tables import Commit, Execution, Job
from app.integrations.providers.interface import State
from classifiers.models import Verdict

# A merge queue's commit is merged or dropped long before this.
QUEUED_FOR_AT_MOST = timedelta(days=1)
# News about others gives way to a commit's own, and one review serves a burst of it.
DELAY_SECONDS = 1


def announce(project: Project, executions: list[Execution]) -> None:
    """`executions` are one commit's."""
    # Until its run is known we cannot tell whether an execution is the base's.
    news = [e for e in executions if not e.announced and e.state.is_final and not e.is_unread and e.run.event]
    # A PR's job that passes at its first attempt tells no one anything.
    results = [
        e for e in news if e.state == State.FAILED or (e.state == State.PASSED and (e.run.base_branch or e.attempt > 1))
    ]
    if not results:
        return
    with project.write() as session:
        session.execute(sa.update(Execution).where(Execution.id.in_([e.id for e in results])).values(announced=True))
        if conditions := _relations(project, session, results):
            others = _live_failures(project).where(sa.or_(*conditions), Execution.head_sha != results[0].head_sha)
            for other in session.scalars(others):
                project.mark_commit(session, other, DELAY_SECONDS)


def _relations(project: Project, session: Session, results: list[Execution]) -> list[sa.ColumnElement[bool]]:
    conditions: list[sa.ColumnElement[bool]] = []
    if families := {execution.job.family for execution in results if execution.run.base_branch}:
        mapped = {job_family(name) for name, base in project.options.base_jobs.items() if job_family(base) in families}
        conditions.append(Job.family.in_(families | mapped))
    if machines := {execution.machine for execution in results if execution.state == State.FAILED} - {""}:
        conditions.append(Execution.machine.in_(machines) & (Execution.attempt > 1))
    # A rerun's result is news about the failures of the attempts before it.
    telling = [execution for execution in results if execution.state == State.FAILED or execution.attempt > 1]
    attempts = sa.select(StoredFinding.error, StoredFinding.rule, StoredFinding.verdict).join(Execution)
    attempts = attempts.where(Execution.run_id.in_({e.run_id for e in telling}), StoredFinding.error.is_not(None))
    if telling and (found := session.execute(attempts.where(Execution.job_id.in_({e.job_id for e in telling}))).all()):
        conditions.append(StoredFinding.error.in_({error for error, _, _ in found}))
        if any(execution.attempt > 1 for execution in telling):
            conditions.append(StoredFinding.rule.in_({rule for _, rule, verdict in found if verdict == Verdict.FLAKY}))
    return conditions


def _live_failures(project: Project) -> sa.Select[str]:
    heads = sa.select(Pull.head_sha).filter_by(repository_id=project.id, is_open=True)
    queued = sa.select(Commit.sha).where(
        Commit.repository_id == project.id,
        Commit.queued_for.is_not(None),
        Commit.changed_at > project.now() - QUEUED_FOR_AT_MOST,
    )
    query = sa.select(Execution.head_sha).join(Job).join(StoredFinding).where(Execution.repository_id == project.id)
    return query.where(Execution.head_sha.in_(sa.union(heads, queued))).distinct()
