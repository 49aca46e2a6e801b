"""One job's reports, reduced to a result for each test. Whatever is kept is masked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from classifiers.cleaning import printable
from classifiers.masking import mask_text
from classifiers.reports.files import read_path
from classifiers.reports.identity import identify
from classifiers.reports.models import Case, NotAReport, Outcome, Report, ReportError
from classifiers.reports.signatures import signature

# Among fewer failures than this, "most" means nothing.
MIN_MASS_FAILURE = 5
_MAX_NAME = 500
_MAX_MESSAGE = 2000


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    # None if the message tells this failure from no other: evidence never matches on a name alone.
    signature: str | None
    # The runner tried again, and it passed.
    retried: bool = False


@dataclass
class Results:
    # The name and file of each test that ran, and the failures among them, by the test's id.
    tests: dict[str, tuple[str, str]] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    # Unreadable files, and signs of failures that no failed test stands for.
    faults: list[str] = field(default_factory=list)
    reports: int = 0
    # The files, folders and archives that were named, and list no case.
    empty: list[str] = field(default_factory=list)

    @property
    def failed(self) -> list[str]:
        return [test for test, failure in self.failures.items() if not failure.retried]

    def add(self, name: str, report: Report | ReportError, job_passed: bool = False) -> None:
        """A failure and then a pass under one name may be two tests. They are tries if the job passed."""
        faults = [str(report)] if isinstance(report, ReportError) else report.gaps
        self.faults += [printable(mask_text(f"{name}: {fault}"))[:_MAX_MESSAGE] for fault in faults]
        if isinstance(report, ReportError):
            return
        self.reports += 1
        ran = [case for case in report.cases if case.outcome != Outcome.SKIPPED]
        ends_well = {case.name: case.flaky for case in ran} if job_passed else {}
        # One call for all, as masking costs by the call. Names hold no line breaks.
        names = mask_text("\n".join(case.name for case in ran)).split("\n")
        for case, masked in zip(ran, names if ran else [], strict=True):
            test = identify(case.name)
            self.tests.setdefault(test, (masked[:_MAX_NAME], printable(case.file[-_MAX_NAME:])))
            if case.flaky or (case.outcome == Outcome.FAILED and not ends_well.get(case.name)):
                self._fail(test, case)

    def _fail(self, test: str, case: Case) -> None:
        earlier, message = self.failures.get(test), mask_text(case.message)
        is_telling = bool(message)
        if earlier and case.flaky:
            return
        if earlier and not earlier.retried:
            # It failed twice, as in its body and its teardown. Both count, so that neither hides the other.
            is_telling = is_telling and earlier.signature is not None and len(earlier.message) < _MAX_MESSAGE
            if is_telling and signature(message, test) == earlier.signature:
                return
            message = f"{earlier.message}\n{message}".strip()
        self.failures[test] = Failure(
            message[:_MAX_MESSAGE], signature(message, test) if is_telling else None, case.flaky
        )


def read_results(files: Iterable[tuple[Path, str]], job_passed: bool = False, strict: bool = True) -> Results:
    """`files` are paths with the names that messages give them. Unless `strict`, they need not be reports."""
    results = Results()
    for path, name in files:
        has_cases = False
        for inner, report in read_path(path, name):
            has_cases = has_cases or (isinstance(report, Report) and bool(report.cases))
            if strict or not isinstance(report, NotAReport):
                results.add(inner, report, job_passed)
        if not has_cases:
            results.empty.append(name)
    return results


def is_mass_failure(failed: int, ran: int) -> bool:
    """When most tests fail, the cause is not in any one of them."""
    return failed >= MIN_MASS_FAILURE and 2 * failed > ran
