"""Whether a commit may merge, for repositories that make the check run a gate. Pure."""

from enum import StrEnum

from app.builds.snapshot import Snapshot
from app.builds.tables import Execution
from app.integrations.providers.interface import State
from app.triage.assessment import Assessment, FailedJob
from app.triage.case import Standing
from classifiers.models import Verdict


class Gate(StrEnum):
    """Worst first."""

    SHUT = "shut"
    PENDING = "pending"
    OPEN = "open"


def gate(assessment: Assessment) -> Gate:
    snapshot = assessment.snapshot
    if any(not job.is_being_rerun for job in blockers(assessment)):
        return Gate.SHUT
    if not assessment.is_final or blockers(assessment):
        return Gate.PENDING
    return Gate.SHUT if never_finished(snapshot) else Gate.OPEN


def blockers(assessment: Assessment) -> list[FailedJob]:
    return [job for job in assessment.jobs if not _is_cleared(job, assessment.snapshot)]


def never_finished(snapshot: Snapshot) -> list[str]:
    """Cancelled work is no failure, but it tested nothing."""
    with_jobs = {job.latest.run_id for job in snapshot.jobs}
    empty = [run for run in snapshot.newest_runs if run.state == State.CANCELLED and run.id not in with_jobs]
    return [job.name for job in snapshot.current(State.CANCELLED)] + [run.workflow for run in empty]


def _is_cleared(job: FailedJob, snapshot: Snapshot) -> bool:
    if job.is_marked:
        return job.ruling.verdict.excuses
    if job.attempts.is_allowed_to_fail or job.attempts.newer_pass:
        return True
    if not job.ruling.verdict.excuses:
        return False
    if job.passed_on_rerun or job.attempts.superseded:
        return True
    is_upstream = all(failure.ruling.verdict == Verdict.UPSTREAM for failure in job.failures)
    ran_in_full = not job.stopped_early and not _skipped_after(job.last_failure, snapshot)
    return is_upstream and job.ruling.standing == Standing.CONFIRMED and ran_in_full


def _skipped_after(failure: Execution, snapshot: Snapshot) -> bool:
    """What a broken base kept from running may hide a failure of the change's own."""
    skipped = [job.latest for job in snapshot.current(State.SKIPPED) if job.latest.run_id == failure.run_id]
    ended = failure.ended_at
    return bool(failure.skipped_steps) or any((job.completed_at or ended) >= ended for job in skipped)
