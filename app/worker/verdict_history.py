"""Keeps every verdict that a job has had, and each finding's last one."""

from dataclasses import asdict

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.tables import Execution
from app.triage.assessment import Assessment
from app.triage.tables import VerdictChange
from app.worker import counters


def verdict_history(project: Project, session: Session, assessment: Assessment) -> list[VerdictChange]:
    """Oldest first."""
    query = sa.select(VerdictChange).filter_by(**_scope(project, assessment))
    return list(session.scalars(query.order_by(VerdictChange.id)))


def record_verdicts(project: Project, session: Session, assessment: Assessment) -> None:
    history = verdict_history(project, session, assessment)
    latest = {change.execution_id: (change.verdict, change.standing) for change in history}
    for job in assessment.jobs:
        first, ruling = job.attempts.failed[0], job.ruling
        if latest.get(first.id) != (ruling.verdict, ruling.standing):
            change = VerdictChange(
                **_scope(project, assessment),
                execution_id=first.id,
                verdict=ruling.verdict,
                standing=ruling.standing,
                evidence=[asdict(item) for item in ruling.evidence],
                changed_at=project.now(),
            )
            session.add(change)
            if latest.get(first.id, (None,))[0] != ruling.verdict:
                counters.count(project, session, counters.VERDICTS, ruling.verdict)
    record_findings(session, assessment)


def record_findings(session: Session, assessment: Assessment) -> None:
    verdicts = {
        (execution.id, failure.finding.signature): failure.ruling.verdict if job.mark is None else job.ruling.verdict
        for job in assessment.jobs
        for execution in job.attempts.failed
        # Worst last, so that it stays.
        for failure in reversed(job.failures)
    }
    ids = {execution_id for execution_id, _ in verdicts}
    for row in session.scalars(sa.select(StoredFinding).where(StoredFinding.execution_id.in_(ids))) if ids else ():
        row.judged = verdicts.get((row.execution_id, row.content["signature"]), row.judged)


def has_unjudged_findings(session: Session, executions: list[Execution]) -> bool:
    query = sa.select(StoredFinding.execution_id).where(StoredFinding.execution_id.in_([e.id for e in executions]))
    return session.scalar(query.where(StoredFinding.judged.is_(None)).limit(1)) is not None


def _scope(project: Project, assessment: Assessment) -> dict[str, object]:
    subject = assessment.subject
    return {"repository_id": project.id, "sha": subject.sha, "pull_number": subject.pull and subject.pull.number}
