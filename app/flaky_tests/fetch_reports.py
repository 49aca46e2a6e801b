"""Brings in a run's test reports, within a small budget of requests."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.fetch_runs import fetch_unlisted_jobs
from app.builds.project import Project
from app.builds.stale_verdicts import mark_related
from app.builds.tables import Commit, Execution, Job, Run
from app.core.errors import RemoteError
from app.core.tasks import Task
from app.flaky_tests.record_results import save_results
from app.flaky_tests.report_artifacts import (
    MAX_ARTIFACT_BYTES,
    TOO_LARGE,
    is_named_like_reports,
    is_too_large,
    reports_by_job,
)
from app.flaky_tests.report_files import read_report_files
from app.flaky_tests.tables import Reading, Record, Source, StoredFailure, Visit
from app.flaky_tests.tasks import Environment, FlakeWork, mark_environment
from app.integrations.github.artifacts import Artifact, download_artifact, list_artifacts
from app.integrations.providers.interface import ReportedTest, State
from classifiers.models import LogError
from classifiers.reports.identity import full_name
from classifiers.reports.messages import summarise
from classifiers.reports.models import Case, Outcome, Report, ReportError
from classifiers.reports.results import Results, read_results

# While a run is active, a new failure has its artifacts listed again only until this many requests are spent.
MAX_ACTIVE_REQUESTS = 3
# When more jobs than this fail, the rest are judged by their logs.
MAX_FAILED_JOBS = 50
# A run that ended this long before we heard of it was only looked up, for some PR's sake.
_LOOKED_UP_AFTER = timedelta(minutes=10)
_PAGE = 100

log = logging.getLogger(__name__)


def is_on_default_branch(project: Project, run: Run) -> bool:
    return run.base_branch == project.repository.default_branch


def runs_to_visit(project: Project, session: Session, sha: str) -> list[tuple[Run, int]]:
    """Each with its number of failed jobs. One query, as the judge asks it too."""
    failed = sa.select(sa.func.count()).where(Execution.run_id == Run.id, Execution.state == State.FAILED)
    query = sa.select(Run, failed.scalar_subquery(), Visit).outerjoin(Visit)
    rows = session.execute(query.where(Run.repository_id == project.id, Run.head_sha == sha, Run.event.is_not(None)))
    return [(run, failures) for run, failures, visit in rows if _is_due(project, run, failures, visit)]


def has_unread_reports(project: Project, session: Session, sha: str, run_ids: set[int]) -> bool:
    is_due = bool(run_ids) and any(run.id in run_ids for run, _ in runs_to_visit(project, session, sha))
    tasks = (Task(FlakeWork.READ_REPORTS, project.id, str(run_id)) for run_id in run_ids)
    return is_due or any(map(project.services.queue.is_open, tasks))


def count_failed_jobs(session: Session, run: Run) -> int:
    return (
        session.scalar(sa.select(sa.func.count()).where(Execution.run_id == run.id, Execution.state == State.FAILED))
        or 0
    )


def record_visit(project: Project, session: Session, run: Run, failed_jobs: int, requests: int) -> None:
    row = {"run_id": run.id, "stage": run.stage, "failed_jobs": failed_jobs, "requests": requests}
    spent = sa.case((Visit.stage == run.stage, Visit.requests), else_=0)
    session.execute(project.services.database.upsert(Visit, row, requests=spent + requests))


def read_reports(project: Project, run: Run) -> int:
    """Return how many requests the list of its artifacts took."""
    requests = 0
    if not run.capabilities.reports_are_artifacts:
        _ask_provider(project, run)
    elif not _was_looked_up(project, run):
        artifacts = _list(project, run)
        requests = len(artifacts) // _PAGE + 1
        if artifacts:
            _read_artifacts(project, run, artifacts)
    if run.state.is_final:
        _mark_environments(project, run)
    return requests


def _is_due(project: Project, run: Run, failed_jobs: int, visit: Visit | None) -> bool:
    if visit is None or visit.stage != run.stage:
        return failed_jobs > (visit.failed_jobs if visit else 0) or (
            run.state.is_final and (failed_jobs > 0 or is_on_default_branch(project, run))
        )
    return failed_jobs > visit.failed_jobs and visit.requests < MAX_ACTIVE_REQUESTS


def _was_looked_up(project: Project, run: Run) -> bool:
    if not (run.base_branch and run.updated_at):
        return False
    with project.read() as session:
        return session.get_one(Commit, (project.id, run.head_sha)).first_seen_at - run.updated_at > _LOOKED_UP_AFTER


def _list(project: Project, run: Run) -> list[Artifact]:
    try:
        return list_artifacts(project.api, run.provider_id)
    except RemoteError as error:
        if not error.is_refusal:
            raise
        log.warning("Cannot list the artifacts of %s: %s", run.url, error)
        return []


def _read_artifacts(project: Project, run: Run, artifacts: list[Artifact]) -> None:
    # With a job missing, its artifact might be given to another.
    fetch_unlisted_jobs(project, [run])
    executions, unread = _executions(project, run)
    reports = reports_by_job(artifacts, executions, project.options.tests.artifacts)
    wanted, presumed = _choose(project, run, executions, [e for e in unread if e.id in reports])
    _presume(project, presumed)
    for execution in wanted:
        save_results(project, execution, _download(project, execution, reports[execution.id]))


def _presume(project: Project, passes: list[Execution]) -> None:
    with project.write() as session:
        for execution in passes:
            session.merge(Reading(execution_id=execution.id, source=Source.PRESUMED))
            mark_related(project, session, execution)


def _ask_provider(project: Project, run: Run) -> None:
    executions, unread = _executions(project, run)
    wanted, unsampled = _choose(project, run, executions, unread)
    provider = project.provider(run.provider)
    if provider.has_report_files:
        _presume(project, unsampled)
        for execution in wanted:
            read_report_files(project, execution)
        return
    for execution in wanted + unsampled:
        try:
            tests = provider.tests(execution.provider_id)
        except RemoteError as error:
            if not error.is_refusal:
                raise
            tests = []
        has_passed = execution.state == State.PASSED
        save_results(project, execution, project.services.processes.run(results_of, tests, has_passed))


def results_of(tests: list[ReportedTest], job_passed: bool) -> Results:
    cases = [
        Case(full_name(test.suite, test.name), Outcome(test.outcome), test.file, summarise(test.message, test.details))
        for test in tests
    ]
    results = Results()
    results.add("the CI system's report", Report(cases), job_passed)
    return results


def _executions(project: Project, run: Run) -> tuple[list[Execution], list[Execution]]:
    """All of them, and the finished ones whose reports have not been dealt with."""
    query = sa.select(Execution, Reading.source).outerjoin(Reading).where(Execution.run_id == run.id)
    with project.read() as session:
        rows = session.execute(query.order_by(Execution.id)).all()
    unread = [e for e, source in rows if e.state in (State.PASSED, State.FAILED) and source in (None, Source.LOG)]
    return [execution for execution, _ in rows], unread


def _choose(
    project: Project, run: Run, executions: list[Execution], unread: list[Execution]
) -> tuple[list[Execution], list[Execution]]:
    """Those to read, and the passes that the sample leaves out. Which those are owes nothing to their results."""
    failed_jobs = {execution.job_id for execution in executions if execution.state == State.FAILED}
    telling = [execution for execution in unread if execution.job_id in failed_jobs][:MAX_FAILED_JOBS]
    if not (run.state.is_final and is_on_default_branch(project, run)):
        return telling, []
    passes = [execution for execution in unread if execution.job_id not in failed_jobs]
    passes.sort(key=lambda execution: hashlib.sha256(f"{run.provider_id}/{execution.provider_id}".encode()).digest())
    size = project.options.tests.sample
    return telling + passes[:size], passes[size:]


def _download(project: Project, execution: Execution, artifacts: Sequence[Artifact]) -> Results:
    with ExitStack() as stack:
        files, missed = [], []
        for artifact in artifacts:
            # Named like a log's download, so that what a killed process leaves is removed with those.
            file = stack.enter_context(NamedTemporaryFile(prefix="citriage-download-"))
            try:
                if _fetch(project, artifact, file):
                    files.append((Path(file.name), artifact.name))
            except ReportError as error:
                log.warning("Cannot download the artifact %r of %s: %s", artifact.name, execution.url, error)
                missed.append((artifact, error))
        results = project.services.processes.run(read_results, files, execution.state == State.PASSED, strict=False)
    for artifact, fault in missed:
        if execution.state == State.FAILED and is_named_like_reports(artifact, project.options.tests.artifacts):
            results.add(artifact.name, fault)
    return results


def _fetch(project: Project, artifact: Artifact, file: IO[bytes]) -> bool:
    """Return False if it has expired."""
    if is_too_large(artifact):
        raise ReportError(TOO_LARGE)
    try:
        download_artifact(project.api, artifact, file, MAX_ARTIFACT_BYTES)
    except LogError:
        raise ReportError(TOO_LARGE) from None
    except RemoteError as error:
        if not error.is_refusal:
            raise
        if error.status == 410:
            return False
        raise ReportError(f"GitHub answered {error.status} when asked for it") from None
    file.flush()
    return True


def _mark_environments(project: Project, run: Run) -> None:
    """A pass is news only where some test has a record, or has failed in this run."""
    tracked = sa.select(Record.workflow, Record.family).filter_by(repository_id=project.id).distinct()
    has_failures = sa.exists().where(StoredFailure.execution_id == Execution.id)
    jobs = sa.select(Job, has_failures).select_from(Execution).join(Job).where(Execution.run_id == run.id)
    with project.read() as session:
        known = {Environment(*row) for row in session.execute(tracked)}
        own = [(Environment.of(job), failed) for job, failed in session.execute(jobs)]
    environments = {environment for environment, failed in own if failed or environment in known}
    if environments:
        with project.write() as session:
            for environment in environments:
                mark_environment(project, session, environment)
