"""Turns a failed execution into stored findings. Whatever goes wrong on the way, the result excuses nothing."""

import logging
from dataclasses import asdict, dataclass, replace

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds import unknown_findings
from app.builds.base_jobs import last_pass
from app.builds.cancellations import has_other_cause, is_one_of_many_cancelled
from app.builds.download_log import download_log, note_lines, store_notes
from app.builds.finding_tables import StoredDiagnosis, StoredFinding
from app.builds.project import Project
from app.builds.repositories import with_current_options
from app.builds.scan_log import diagnose_log, diagnose_notes, tested_base
from app.builds.stale_verdicts import mark_execution
from app.builds.tables import Execution
from app.core.errors import LogStoreError, Postponed, RemoteError
from app.core.log_blocks import PackedLog
from app.core.tasks import Work
from app.flaky_tests.record_results import record_log
from app.flaky_tests.report_files import read_report_files
from app.integrations.providers.interface import State
from app.worker import collect_test_results
from classifiers.failures import LAST_OUTPUT
from classifiers.masking import mask_text
from classifiers.models import Diagnosis, LogError
from classifiers.signatures import VERSION

# A log that could not be fetched is reported as unknown at once, and asked for again after each of these.
RETRY_SECONDS = (3, 15, 120, 900)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    diagnosis: Diagnosis
    tested_base_sha: str | None = None
    # Set when asking again may help.
    log_fault: str | None = None


def examine(project: Project, subject: str) -> None:
    query = sa.select(Execution, StoredDiagnosis).outerjoin(StoredDiagnosis)
    with project.read() as session:
        execution, earlier = session.execute(query.where(Execution.id == int(subject.rpartition("/")[2]))).one()
    if not execution.is_unread and not (earlier and earlier.log_fault):
        return
    notes = None
    if execution.state == State.CANCELLED:
        provider = project.provider(execution.job.provider)
        try:
            notes = [] if is_one_of_many_cancelled(project, execution) else provider.notes(execution.notes_id)
        except RemoteError as error:
            if not error.is_refusal:
                raise
            if error.status != 404 and not has_other_cause(project, execution):
                _save(
                    project,
                    execution,
                    Reading(unknown_findings.unexplained_cancellation(mask_text(str(error)))),
                    tries=0,
                )
                return
        if not provider.is_time_out(notes or []):
            _save(project, execution, None, tries=0)
            return
    reading = _read_safely(project, execution, notes)
    if execution.run.has_context:
        # The run's first failure has its reports read with the commit's context.
        collect_test_results.collect(project, execution.head_sha)
    _save(project, execution, reading, tries=earlier.log_tries + 1 if earlier else 1)


def _read_safely(project: Project, execution: Execution, notes: list[str] | None) -> Reading:
    try:
        return _read(project, execution, notes)
    except (Postponed, RemoteError):
        raise
    except LogStoreError as error:
        log.warning("Could not diagnose %s: %s", execution.url, error.__cause__)
        return Reading(unknown_findings.unread(f"{error}."), log_fault=f"{error}.")
    except Exception as error:
        log.exception("Could not diagnose %s", execution.url)
        reason = f"citriage failed while reading the log ({type(error).__name__}); its own log has the details."
        return Reading(unknown_findings.unread(reason), log_fault=reason)


def _read(project: Project, execution: Execution, notes: list[str] | None) -> Reading:
    if execution.job.capabilities.logs_come_by is None:
        return Reading(unknown_findings.unread(execution.notes_id))
    # With no failed step, the job was ended from outside, and its log does not say why.
    if notes is None and not execution.failed_steps:
        notes = _notes(project, execution)
    try:
        packed = download_log(project, execution, notes or [])
    except (RemoteError, LogError) as error:
        notes = _notes(project, execution) if notes is None else notes
        return _read_notes(_with_rules(project, execution), execution, notes, error)
    project = _with_rules(project, execution)
    diagnosis = diagnose_stored(project, packed, _passing_log(project, execution))
    if notes:
        diagnosis = led_by_notes(project, diagnosis, note_lines(notes), packed)
    base = execution.tested_base_sha or tested_base(project.services.logs, packed, execution.head_sha)
    try:
        read_report_files(project, execution)
        tests = project.provider(execution.job.provider).tests(execution.provider_id)
    except RemoteError as error:
        missing = unknown_findings.gap("The test results could not be read", f"{error}.")
        return Reading(replace(diagnosis, findings=(*diagnosis.findings, missing)), base, missing.text)
    return Reading(unknown_findings.with_tests(diagnosis, tests), base)


def _with_rules(project: Project, execution: Execution) -> Project:
    """A new push may come with new rules. They are asked for only now, so that the log is asked for first."""
    return with_current_options(project, newer_than=None if execution.run.base_branch else execution.run.created_at)


def led_by_notes(project: Project, diagnosis: Diagnosis, notes: bytes, packed: PackedLog) -> Diagnosis:
    """The notes follow the log's clean-up, which the classifier discounts, so they are read on their own too."""
    first, config = diagnosis.findings[0], project.options.rules_config()
    if not (first.generic or diagnosis.verdict.excuses or unknown_findings.is_lost_machine(first)):
        return diagnosis
    told = project.services.processes.run(diagnose_notes, notes, packed.lines, config)
    rest = [finding for finding in diagnosis.findings if all(finding.line != other.line for other in told)]
    if any(map(unknown_findings.is_lost_machine, told)):
        # The last output is only where the job was stopped.
        rest = [finding for finding in rest if finding.title != LAST_OUTPUT]
    return replace(diagnosis, findings=(*told, *rest))


def _read_notes(project: Project, execution: Execution, notes: list[str], error: RemoteError | LogError) -> Reading:
    if isinstance(error, LogError):
        reason, may_pass = f"The log cannot be read: {error}.", False
    else:
        missing = {404: "CI has no log for this job.", 410: "CI has no log for this job, or it has expired."}
        reason, may_pass = missing.get(error.status or 0, mask_text(f"{error}.")), error.status != 410
    diagnosis = unknown_findings.unread(reason)
    if any(note.strip() for note in notes):
        diagnosis = unknown_findings.without_log(
            diagnose_stored(project, store_notes(project, execution, notes)), reason
        )
    return Reading(diagnosis, log_fault=reason if may_pass else None)


def _notes(project: Project, execution: Execution) -> list[str]:
    try:
        return project.provider(execution.job.provider).notes(execution.notes_id)
    except RemoteError as error:
        log.warning("Cannot read the annotations of %s: %s", execution.url, error)
        return []


def diagnose_stored(project: Project, packed: PackedLog, passing: PackedLog | None = None) -> Diagnosis:
    services = project.services
    return services.processes.run(diagnose_log, services.logs, packed, project.options.rules_config(), passing)


def _passing_log(project: Project, execution: Execution) -> PackedLog | None:
    passing, stored = last_pass(project, execution)
    try:
        return stored or (download_log(project, passing, []) if passing else None)
    except (RemoteError, LogError) as error:
        log.info("No passing log to compare %s with: %s", execution.url, error)
        return None


def _save(project: Project, execution: Execution, reading: Reading | None, tries: int) -> None:
    query = sa.select(Execution, StoredDiagnosis).outerjoin(StoredDiagnosis).where(Execution.id == execution.id)
    with project.write() as session:
        execution, stored = session.execute(query).one()
        execution.examined_at = project.now()
        if reading:
            execution.state = State.FAILED
            if reading.tested_base_sha != execution.tested_base_sha and not execution.job.capabilities.is_on_github:
                # Its builds of the base are found by commit, and only the log has said which.
                project.schedule(session, Work.FETCH_CONTEXT, execution.head_sha)
            execution.tested_base_sha = reading.tested_base_sha or execution.tested_base_sha
        mark_execution(project, session, execution)
        if reading:
            stored = stored or StoredDiagnosis(execution_id=execution.id)
            stored.changes = [asdict(change) for change in reading.diagnosis.changes]
            stored.log_fault, stored.log_tries = reading.log_fault, tries
            store_diagnosis(project, session, execution, stored, reading.diagnosis)
            if reading.log_fault and tries <= len(RETRY_SECONDS):
                project.schedule(session, Work.DIAGNOSE, execution.subject, RETRY_SECONDS[tries - 1])


def store_diagnosis(
    project: Project, session: Session, execution: Execution, stored: StoredDiagnosis, diagnosis: Diagnosis
) -> None:
    """Put it in `stored`, and replace the execution's findings and the test failures that they name."""
    stored.failed_tests, stored.environment = list(diagnosis.failed_tests), diagnosis.environment
    stored.stopped_early, stored.runners_up = diagnosis.stopped_early, list(map(asdict, diagnosis.runners_up))
    stored.signature_version = VERSION
    if stored in session:
        session.execute(sa.delete(StoredFinding).filter_by(execution_id=execution.id))
    session.add(stored)
    findings = diagnosis.findings or unknown_findings.unread("Nothing in the log looks like a failure.").findings
    findings = unknown_findings.with_steps(findings, execution.failed_steps)
    place = {"execution_id": execution.id, "repository_id": execution.repository_id}
    session.add_all(
        StoredFinding(**place, rank=rank, **StoredFinding.columns_of(finding)) for rank, finding in enumerate(findings)
    )
    record_log(project, session, execution, findings)
