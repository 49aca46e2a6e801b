"""Sets a job's test reports beside its log's findings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredDiagnosis
from app.builds.tables import Execution
from app.builds.unknown_findings import gap
from app.flaky_tests.tables import KnownTest, Reading, StoredFailure
from classifiers.models import Finding, Kind
from classifiers.reports.identity import identify, may_be_same

# With more failed tests than these, a job has an unknown failure whatever its log says.
_MAX_COMPARED = 200
_MAX_LISTED = 20


@dataclass(frozen=True)
class ReportedFailure:
    test: KnownTest
    signature: str | None
    message: str


@dataclass
class Reported:
    """Of one failed execution."""

    # By the name that the log gives the test.
    matched: dict[str, ReportedFailure] = field(default_factory=dict)
    # What the reports show and the log does not. Nothing excuses these.
    gaps: list[Finding] = field(default_factory=list)
    is_mass_failure: bool = False


def load_reported(session: Session, failed: list[Execution], findings: dict[int, list[Finding]]) -> dict[int, Reported]:
    query = sa.select(Reading, StoredDiagnosis.failed_tests)
    query = query.join(StoredDiagnosis, StoredDiagnosis.execution_id == Reading.execution_id)
    reported: dict[int, Reported] = defaultdict(Reported)
    for reading, named in session.execute(query.where(Reading.execution_id.in_([e.id for e in failed]))).all():
        logged = [test for finding in findings[reading.execution_id] for test in finding.tests]
        failures = _failures(session, reading) if reading.roster_id and reading.failed else []
        matched, unmatched = _match(list(dict.fromkeys([*logged, *named])), failures)
        gaps = list(_gaps(reading, failures, unmatched))
        reported[reading.execution_id] = Reported(matched, gaps, reading.left_out)
    return reported


def _failures(session: Session, reading: Reading) -> list[ReportedFailure]:
    is_test = (KnownTest.repository_id == StoredFailure.repository_id) & (KnownTest.number == StoredFailure.number)
    query = sa.select(KnownTest, StoredFailure.signature, StoredFailure.message).select_from(StoredFailure)
    query = query.join(KnownTest, is_test).where(
        StoredFailure.execution_id == reading.execution_id, ~StoredFailure.retried
    )
    return [ReportedFailure(*row) for row in session.execute(query.order_by(KnownTest.name).limit(_MAX_COMPARED))]


def _match(
    names: list[str], failures: list[ReportedFailure]
) -> tuple[dict[str, ReportedFailure], list[ReportedFailure]]:
    """One name stands for one test. A name that fits several stands for none."""
    left = {failure.test.key: failure for failure in failures}
    matched = {name: left.pop(identify(name)) for name in names if identify(name) in left}
    for name in [name for name in names if name not in matched][:_MAX_COMPARED]:
        fitting = [key for key, failure in left.items() if may_be_same(name, failure.test.name)]
        if len(fitting) == 1:
            matched[name] = left.pop(fitting[0])
    return matched, list(left.values())


def _gaps(reading: Reading, failures: list[ReportedFailure], unmatched: list[ReportedFailure]) -> Iterator[Finding]:
    def is_parent(failure: ReportedFailure) -> bool:
        """A Go test fails, with no message of its own, when its subtest does."""
        return not failure.message and any(other.test.name.startswith(f"{failure.test.name}/") for other in failures)

    for failure in [failure for failure in unmatched if not is_parent(failure)][:_MAX_LISTED]:
        name = failure.test.name
        finding = gap("A test failed that the log does not show", f"{name}: {failure.message or 'failed'}")
        finding = replace(finding, headline=f"`{name.replace('`', '')}` failed, but the log does not show it")
        yield replace(finding, test=name, tests=(name,), kind=Kind.TEST, text=finding.text.partition("\n")[0])
    if reading.roster_id and reading.failed > len(failures):
        yield gap("More tests failed than can be listed", f"The reports show {reading.failed} failed tests.")
    for fault in reading.faults or []:
        yield gap("A test report may hide failures", fault)
