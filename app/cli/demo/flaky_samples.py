"""Sample test results for `citriage demo`."""

from collections.abc import Callable
from xml.sax.saxutils import quoteattr

from app.cli.demo.github.artifacts_routes import upload_artifact
from app.cli.demo.github.people import Repo
from app.cli.demo.github.workflows import Workflow

LINUX, WINDOWS = "unit (linux, cuda12)", "unit (windows, cuda12)"
OVERLAP, CONVERGES = (
    "tests/test_streams.py::test_copy_overlaps_compute",
    "tests/test_solver.py::test_converges[float32]",
)
TRANSPOSE = "tests/test_formats.py::test_transpose_keeps_order"
MESSAGES = {
    OVERLAP: "TimeoutError: the copy stream did not finish",
    CONVERGES: "AssertionError: the residual is above the tolerance",
    TRANSPOSE: "assert [0, 2, 1] == [0, 1, 2]",
}
# The commits of the base branch, counted from 0, on which each test fails.
_FAILURES = {WINDOWS: {OVERLAP: [1, 3, 4, 7, 10]}, LINUX: {CONVERGES: [5], TRANSPOSE: [8, 9]}}
_SECONDS = 300


def play_unit_tests(repo: Repo, commit: int) -> None:
    """On the newest commit of main. One test is flaky only on Windows, one passes on rerun, and one breaks."""
    run = repo.start_run(*_FAILURES, workflow="Unit")
    for job in _FAILURES:
        run.start(job)
    repo.hub.clock.sleep(_SECONDS)
    for job, tests in _FAILURES.items():
        finish(run, job, {test: MESSAGES[test] for test, commits in tests.items() if commit in commits})
    if commit in _FAILURES[LINUX][CONVERGES]:
        finish(run.rerun(LINUX), LINUX, {})


def play_flaky_pull(repo: Repo, settle: Callable[[], None]) -> None:
    pull = repo.open_pull("contributor", {"docs/streams.md": "+A note"}, title="Sample: explain streams")
    finish(pull.start_run(WINDOWS, workflow="Unit"), WINDOWS, {OVERLAP: MESSAGES[OVERLAP]})
    settle()
    pull.comment("maintainer", f"/ci quarantine {OVERLAP} Sample: the driver's timer is too coarse")
    settle()


def finish(run: Workflow, job: str, failures: dict[str, str]) -> Workflow:
    """End a job as pytest would, with its report as an artifact. `failures` maps tests to messages."""
    upload_artifact(run, job, f"junit-{job}-{run.run.attempt}", {"junit.xml": pytest_report(failures)})
    return run.fail(job, pytest_log(failures), step="Run the tests") if failures else run.succeed(job)


def pytest_report(failures: dict[str, str]) -> str:
    def case(test: str) -> str:
        file, _, name = test.partition("::")
        module = file.removesuffix(".py").replace("/", ".")
        failure = f"<failure message={quoteattr(failures[test])}/>" if test in failures else ""
        return f"<testcase classname={quoteattr(module)} name={quoteattr(name)}>{failure}</testcase>"

    return f'<testsuites><testsuite name="pytest">{"".join(map(case, MESSAGES | failures))}</testsuite></testsuites>'


def pytest_log(failures: dict[str, str]) -> str:
    reports = [
        f"{'_' * 20} {test.partition('::')[2]} {'_' * 20}\n\nE       {text}\n" for test, text in failures.items()
    ]
    summary = [f"FAILED {test} - {text}" for test, text in failures.items()]
    headings = [
        f" {title} ".center(80, "=")
        for title in ("FAILURES", "short test summary info", f"{len(failures)} failed in 3.41s")
    ]
    return "\n".join([headings[0], *reports, headings[1], *summary, headings[2]])
