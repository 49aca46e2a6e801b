"""Brings in the test results of a commit's finished jobs."""

import json
import logging
from collections.abc import Callable

from app.bot.flaky_issues import keep_issues
from app.builds.project import Project
from app.builds.repositories import with_current_options
from app.builds.tables import Run
from app.core.errors import Postponed
from app.core.tasks import UPGRADE_WAIT_SECONDS, Work
from app.flaky_tests.fetch_reports import (
    count_failed_jobs,
    is_on_default_branch,
    read_reports,
    record_visit,
    runs_to_visit,
)
from app.flaky_tests.health import classify_environment
from app.flaky_tests.quarantine import apply_policy
from app.flaky_tests.tasks import Environment, FlakeWork

log = logging.getLogger(__name__)


def collect(project: Project, sha: str) -> None:
    """A PR's artifacts are read at once, as its verdicts must not miss a failure. The default branch's can wait."""
    with project.read() as session:
        due = runs_to_visit(project, session, sha)
    for run, failed_jobs in due:
        # Another CI's outage must not hold up the verdict, and its failed tests come with the diagnosis anyway.
        is_urgent = run.capabilities.reports_are_artifacts and not is_on_default_branch(project, run)
        requests = _try_reading(project, run) if is_urgent else None
        with project.write() as session:
            record_visit(project, session, run, failed_jobs, requests or 1)
            if requests is None:
                project.schedule(session, FlakeWork.READ_REPORTS, run.id)


def _try_reading(project: Project, run: Run) -> int | None:
    try:
        return read_reports(project, run)
    except Postponed:
        raise
    except Exception:
        log.exception("Could not read the test reports of %s; trying again", run.url)
        return None


def _read_reports(project: Project, run_id: str) -> None:
    with project.read() as session:
        run = session.get(Run, int(run_id))
    if run:
        requests = read_reports(project, run)
        with project.write() as session:
            if run.state.is_final:
                # Reading may have brought up jobs whose webhooks were lost. They are no reason to come again.
                record_visit(project, session, run, count_failed_jobs(session, run), requests)
            # By then this task has ended, and no longer holds a merge.
            project.schedule(session, Work.JUDGE, run.head_sha, 1)


def _classify(project: Project, environment: str) -> None:
    if project.is_upgrading():
        # With two versions of signatures mixed, a flaky test would seem to recover, and lose its quarantine.
        raise Postponed("stored logs are being read again", UPGRADE_WAIT_SECONDS)
    classify_environment(project, Environment(*json.loads(environment)))


def _apply_policy(project: Project, _subject: str) -> None:
    if project.options.tests.issues:
        with project.write() as session:
            project.schedule(session, FlakeWork.KEEP_ISSUES)
    apply_policy(project)


def _keep_issues(project: Project, _subject: str) -> None:
    keep_issues(with_current_options(project))


HANDLERS: dict[str, Callable[[Project, str], None]] = {
    FlakeWork.READ_REPORTS: _read_reports,
    FlakeWork.CLASSIFY: _classify,
    FlakeWork.APPLY_POLICY: _apply_policy,
    FlakeWork.KEEP_ISSUES: _keep_issues,
}
