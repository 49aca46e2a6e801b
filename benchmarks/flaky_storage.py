"""Time, memory and space to store a report of 100,000 cases: `python benchmarks/flaky_storage.py`."""

import resource
import sys
import tempfile
import time
from pathlib import Path
from xml.parsers import expat

from app.builds.project import Project
from app.builds.services import open_services
from app.builds.tables import Repository
from app.core.settings import Settings
from app.flaky_tests.uploads import Claim, receive

CASES = 100_000
FAILURES = 100
FURTHER_RUNS = 10


def write_report(path: Path, failures: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('<testsuites><testsuite name="pytest">\n')
        for case in range(CASES):
            failure = f'<failure message="assert {case} == 0">{"a line of the stack&#10;" * 40}</failure>'
            name = f'classname="tests.test_module_{case // 500}.TestKernels" name="test_product[float32-{case}]"'
            file.write(f'<testcase {name} time="0.01">{failure if case < failures else ""}</testcase>\n')
        file.write("</testsuite></testsuites>\n")


def store(project: Project, report: Path, commit: int) -> float:
    claim = Claim(sha=f"{commit:040x}", job="test", run=str(commit), status="passed", branch="main")
    began = time.perf_counter()
    receipt = receive(project, claim, True, None, [(report, report.name)])
    assert receipt.tests == CASES and not receipt.faults
    return time.perf_counter() - began


def database_bytes(project: Project) -> int:
    with project.services.database.engine.connect() as connection:
        pages, size = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one() for name in ("page_count", "page_size")
        )
    return int(pages * size)


def parse_only(report: Path) -> float:
    """The floor: the XML parser with nothing to call."""
    began = time.perf_counter()
    with report.open("rb") as file:
        expat.ParserCreate().ParseFile(file)
    return time.perf_counter() - began


def main(folder: Path) -> None:
    report = folder / "report.xml"
    with open_services(Settings(data_dir=folder, database_url=None)) as services:
        with services.database.write() as session:
            session.add(repository := Repository(id=1, full_name="example/large", default_branch="main", config={}))
        project = Project(services, repository)
        write_report(report, FAILURES)
        empty, seconds, floor = database_bytes(project), store(project, report, 0), parse_only(report)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        first = database_bytes(project)
        print(f"{CASES:,} new tests, {FAILURES} failed, in a file of {report.stat().st_size / 1e6:.0f} MB")
        print(f"  {seconds:.2f} s ({seconds / floor:.0f} times a bare XML parse), {peak:.0f} MB at the process's peak")
        print(f"  {(first - empty) / CASES:.0f} bytes of database a test")
        write_report(report, 0)
        seconds = sum(store(project, report, commit) for commit in range(1, FURTHER_RUNS + 1)) / FURTHER_RUNS
        print(
            f"Each further passing run: {seconds:.2f} s, {(database_bytes(project) - first) / FURTHER_RUNS:.0f} bytes"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
