"""The service under load: deliveries at a fixed rate over 10 pull requests, 5% of them failures.

    FSYNC=on .ci/postgres .venv/bin/python -m benchmarks.load --logs FOLDER

Without .ci/postgres it runs on SQLite. The stand-in and the sender run on the same machine. Linux only.
"""

import argparse
import http.client
import itertools
import multiprocessing
import os
import random
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.load_history import store_history
from tests.conftest import POSTGRES_URL, empty_database
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE, failing_test
from tests.world import SECRET, ProcessWorld

PULLS = 10
FAILING_SHARE = 0.05
# A job is queued, starts and ends.
DELIVERIES_A_JOB = 3
JOBS_A_RUN = 50
SENDERS = 32
PATIENCE_SECONDS = 600


def send_all(port: int, requests: Any, results: Any) -> None:
    """In a process of its own, so that the stand-in's work does not count as the service's delay."""
    local = threading.local()

    def send(request: dict[str, Any], due: float) -> None:
        if time.monotonic() - getattr(local, "used_at", 0) > 3:
            local.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        local.connection.request("POST", "/webhooks/github", request["content"], request["headers"])
        with local.connection.getresponse() as response:
            response.read()
        local.used_at = time.monotonic()
        results.put((response.status, local.used_at - due))

    results.put("ready")
    with ThreadPoolExecutor(SENDERS) as pool:
        for request in iter(requests.get, None):
            pool.submit(send, request, time.monotonic())


def play(pulls: list[Any], logs: list[bytes], failed_at: dict[int, float]) -> Iterator[None]:
    """Each step makes one job event. Runs keep a job queued, as a large commit's do for hours."""
    runs, failures, chance = {}, itertools.cycle(logs), random.Random(1)
    for number in itertools.count():
        pull, index = pulls[number % PULLS], number // PULLS
        if index % JOBS_A_RUN == 0:
            runs[pull.number] = pull.start_run("slow", workflow=f"Workflow{index // JOBS_A_RUN}")
        run, name = runs[pull.number], f"job{index}"
        yield run.queue(name)
        yield run.start(name)
        if chance.random() < FAILING_SHARE * DELIVERIES_A_JOB:
            failed_at.setdefault(pull.number, time.monotonic())
            yield run.end(name, "failure", [("Build", "failure")], next(failures))
        else:
            yield run.succeed(name)


def measure(world: Any, pulls: list[Any], logs: list[bytes], rate: int, seconds: int) -> str:
    context = multiprocessing.get_context("spawn")
    requests, results = context.Queue(), context.Queue()
    sender = context.Process(target=send_all, args=(world.client.base_url.port, requests, results))
    sender.start()
    results.get()
    failed_at: dict[int, float] = {}
    delays: dict[int, float] = {}

    def note_comments() -> None:
        for pull in pulls:
            if pull.number not in delays and world.own_comments(pull):
                delays[pull.number] = time.monotonic() - failed_at[pull.number]

    story, began = play(pulls, logs, failed_at), time.monotonic()
    groups = {"service": [process.pid for process in world.processes], "sender": [sender.pid or 0]}
    spent_before = {name: sum(map(processor_seconds, pids)) for name, pids in groups.items()}
    own_before = time.process_time()
    for sent in range(rate * seconds):
        time.sleep(max(0, began + sent / rate - time.monotonic()))
        while not world.hub.outbox:
            next(story)
        requests.put(world.hub.outbox.popleft().request(SECRET))
        note_comments()
    ended = time.monotonic()
    spent = {name: sum(map(processor_seconds, pids)) - spent_before[name] for name, pids in groups.items()}
    generator = spent["sender"] + time.process_time() - own_before
    requests.put(None)
    replies = [results.get(timeout=90) for _ in range(rate * seconds)]
    while world.is_busy() and time.monotonic() < ended + PATIENCE_SECONDS:
        note_comments()
        time.sleep(0.1)
    sender.join()
    return (
        f"sent {len(replies) / (ended - began):.0f}/s, {sum(status != 202 for status, _ in replies)} refused;"
        f" reply p50 {percentile([t for _, t in replies], 50) * 1000:.0f} ms,"
        f" p99 {percentile([t for _, t in replies], 99) * 1000:.0f} ms;"
        f" backlog gone after {time.monotonic() - ended:.1f} s;"
        f" first failure to comment p95 {percentile(list(delays.values()), 95):.1f} s ({len(delays)} PRs);"
        f" largest process {max(peak_megabytes(process.pid) for process in world.processes)} MB;"
        f" cores used by the service {spent['service'] / (ended - began):.2f},"
        f" by the stand-in and the sender {generator / (ended - began):.2f}"
    )


def percentile(values: list[float], rank: int) -> float:
    return sorted(values)[-(-len(values) * rank // 100) - 1] if values else float("nan")


def peak_megabytes(pid: int) -> int:
    """Of the process or any that it started."""
    own = int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024
    return max([own, *map(peak_megabytes, _children(pid))])


def processor_seconds(pid: int) -> float:
    """Of the process and all that it started."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") + sum(map(processor_seconds, _children(pid)))


def _children(pid: int) -> list[int]:
    children: list[int] = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            children += map(int, (thread / "children").read_text().split())
    return children


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rate", type=int, default=100, help="deliveries a second")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--history", type=int, default=10_000, help="jobs stored beforehand")
    parser.add_argument("--workers", type=int, default=1, help="the server is the first")
    parser.add_argument("--logs", type=Path, help="a folder of failed jobs' logs (default: the demo's short ones)")
    options = parser.parse_args()
    os.environ["no_proxy"] = "*"
    paths = sorted(path for path in options.logs.rglob("*") if path.is_file()) if options.logs else []
    logs = [p.read_bytes() for p in paths] or [
        text.encode() for text in (COMPILE_ERROR, CONDA, CUSPARSE, failing_test())
    ]
    kind = "postgresql" if POSTGRES_URL else "sqlite"
    defaults = {"worker_timeout_seconds": None, "scan_processes": None}
    with (
        TemporaryDirectory() as folder,
        empty_database(kind) as url,
        ProcessWorld(Path(folder), database_url=url, **defaults) as world,
    ):
        for _ in range(options.workers - 1):
            world.spawn("worker", ready="Working")
        repo = world.repository()
        repo.start_run(*(f"job{index}" for index in range(JOBS_A_RUN)), workflow="Workflow0").succeed()
        world.settle()
        store_history(world.database, repo.state.id, options.history)
        pulls = [repo.open_pull(f"author-{number}") for number in range(PULLS)]
        world.settle()
        figures = measure(world, pulls, logs, options.rate, options.seconds)
    print(f"{kind}, {options.workers} worker(s), {options.history} jobs of history: {figures}")


if __name__ == "__main__":
    main()
