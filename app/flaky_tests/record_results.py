"""Stores an execution's test results. Storing them again replaces them."""

from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.same_failure import counts, signature_for
from app.builds.stale_verdicts import mark_execution
from app.builds.tables import Execution
from app.flaky_tests.numbering import number_tests, store_roster
from app.flaky_tests.tables import Reading, Source, StoredFailure
from app.flaky_tests.tasks import Environment, mark_environment
from app.integrations.providers.interface import State
from classifiers.models import Finding, Verdict
from classifiers.reports.identity import identify
from classifiers.reports.results import Failure, Results, is_mass_failure

# A log does not say how many tests ran, so this many failures are taken for most.
MASS_FAILURE_IN_LOG = 20
# Of a run that is left out, only so many failures are kept.
_KEPT_OF_MASS_FAILURE = 200
_MAX_FAULTS = 20


def save_results(project: Project, execution: Execution, results: Results) -> None:
    with project.write() as session:
        record_results(project, session, execution, results)
        if execution.state == State.FAILED or execution.run.base_branch:
            mark_execution(project, session, session.get_one(Execution, execution.id))


def record_results(project: Project, session: Session, execution: Execution, results: Results) -> None:
    reading = _reading(session, execution)
    reading.source, reading.faults = Source.REPORT, results.faults[:_MAX_FAULTS] or None
    if results.tests:
        reading.roster_id = store_roster(project, session, results.tests)
        reading.failed = len(results.failed)
        reading.left_out = is_mass_failure(reading.failed, len(results.tests))
        _replace_failures(project, session, execution, reading, results, {})
    session.add(reading)


def record_log(project: Project, session: Session, execution: Execution, findings: Iterable[Finding]) -> None:
    """Take the tests that its findings name for its failures, unless it has a report."""
    reading = _reading(session, execution)
    if reading.roster_id:
        return
    results, counts_of = _logged(findings)
    reading.failed = len(results.failures)
    reading.left_out = reading.failed >= MASS_FAILURE_IN_LOG
    _replace_failures(project, session, execution, reading, results, counts_of)
    session.add(reading)


def _logged(findings: Iterable[Finding]) -> tuple[Results, dict[str, tuple[str, ...]]]:
    results, counts_of = Results(), {}
    # A test that died with its machine did nothing wrong.
    for finding in (finding for finding in findings if finding.verdict != Verdict.INFRA):
        for test in finding.tests[:_KEPT_OF_MASS_FAILURE]:
            if (key := identify(test)) not in results.tests:
                results.tests[key] = (test[:500], test.partition("::")[0] if ".py::" in test else "")
                signed = None if finding.generic else signature_for(finding, test)
                results.failures[key], counts_of[key] = Failure(finding.message[:2000], signed), counts(finding.values)
    return results, counts_of


def _reading(session: Session, execution: Execution) -> Reading:
    return session.get(Reading, execution.id) or Reading(execution_id=execution.id, source=Source.LOG)


def _replace_failures(
    project: Project,
    session: Session,
    execution: Execution,
    reading: Reading,
    results: Results,
    counts_of: dict[str, tuple[str, ...]],
) -> None:
    kept = results.failed[:_KEPT_OF_MASS_FAILURE] if reading.left_out else list(results.failures)
    own = sa.delete(StoredFailure).filter_by(execution_id=execution.id)
    had_failures = reading in session and bool(session.connection().execute(own).rowcount)
    numbers = number_tests(project, session, {key: results.tests[key] for key in kept})
    place = {"execution_id": execution.id, "repository_id": project.id}
    rows = [
        {**place, "number": numbers[key], "signature": f.signature, "message": f.message, "retried": f.retried}
        | {"counts": counts_of.get(key) or None}
        for key, f in zip(kept, map(results.failures.__getitem__, kept), strict=True)
    ]
    if rows:
        session.connection().execute(sa.insert(StoredFailure), rows)
    # A pull request's failures only add to what a test has cost, which can wait for the end of their run.
    if (rows or had_failures) and (execution.run.base_branch or execution.run.state.is_final):
        mark_environment(project, session, Environment.of(execution.job))
