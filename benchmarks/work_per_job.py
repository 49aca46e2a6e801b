"""What one job costs the service: SQL statements, calls to GitHub, and processor time.

    .venv/bin/python -m benchmarks.work_per_job [--statements]

Under `.ci/postgres` it runs on PostgreSQL. Tasks run in this thread, so DBOS's own statements are not counted, and
neither are BEGIN and COMMIT. A job's cost is that of its last webhook, with all that follows within 12 seconds.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from tests.conftest import POSTGRES_URL, empty_database
from tests.logs import COMPILE_ERROR, CUSPARSE, failing_test
from tests.world import InlineWorld

JOBS = [f"test ({number})" for number in range(1000)]
FAILING_EVERY = 10
SECONDS_BETWEEN_JOBS = 3
_CAUSES = [COMPILE_ERROR, CUSPARSE, *(failing_test(f"test_{name}") for name in ("add", "scale", "solve"))]


@dataclass
class Work:
    statements: list[str] = field(default_factory=list)
    calls: list[Any] = field(default_factory=list)
    seconds: float = 0

    @property
    def reads(self) -> int:
        return sum(call.method == "GET" for call in self.calls)

    @property
    def calls_before_log(self) -> int:
        return next(index for index, call in enumerate(self.calls) if call.path.endswith("/logs"))


@contextmanager
def counting(world: Any) -> Iterator[Work]:
    """The time is that of the tasks, without the stand-in's."""
    work, first_call, handle = Work(), len(world.github.exchanges), world._handle

    def note(_connection: Any, _cursor: Any, statement: str, *_: Any) -> None:
        work.statements += [] if statement.startswith("BEGIN") else [" ".join(statement.split())]

    def timed(task: Any) -> None:
        began = time.thread_time()
        try:
            handle(task)
        finally:
            work.seconds += time.thread_time() - began

    world._handle = timed
    sa.event.listen(world.database.engine, "before_cursor_execute", note)
    yield work
    sa.event.remove(world.database.engine, "before_cursor_execute", note)
    world._handle = handle
    work.calls = world.github.exchanges[first_call:]
    # The harness asks which task is due. In the service, DBOS knows.
    work.statements = [text for text in work.statements if not _is_the_harness(text)]


def _is_the_harness(statement: str) -> bool:
    return statement.startswith("SELECT open_tasks") and 'WHERE open_tasks."key"' not in statement.replace(
        "open_tasks.key =", 'open_tasks."key" ='
    )


def running_pull(world: Any, jobs: list[str]) -> Any:
    """In a repository of its own, whose base has passed. One more job stays queued."""
    repo = world.repository()
    repo.start_run(*jobs).succeed()
    run = repo.open_pull().start_run(*jobs, "slow")
    world.wait(minutes=1)
    return run


def single_jobs(world: Any) -> dict[str, Work]:
    jobs, costs = JOBS[:10], {}
    run = running_pull(world, jobs)
    endings: dict[str, Any] = {
        "A commit's first failed job": lambda: run.fail(jobs[0], COMPILE_ERROR),
        "A further failed job": lambda: run.fail(jobs[1], failing_test()),
        "A passing job after them": lambda: run.succeed(jobs[2]),
    }
    for name, end in endings.items():
        end()
        *earlier, last = world.take_webhooks()
        if earlier:
            world.deliver(*earlier)
        world.wait(minutes=1)
        with counting(world) as costs[name]:
            world.deliver(last)
            world.settle()
    return costs


def whole_commit(world: Any, count: int) -> Work:
    run = running_pull(world, JOBS[:count])
    with counting(world) as work:
        for number, job in enumerate(JOBS[:count]):
            failure = _CAUSES[number // FAILING_EVERY % len(_CAUSES)]
            run.succeed(job) if number % FAILING_EVERY else run.fail(job, failure)
            world.wait(seconds=SECONDS_BETWEEN_JOBS)
        run.succeed("slow")
        world.settle()
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--statements", action="store_true", help="list the single jobs' statements, and stop")
    options = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        empty_database("postgresql" if POSTGRES_URL else "sqlite") as url,
        InlineWorld(Path(folder), database_url=url) as world,
    ):
        for name, work in single_jobs(world).items():
            before = f", {work.calls_before_log} of them before its log" if "failed" in name else ""
            print(f"{name}: {len(work.statements)} statements, {len(work.calls)} calls{before}; {work.reads} reads")
            if options.statements:
                print(*work.statements, *(f"{call.method} {call.path}" for call in work.calls), sep="\n")
        if options.statements:
            return
        small, large = whole_commit(world, 100), whole_commit(world, 1000)
    for name, one, other in (
        ("Statements", len(small.statements), len(large.statements)),
        ("Calls", len(small.calls), len(large.calls)),
        ("Processor seconds", small.seconds, large.seconds),
    ):
        print(f"{name} for 100 jobs and for 1,000: {one:.5g} and {other:.5g}, {other / one:.1f} times as many")


if __name__ == "__main__":
    main()
