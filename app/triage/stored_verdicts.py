"""Each failed job's one stored verdict: reading it, telling whether it is stale, and bringing it up to date."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.orm import Session

import app
import classifiers
from app.builds.attempts import Attempts
from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.snapshot import Snapshot, take_snapshot
from app.builds.subjects import Subject
from app.builds.tables import Commit, Rerun
from app.flaky_tests.fetch_reports import has_unread_reports
from app.triage.assessment import Assessment, FailedJob, Failure, Judgement, is_being_rerun
from app.triage.decide import severity
from app.triage.judge import judge, reruns_of, with_findings
from app.triage.tables import StoredVerdict, VerdictChange
from classifiers.models import Verdict

HISTORY_HOLDS_FOR = timedelta(hours=1)
# An outage ends when a job that it hit passes, and a pull request's passing job marks nothing.
OUTAGE_HOLDS_FOR, OUTAGE_WATCHED_FOR = timedelta(minutes=10), timedelta(days=1)

_JUDGEMENT = TypeAdapter(Judgement)


def assess(project: Project, subject: Subject) -> Assessment:
    """The stored verdicts. A failed job that has none yet is among `unread`."""
    with project.read() as session:
        return StoredVerdicts(project, session, take_snapshot(project, session, subject.sha), subject).assessment


def may_have_missed_a_failure(project: Project, assessment: Assessment) -> bool:
    """Ask before anything merges. There may be a run that we have not heard of, or a failure that only a report has."""
    failed = {job.last_failure.run_id for job in assessment.jobs}
    with project.read() as session:
        commit = session.get_one(Commit, (project.id, assessment.subject.sha))
        return not commit.is_listed or has_unread_reports(project, session, commit.sha, failed)


def verdict_history(project: Project, session: Session, subject: Subject) -> list[VerdictChange]:
    """Oldest first."""
    number = subject.pull and subject.pull.number
    query = sa.select(VerdictChange).filter_by(repository_id=project.id, sha=subject.sha, pull_number=number)
    return list(session.scalars(query.order_by(VerdictChange.id)))


class StoredVerdicts:
    """Those of one subject. The snapshot must be read before any evidence, so that a race leaves a verdict stale."""

    def __init__(self, project: Project, session: Session, snapshot: Snapshot, subject: Subject) -> None:
        self._project, self._snapshot, self._subject = project, snapshot, subject
        self._rules = _digest(_source_digest(), project.repository.config, subject.branch)
        self._results = sum(1 + e.evidence_version for e in snapshot.executions if e.state.is_final and not e.is_unread)
        self._failed = {job.failed[0].id: job for job in with_findings(snapshot.jobs)}
        query = sa.select(StoredVerdict).filter_by(repository_id=project.id, sha=subject.sha, subject=subject.key)
        rows = session.scalars(query) if self._failed else ()
        self._rows = {row.execution_id: row for row in rows if row.execution_id in self._failed}
        self._reruns = reruns_of(session, list(self._failed.values()))
        self._jobs = {key: self._read(session, row) for key, row in self._rows.items()}
        self.judged: list[FailedJob] = []

    @property
    def assessment(self) -> Assessment:
        return Assessment.of(self._subject, self._snapshot, self._jobs.values())

    @property
    def expires_at(self) -> datetime | None:
        return min((row.expires_at for row in self._rows.values() if row.expires_at), default=None)

    def judge_stale(self, session: Session, waiting_runs: Collection[int] = ()) -> None:
        """Missing ones too, except in these runs. It only reads."""
        due = [job for key, job in self._failed.items() if key not in self._jobs or self._jobs[key].is_stale]
        due = [job for job in due if job.latest.run_id not in waiting_runs]
        self.judged = judge(self._project, session, self._subject, due, self._reruns)
        self._jobs.update({job.attempts.failed[0].id: job for job in self.judged})

    def store(self, session: Session, at_most: timedelta | None = None) -> list[Verdict]:
        """What was judged, to hold for `at_most`. Return the verdicts that are new for their jobs."""
        new, now, subject = [], self._project.now(), self._subject
        for job in self.judged:
            key, ruling = job.attempts.failed[0].id, job.ruling
            place = {"repository_id": self._project.id, "sha": subject.sha, "execution_id": key}
            row = self._rows.setdefault(key, StoredVerdict(**place, subject=subject.key))
            judgement = _JUDGEMENT.dump_python(job, mode="json")
            if (row.verdict, row.standing) != (ruling.verdict, ruling.standing):
                said = {name: judgement["ruling"][name] for name in ("verdict", "standing", "evidence")}
                number = subject.pull and subject.pull.number
                session.add(VerdictChange(**place, **said, pull_number=number, changed_at=now))
            new += [ruling.verdict] if row.verdict != ruling.verdict else []
            row.verdict, row.standing, row.judgement = ruling.verdict, ruling.standing, judgement
            row.observed, row.rules = self._observed(job.attempts, job.rerun, job), self._rules
            lifetime = min(filter(None, (at_most, _lifetime(job, now))), default=None)
            row.expires_at = now + lifetime if lifetime else None
            # Every column, so that two writers never leave a mixture.
            values = {column.key: getattr(row, column.key) for column in StoredVerdict.__table__.columns}
            session.execute(self._project.services.database.upsert(StoredVerdict, values))
        return new

    def _read(self, session: Session, row: StoredVerdict) -> FailedJob:
        job, judgement = self._failed[row.execution_id], _JUDGEMENT.validate_python(row.judgement)
        rerun = self._reruns.get(job.latest.id)
        if not judgement.failures:
            judgement = replace(judgement, failures=_failures_of_earlier_release(session, job, judgement))
        has_news = bool(row.observed) and row.observed != self._observed(job, rerun, judgement)
        has_expired = row.expires_at is not None and row.expires_at <= self._project.now()
        is_stale = has_news or has_expired or row.rules != self._rules
        return FailedJob(**vars(judgement), attempts=job, rerun=rerun, is_stale=is_stale, has_news=has_news)

    def _observed(self, job: Attempts, rerun: Rerun | None, judgement: Judgement) -> str:
        """The job's own attempts, and the version of its other evidence."""
        return _digest(
            [(e.id, e.state.value, e.is_unread, e.evidence_version) for e in job.executions],
            job.newer_pass and job.newer_pass.id,
            is_being_rerun(job, rerun),
            judgement.rests_on_other_jobs and self._results,
        )


def copy_to_findings(session: Session, subjects: Sequence[StoredVerdicts]) -> None:
    """Lists search findings by verdict. Where a commit has several subjects, the strictest speaks."""
    judged = {job.attempts.latest.id for stored in subjects for job in stored.judged}
    jobs = [job for stored in subjects for job in stored.assessment.jobs if job.attempts.latest.id in judged]
    rulings = [
        ((execution.id, failure.finding.signature), job.ruling if job.is_marked else failure.ruling)
        for job in jobs
        for execution in job.attempts.failed
        for failure in job.failures
    ]
    # Worst last, so that it stays.
    verdicts = {key: ruling.verdict for key, ruling in sorted(rulings, key=lambda pair: -severity(pair[1]))}
    is_it = StoredFinding.content["signature"].as_string() == sa.bindparam("own")
    update = sa.update(StoredFinding).where(StoredFinding.execution_id == sa.bindparam("execution"), is_it)
    rows = [{"execution": id_, "own": signature, "judged": verdict} for (id_, signature), verdict in verdicts.items()]
    session.connection().execute(update, rows)


def _failures_of_earlier_release(session: Session, job: Attempts, judgement: Judgement) -> tuple[Failure, ...]:
    """It kept only the job's ruling."""
    query = sa.select(StoredFinding).where(StoredFinding.execution_id.in_([e.id for e in job.failed]))
    failures: dict[str, Failure] = {}
    for row in session.scalars(query.order_by(StoredFinding.execution_id.desc(), StoredFinding.rank)):
        failures.setdefault(row.finding.signature, Failure(row.finding, judgement.ruling, row.execution_id))
    return tuple(failures.values())


def _lifetime(job: FailedJob, now: datetime) -> timedelta | None:
    is_in_outage = any(failure.outage and not failure.outage.is_over for failure in job.failures)
    if is_in_outage and now - job.last_failure.ended_at < OUTAGE_WATCHED_FOR:
        return OUTAGE_HOLDS_FOR
    return HISTORY_HOLDS_FOR if job.rests_on_recent_history else None


@cache
def _source_digest() -> str:
    """Another release may decide otherwise."""
    folders = (Path(package.__path__[0]) for package in (app, classifiers))
    paths = sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".toml"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
