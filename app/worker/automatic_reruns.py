"""Automatic reruns of tentative flakes. In an outage they are held, and one canary at a time looks for its end."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.request_reruns import request_rerun, spent_budget
from app.builds.same_failure import Symptom
from app.builds.tables import Execution, Rerun, RerunState
from app.integrations.providers.interface import State
from app.probes.draining import drains_of
from app.triage.assessment import Assessment, FailedJob
from app.triage.case import Standing
from classifiers.models import Verdict

CANARY_INTERVAL = timedelta(minutes=10)
# A canary that has not reported by then is not waited for.
CANARY_PATIENCE = timedelta(hours=2)


def plan_reruns(project: Project, session: Session, assessment: Assessment) -> tuple[bool, timedelta | None]:
    """Return whether anything changed, and when a held rerun should be considered again."""
    pull = assessment.subject.pull
    if pull is None or not pull.is_open:
        # The commit may head an open PR too, whose reruns are not ours to undo.
        return False, None
    is_on = project.options.reruns.automatic and not project.shadow
    drains = drains_of(project, session) if project.options.probes.drain and not project.shadow else {}
    drained = {name for name, drain in drains.items() if drain.drained_at}
    changed, retry_in = False, None
    for job in assessment.jobs:
        execution, rerun = job.attempts.latest, session.get(Rerun, job.attempts.latest.id)
        is_deserved = (is_on and _deserves_rerun(job)) or _was_eaten(job, drained)
        if rerun and rerun.state == RerunState.QUEUED and rerun.requested_by is None:
            if not is_deserved or _is_held(project, session, job):
                session.delete(rerun)
                changed, retry_in = True, CANARY_INTERVAL
        elif is_deserved and not rerun and job.can_be_rerun:
            if spent_budget(project, session, execution):
                continue
            if _is_held(project, session, job):
                retry_in = CANARY_INTERVAL
            else:
                request_rerun(project, session, execution, None, uses_budget=True)
                changed = True
    return changed, retry_in


def _deserves_rerun(job: FailedJob) -> bool:
    """Never with a legit, unknown or upstream failure in it, nor when someone cancelled its last rerun."""
    if job.attempts.state != State.FAILED or not job.counts or job.ruling.verdict not in (Verdict.FLAKY, Verdict.INFRA):
        return False
    return all(
        (failure.ruling.verdict == Verdict.FLAKY and failure.ruling.standing != Standing.CONFIRMED)
        or (failure.ruling.verdict == Verdict.INFRA and failure.outage is not None)
        for failure in job.failures
    )


def _was_eaten(job: FailedJob, drained: set[str]) -> bool:
    """Whether it failed through the fault of a machine that has since been drained."""
    is_machines_fault = job.ruling.verdict == Verdict.INFRA and job.attempts.state == State.FAILED
    return is_machines_fault and job.counts and job.attempts.latest.machine.lower() in drained


def _is_held(project: Project, session: Session, job: FailedJob) -> bool:
    outages = [failure for failure in job.failures if failure.outage and not failure.outage.is_over]
    if not outages:
        return False
    later, now = aliased(Execution), project.now()
    has_reported = sa.exists().where(
        later.run_id == Execution.run_id,
        later.job_id == Execution.job_id,
        later.attempt > Execution.attempt,
        later.completed_at.is_not(None),
    )
    canaries = sa.select(Rerun).join(Rerun.execution).join(StoredFinding, StoredFinding.execution_id == Execution.id)
    canaries = canaries.where(
        Rerun.repository_id == project.id,
        Rerun.execution_id != job.attempts.latest.id,
        Rerun.state != RerunState.DROPPED,
        StoredFinding.error.in_([Symptom.of(failure.finding).error for failure in outages]),
        (Rerun.requested_at > now - CANARY_INTERVAL) | (~has_reported & (Rerun.requested_at > now - CANARY_PATIENCE)),
    )
    return session.scalar(canaries.limit(1)) is not None
