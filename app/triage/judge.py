"""Derives failed jobs' verdicts afresh from the stored observations."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.attempts import Attempts
from app.builds.finding_tables import StoredDiagnosis
from app.builds.project import Project
from app.builds.same_failure import is_covered
from app.builds.snapshot import take_snapshot
from app.builds.subjects import Subject
from app.builds.tables import Rerun
from app.triage.assessment import Assessment, FailedJob, Failure, is_being_rerun
from app.triage.case import Ruling, Standing
from app.triage.decide import decide, decide_job, severity
from app.triage.evidence import say
from app.triage.gather import Gatherer
from app.triage.probe_breakages import Breakages
from app.triage.tables import Mark
from classifiers.models import Change, RunnerUp, Verdict


def derive(project: Project, subject: Subject, as_of: datetime | None = None) -> Assessment:
    """For commands that have no worker to store verdicts. With `as_of`, from what had finished by then."""
    with project.read() as session:
        snapshot = take_snapshot(project, session, subject.sha, as_of)
        jobs = with_findings(snapshot.jobs)
        return Assessment.of(subject, snapshot, judge(project, session, subject, jobs, reruns_of(session, jobs), as_of))


def with_findings(jobs: Sequence[Attempts]) -> list[Attempts]:
    return [job for job in jobs if any(not execution.is_unread for execution in job.failed)]


def reruns_of(session: Session, jobs: Sequence[Attempts]) -> dict[int, Rerun]:
    """By each job's latest execution."""
    query = sa.select(Rerun).where(Rerun.execution_id.in_([job.latest.id for job in jobs]))
    return {rerun.execution_id: rerun for rerun in session.scalars(query)} if jobs else {}


def judge(
    project: Project,
    session: Session,
    subject: Subject,
    jobs: Sequence[Attempts],
    reruns: dict[int, Rerun],
    as_of: datetime | None = None,
) -> list[FailedJob]:
    if not jobs:
        return []
    failed = [execution for job in jobs for execution in job.failed]
    gatherer = Gatherer(project, session, subject, failed, as_of)
    query = sa.select(StoredDiagnosis, Mark).outerjoin(Mark, Mark.execution_id == StoredDiagnosis.execution_id)
    query = query.where(StoredDiagnosis.execution_id.in_([execution.id for execution in failed]))
    rows = session.execute(query.order_by(Mark.marked_at, Mark.id)).all()
    diagnoses = {diagnosis.execution_id: diagnosis for diagnosis, _ in rows}
    marks = {mark.execution_id: mark for _, mark in rows if mark}
    breakages = Breakages(project, session, subject, as_of)
    return [_judge(job, reruns.get(job.latest.id), gatherer, breakages, diagnoses, marks) for job in jobs]


def _judge(
    job: Attempts,
    rerun: Rerun | None,
    gatherer: Gatherer,
    breakages: Breakages,
    diagnoses: dict[int, StoredDiagnosis],
    marks: dict[int, Mark],
) -> FailedJob:
    cases = [(breakages.add_to(case), own) for case, own in gatherer.cases(job, is_being_rerun(job, rerun))]
    failures = [
        Failure(case.finding, decide(case), execution.id, case.outage, case.file, case.edits_file, case.breakage)
        for case, execution in cases
    ]
    failures.sort(key=lambda failure: severity(failure.ruling))
    ruling = decide_job([failure.ruling for failure in failures])
    lead, last = diagnoses.get(failures[0].execution_id), diagnoses.get(job.failed[-1].id)
    if last and last.stopped_early and ruling.verdict == Verdict.UPSTREAM:
        ruling = replace(ruling, evidence=(say("tests_not_run", job.failed[-1].url), *ruling.evidence))
    if mark := _valid_mark(job, gatherer, marks):
        said = say("marked", mark.url or job.latest.url, login=mark.login, verdict=mark.verdict, reason=mark.reason)
        ruling = Ruling(mark.verdict, Standing.CONFIRMED, (said, *ruling.evidence))
    is_known_flake = any(case.flake for case, _ in cases)
    return FailedJob(
        attempts=job,
        rerun=rerun,
        ruling=ruling,
        failures=tuple(failures),
        is_marked=mark is not None,
        changes=tuple(Change(**change) for change in lead.changes) if lead else (),
        stopped_early=last.stopped_early if last else None,
        runners_up=tuple(RunnerUp(**line) for line in lead.runners_up or ()) if lead else (),
        rests_on_other_jobs=is_known_flake or gatherer.has_read_shards(job),
        rests_on_recent_history=is_known_flake,
    )


def _valid_mark(job: Attempts, gatherer: Gatherer, marks: dict[int, Mark]) -> Mark | None:
    """A mark covers the failures that its writer could see, not a new one from a later attempt."""
    marked = [execution for execution in job.failed if execution.id in marks]
    if not marked:
        return None
    seen = gatherer.symptoms([e for e in job.failed if e.attempt <= marked[-1].attempt])
    later = gatherer.symptoms([e for e in job.failed if e.attempt > marked[-1].attempt])
    return marks[marked[-1].id] if all(is_covered(symptom, seen) for symptom in later) else None
