"""A failed job's diagnosis, and its log."""

from dataclasses import astuple, dataclass
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.responses import StreamingResponse

from app.builds.download_log import stored_log
from app.builds.finding_tables import StoredDiagnosis, StoredFinding
from app.builds.log_visibility import may_see_log
from app.builds.project import Project
from app.builds.subjects import Subject, subjects_at
from app.builds.tables import Execution
from app.core.errors import LogStoreError
from app.core.log_blocks import PackedLog, read_chunks
from app.explanations.showing import Shown, explanations_of
from app.triage.assessment import FailedJob
from app.triage.decide import severity
from app.triage.stored_verdicts import assess
from app.web.access import Id, Reader, RepositoryView, SearchText
from app.web.buttons import Offers
from app.web.concurrency_limits import SEARCHES
from app.web.log_visibility import sees_excerpts, shown
from app.web.log_windows import search, window_around
from app.web.pulls import find_pull, subject_in
from classifiers.models import Finding

_GONE = "The stored log is missing from `CITRIAGE_DATA_DIR`."

router = APIRouter(prefix="/repos/{owner}/{repo}")


@dataclass(frozen=True)
class Place:
    """Where in the log to look."""

    line: int | None = None
    q: SearchText = ""
    start: int = 1


Asked = Annotated[Place, Depends()]


@router.get("/jobs/{job_id}")
def diagnosis(view: Reader, job_id: Id, place: Asked) -> Response:
    execution = _execution(view, job_id)
    with view.project.read() as session:
        subjects = subjects_at(view.project, session, execution.head_sha)
    return _page(view, execution, subjects, place)


@router.get("/pulls/{number}/jobs/{job_id}")
def diagnosis_in_pull(view: Reader, number: Id, job_id: Id, place: Asked) -> Response:
    execution = _execution(view, job_id)
    subject = subject_in(view.project, find_pull(view.project, number), execution.head_sha)
    return _page(view, execution, [subject], place)


def _page(view: RepositoryView, execution: Execution, subjects: list[Subject], place: Place) -> Response:
    project, (line, q, start) = view.project, astuple(place)
    with project.read() as session:
        rows = sa.select(StoredFinding).filter_by(execution_id=execution.id).order_by(StoredFinding.rank)
        findings = [shown(view, execution, row.finding) for row in session.scalars(rows)]
        stored = session.get(StoredDiagnosis, execution.id) if sees_excerpts(view, execution) else None
    subject, job = _strictest(project, subjects, execution)
    window = matches = store_fault = None
    if log := _visible_log(view, execution):
        cause = next((finding.line for finding in findings if finding.line), log.lines)
        try:
            window = window_around(project.services.logs, log, cause if line is None else line)
            if q:
                with SEARCHES.take():
                    matches = search(project.services.logs, log, q, start)
        except FileNotFoundError:
            window = None
        except LogStoreError as error:
            window, store_fault = None, str(error)
    return view.page(
        "job.html",
        execution=execution,
        subject=subject,
        job=job,
        may_rerun=subject and job and Offers(view, subject).rerun(job),
        findings=findings,
        # Of two with one signature, the worse speaks.
        rulings={failure.finding.signature: failure.ruling for failure in reversed(job.failures)} if job else {},
        stored=stored,
        explanations=_explanations(view, subject, job, findings),
        sees_text=sees_excerpts(view, execution),
        sees_log=may_see_log(project, execution.job.provider, view.is_writer),
        window=window,
        store_fault=store_fault,
        matches=matches,
        q=q,
    )


@router.get("/jobs/{job_id}/log.txt")
def download(view: Reader, job_id: Id) -> Response:
    log, store = _visible_log(view, _execution(view, job_id)), view.services.logs
    if log is None:
        raise HTTPException(404, "There is no log for this job, or only people with write access can see it.")
    try:
        store.get_range(log.key, 0, 1)
    except FileNotFoundError:
        raise HTTPException(404, _GONE) from None
    headers = {"Content-Disposition": f'attachment; filename="job-{job_id}.log"'}
    return StreamingResponse(read_chunks(store, log), media_type="text/plain", headers=headers)


def _strictest(
    project: Project, subjects: list[Subject], execution: Execution
) -> tuple[Subject | None, FailedJob | None]:
    """A commit can be on a branch and head several pull requests, and each has its own verdict."""
    # Among equals a pull request speaks, as it has more buttons.
    judged = [(subject, assess(project, subject).job_of(execution)) for subject in reversed(subjects)]
    return min(judged, key=lambda pair: severity(pair[1].ruling) if pair[1] else 0, default=(None, None))


def _explanations(
    view: RepositoryView, subject: Subject | None, job: FailedJob | None, findings: list[Finding]
) -> list[Shown]:
    if not (subject and subject.pull and job) or job.ruling.verdict.excuses:
        return []
    # The job's other attempts may have failed in other ways.
    signatures = {finding.signature for finding in findings}
    failures = [failure for failure in job.failures if failure.finding.signature in signatures]
    return explanations_of(view.project, subject.pull.number, subject.sha, failures, view.is_writer)


def _execution(view: RepositoryView, job_id: int) -> Execution:
    with view.project.read() as session:
        execution = session.scalar(sa.select(Execution).filter_by(id=job_id, repository_id=view.project.id))
    if execution is None:
        raise HTTPException(404, "This repository has no such job.")
    return execution


def _visible_log(view: RepositoryView, execution: Execution) -> PackedLog | None:
    if not may_see_log(view.project, execution.job.provider, view.is_writer):
        return None
    log = stored_log(view.project, execution)
    return log if log and log.lines else None
