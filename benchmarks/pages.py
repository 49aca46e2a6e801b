"""Times every page of the dashboard with 100,000 jobs stored, and the opening of a 200 MB log.

    python -m benchmarks.pages [--jobs N] [--jobs-per-run N] [--requests N] [--database-url URL]

All jobs are one repository's and from the last 30 days, so every page's period holds them all. Requests are made one
at a time, in this process. Exits 1 if a page misses its target.
"""

import argparse
import gc
import statistics
import sys
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi.testclient import TestClient

from app.builds.finding_tables import StoredFinding, StoredLog
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.repositories import fetch_project
from app.builds.services import open_services
from app.builds.tables import BaseCommit, Execution
from app.cli.demo.github.credentials import as_app
from app.cli.demo.github.people import create_repository
from app.cli.demo.github.server import StandIn
from app.cli.demo.samples import REPOSITORY
from app.core.log_blocks import pack
from app.core.settings import Settings
from app.web.application import create_app
from app.worker.process import GC_THRESHOLD
from benchmarks.pages_history import Month, name_of_test
from classifiers.reports.identity import identify

# Up to 100,000 jobs, and beyond.
TARGET_MS, LARGE_TARGET_MS, LOG_TARGET_MS = 100, 200, 1000
LOG_MEGABYTES = 200
API_TOKEN = "benchmark"


def store_large_log(project: Project, execution_id: int) -> int:
    """Return its number of lines."""
    line = b"2026-01-02T03:04:05.1234567Z \x1b[32m[%d] Building CXX object\x1b[0m src/CMakeFiles/part_%x.cpp.o\n"
    megabyte = b"".join(line % (n, n * 2654435761) for n in range(12_000))
    log = pack(project.services.logs, "large", [megabyte] * (LOG_MEGABYTES * 10**6 // len(megabyte) + 1))
    with project.write() as session:
        session.add(StoredLog(execution_id=execution_id, key=log.key, blocks=[list(block) for block in log.blocks]))
    return log.lines


def pages_of(month: Month) -> dict[str, list[str]]:
    """A page with several addresses is asked for at each in turn."""
    root, pull = f"/repos/{REPOSITORY}", month.rows[Pull][-1]["number"]
    job = month.rows[StoredFinding][-1]["execution_id"]
    lines = store_large_log(month.project, job)
    ((flakiest, _),) = Counter(number for number, _ in month.failed_tests).most_common(1)
    recent = {
        "recent pull requests": [f"{root}/pulls/{row['number']}" for row in month.rows[Pull][::-1]],
        "recent commits": [f"{root}/commits/{row['sha']}" for row in month.rows[BaseCommit][::-1]],
    }
    single = {
        "home": "/",
        "overview": root,
        "branch": f"{root}/branches",
        "pull requests": f"{root}/pulls",
        "red pull request": f"{root}/pulls/{pull}",
        "rerun button": f"{root}/pulls/{pull}/rerun",
        "red commit": f"{root}/commits/{month.rows[BaseCommit][-1]['sha']}",
        "failures": f"{root}/failures",
        "failures, searched": f"{root}/failures?q=identifier+undefined",
        "commonest failure": f"{root}/failures/{month.findings[0].signature}",
        "rules": f"{root}/rules",
        "runners": f"{root}/runners",
        "tests": f"{root}/tests",
        "flakiest test": f"{root}/tests/{identify(name_of_test(flakiest))}",
        "activity": f"{root}/activity",
        "draft a rule": f"{root}/rules/draft",
        "try a log": "/try",
        "API": "/docs",
        "status": "/status",
        f"{LOG_MEGABYTES} MB log": f"{root}/jobs/{job}?line={lines - 1000}",
    }
    return {name: [path] for name, path in single.items()} | recent


def time_page(client: TestClient, paths: list[str], requests: int) -> tuple[float, float, float]:
    """The first request's milliseconds, then the others' median and 95th percentile."""
    times = []
    for path in islice(cycle(paths), requests + 1):
        start = time.perf_counter()
        client.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return times[0], statistics.median(times[1:]), statistics.quantiles(times[1:], n=20, method="inclusive")[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--jobs-per-run", type=int, default=20)
    parser.add_argument("--requests", type=int, default=40)
    parser.add_argument("--database-url", help="An empty PostgreSQL database. SQLite by default.")
    options, missed = parser.parse_args(), False
    target = TARGET_MS if options.jobs <= 100_000 else LARGE_TARGET_MS
    with TemporaryDirectory() as folder, StandIn() as github:
        create_repository(github.hub, REPOSITORY)
        given: dict[str, Any] = {"data_dir": folder, "database_url": options.database_url, "github_token": None}
        given |= as_app(github.hub, Path(folder)) | {"api_token": API_TOKEN}
        with open_services(Settings(_env_file=None, **given)) as services:
            month = Month(fetch_project(services, REPOSITORY), options.jobs, options.jobs_per_run)
            month.store()
            print(f"{len(month.rows[Execution]):,} jobs, of which {len(month.rows[StoredFinding]):,} failed")
            pages = pages_of(month)
            print(f"{'page':20} {'first':>7} {'median':>7} {'95th':>7}  (ms)")
            with TestClient(create_app(services)) as client:
                # An administrator's pages have every button.
                client.post("/signin", data={"token": API_TOKEN}).raise_for_status()
                # As `citriage serve` does.
                gc.freeze()
                gc.set_threshold(GC_THRESHOLD)
                for name, paths in pages.items():
                    first, median, slow = time_page(client, paths, options.requests)
                    is_late = slow > target or (name.endswith("log") and first > LOG_TARGET_MS)
                    print(f"{name:20} {first:7.0f} {median:7.0f} {slow:7.0f}{'  missed' * is_late}", flush=True)
                    missed |= is_late
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
