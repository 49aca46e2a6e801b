"""Reads the test reports that a job uploaded as files of its own, as on Buildkite."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from app.builds.project import Project
from app.builds.tables import Execution
from app.core.errors import RemoteError
from app.flaky_tests.record_results import save_results
from app.flaky_tests.report_artifacts import (
    MAX_ARTIFACT_BYTES,
    TOO_LARGE,
    files_with_reports,
)
from app.flaky_tests.tables import Reading, Source
from app.integrations.providers.interface import Provider, ReportFile, State
from classifiers.models import LogError
from classifiers.reports.models import ReportError
from classifiers.reports.results import Results, read_results

# Each of a job's own report files costs a request.
MAX_REPORT_FILES = 10

log = logging.getLogger(__name__)


def read_report_files(project: Project, execution: Execution) -> None:
    """Where a job uploads its reports as files of its own. They are read once."""
    if not execution.job.capabilities.has_report_files:
        return
    with project.read() as session:
        if session.scalar(sa.select(Reading.source).filter_by(execution_id=execution.id)) == Source.REPORT:
            return
    provider, has_passed = project.provider(execution.job.provider), execution.state == State.PASSED
    try:
        files = files_with_reports(provider.report_files(execution.provider_id), project.options.tests.artifacts)
    except RemoteError as error:
        if not error.is_refusal:
            raise
        log.warning("Cannot list the files of %s: %s", execution.url, error)
        files = []
    with TemporaryDirectory(prefix="citriage-reports-") as folder:
        fetched, missed = [], []
        if len(files) > MAX_REPORT_FILES:
            why = f"there are more than the limit of {MAX_REPORT_FILES}; upload them as one zip"
            files, missed = [], [("the job's report files", ReportError(why))]
        for number, file in enumerate(files):
            try:
                fetched.append((_fetch_file(provider, file, Path(folder, str(number))), file.path))
            except ReportError as error:
                missed.append((file.path, error))
        results = (
            project.services.processes.run(read_results, fetched, has_passed, strict=False) if fetched else Results()
        )
    for name, fault in [] if has_passed else missed:
        results.add(name, fault)
    save_results(project, execution, results)


def _fetch_file(provider: Provider, report: ReportFile, path: Path) -> Path:
    try:
        if report.size > MAX_ARTIFACT_BYTES:
            raise ReportError(TOO_LARGE)
        with path.open("wb") as file:
            provider.download_report(report.id, file, MAX_ARTIFACT_BYTES)
    except LogError:
        raise ReportError(TOO_LARGE) from None
    except RemoteError as error:
        if not error.is_refusal:
            raise
        raise ReportError(str(error)) from None
    return path
