"""The fault drill: one story is played undisturbed, and then amid faults, and must end the same way.

    .ci/postgres .venv/bin/python -m benchmarks.drill --deliveries 1000 --seed 1

Without .ci/postgres it runs on SQLite, where there is no database to restart.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from app.cli.demo.github.hub import Delivery as Webhook
from app.worker.tables import Delivery
from tests.conftest import POSTGRES_URL, empty_database
from tests.logs import COMPILE_ERROR, CONDA, failing_test
from tests.world import SECRET, InlineWorld, ProcessWorld

CONFIG = "[reruns]\nautomatic = true\nper_day = 1000"
JOBS = ("build", "docs", "test")
REPEATED_SHARE = 0.25
PATIENCE_SECONDS = 300
# By name: how the stand-in misbehaves, and at which requests.
MISBEHAVIOUR: dict[str, tuple[dict[str, Any], list[tuple[str, str]]]] = {
    "5xx": ({"status": 502}, [("GET", "/repos/"), ("POST", "/comments$"), ("PATCH", "/"), ("POST", "/rerun")]),
    "5xx after the effect": (
        {"takes_effect": True},
        [("POST", "/comments$"), ("POST", "/rerun"), ("POST", "/check-runs")],
    ),
    "dropped connection": ({"status": 0, "takes_effect": True}, [("GET", "/repos/"), ("POST", "/repos/")]),
    "rate limit": ({"status": 429, "headers": {"Retry-After": "2"}}, [("GET", "/repos/"), ("POST", "/repos/")]),
    "hang": ({"status": None, "hold": True}, [("GET", "/blobs/"), ("POST", "/comments$"), ("POST", "/rerun")]),
    "cut-off log": ({"status": None, "cut": True}, [("GET", "/blobs/")]),
}


class Story:
    """Pull requests with real, upstream and flaky failures. A flaky job passes when it is rerun."""

    def __init__(self, world: Any, seed: int, deliveries: int) -> None:
        self.world, chance = world, random.Random(seed)
        self.runs: list[Any] = []
        self.pulls: list[Any] = []
        repo = world.repository(config=CONFIG)
        repo.start_run(*JOBS).fail("test", failing_test()).succeed()
        while len(world.hub.outbox) * (1 + REPEATED_SHARE) < deliveries:
            self.pulls.append(pull := repo.open_pull(f"author-{len(self.pulls)}", fork=chance.random() < 0.5))
            self.runs.append(run := pull.start_run(*JOBS))
            outputs = (COMPILE_ERROR, CONDA.replace("scipy", f"package{pull.number}"), failing_test())
            for job, output in zip(JOBS, outputs, strict=True):
                run.fail(job, output) if chance.random() < 0.6 else run.succeed(job)

    def finish_reruns(self) -> None:
        for run in self.runs:
            with self.world.hub.lock:
                run.succeed()

    def ending(self) -> dict[int, Any]:
        """For each PR: its attempts, its verdicts, and the answer and counts of each of our comments."""
        ending = {}
        for pull, run in zip(self.pulls, self.runs, strict=True):
            jobs = self.world.get(pull.repo, f"pulls/{pull.number}")["jobs"]
            comments = [re.findall(r"### [^·]*|Jobs: .*", comment.body) for comment in self.world.own_comments(pull)]
            ending[pull.number] = (run.run.attempt, [(j["name"], j["verdict"], j["standing"]) for j in jobs], comments)
        return ending


def undisturbed(folder: Path, seed: int, deliveries: int) -> dict[int, Any]:
    with InlineWorld(folder) as world:
        story = Story(world, seed, deliveries)
        world.wait(minutes=5)
        # The downloads fail alike, which is an outage. The first reruns that pass release the others.
        for _ in range(2):
            story.finish_reruns()
            world.wait(minutes=5)
        return story.ending()


class Drill:
    def __init__(self, world: Any, seed: int, hang_seconds: float) -> None:
        self.world, self.chance, self.hang_seconds = world, random.Random(seed), hang_seconds
        self.worker = world.spawn("worker", ready="Working")
        self.accepted: set[str] = set()
        self.blows: Counter[str] = Counter()
        self.faults: list[tuple[str, Any]] = []

    def play(self, story: Story, rounds: int) -> int:
        webhooks = self.world.take_webhooks()
        webhooks += self.chance.choices(webhooks, k=round(len(webhooks) * REPEATED_SHARE))
        self.chance.shuffle(webhooks)
        blows = [self.kill_worker, self.kill_server, *([self.restart_database] if POSTGRES_URL else [])] * rounds
        self.chance.shuffle(blows)
        for index, blow in enumerate(blows):
            self.misbehave()
            # The blow falls while the deliveries are still coming in.
            striker = threading.Timer(self.chance.uniform(0.2, 1.5), blow)
            striker.start()
            for webhook in webhooks[index :: len(blows)]:
                self.send(webhook)
            striker.join()
            story.finish_reruns()
        return len(webhooks)

    def send(self, webhook: Webhook) -> None:
        """One that is not accepted is redelivered, as its sender could do."""
        for _ in range(PATIENCE_SECONDS * 5):
            try:
                if self.world.client.post("/webhooks/github", **webhook.request(SECRET)).status_code == 202:
                    self.accepted.add(webhook.guid)
                    return
            except httpx.HTTPError:
                pass
            time.sleep(0.2)
        raise TimeoutError("the service never came back")

    def misbehave(self) -> None:
        for name, (how, places) in MISBEHAVIOUR.items():
            fault = self.world.github.misbehave(*self.chance.choice(places), **how)
            self.faults.append((name, fault))
            if fault.hold:
                threading.Thread(target=self._release, args=(fault,), daemon=True).start()

    def kill_worker(self) -> None:
        self.blows["kill -9 of a worker"] += 1
        self.world.kill(self.worker)
        self.worker = self.world.spawn("worker", ready="Working")

    def kill_server(self) -> None:
        self.blows["kill -9 of the server"] += 1
        self.world.kill()
        self.world.start()

    def restart_database(self) -> None:
        self.blows["database restart"] += 1
        subprocess.run(["bash", "-c", os.environ["TEST_POSTGRES_RESTART"]], check=True, stdout=subprocess.DEVNULL)

    def await_ending(self, story: Story, expected: dict[int, Any]) -> dict[int, Any]:
        deadline, ending = time.monotonic() + PATIENCE_SECONDS, dict[int, Any]()
        while ending != expected and time.monotonic() < deadline:
            story.finish_reruns()
            self.world.settle(5)
            ending = story.ending()
            time.sleep(0.5)
        return ending

    def _release(self, fault: Any) -> None:
        fault.reached.wait()
        time.sleep(self.hang_seconds)
        fault.release.set()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--deliveries", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=4, help="how often each kind of blow falls")
    parser.add_argument("--hang-seconds", type=float, default=35, help="the service gives up on a request after 30")
    options = parser.parse_args()
    os.environ["no_proxy"] = "*"
    with TemporaryDirectory() as folder, empty_database("postgresql" if POSTGRES_URL else "sqlite") as url:
        expected = undisturbed(Path(folder, "calm"), options.seed, options.deliveries)
        with ProcessWorld(Path(folder, "rough"), database_url=url) as world:
            drill = Drill(world, options.seed, options.hang_seconds)
            story = Story(world, options.seed, options.deliveries)
            sent = drill.play(story, options.rounds)
            ending = drill.await_ending(story, expected)
            read = {delivery.guid for delivery in world.rows(Delivery) if delivery.read_at and not delivery.note}
            faults = {
                "accepted deliveries lost": len(drill.accepted - read),
                "second comments": len(world.requests("DELETE", "/comments/"))
                + sum(len(e[2]) > 1 for e in ending.values()),
                "second reruns": sum(attempts > 2 for attempts, _, _ in ending.values()),
                "pull requests that ended differently": sum(ending[number] != expected[number] for number in expected),
            }
    met = drill.blows + Counter(name for name, fault in drill.faults if fault.reached.is_set())
    reruns = sum(attempts > 1 for attempts, _, _ in expected.values())
    print(f"Drill: {sent} deliveries, {len(expected)} pull requests, {reruns} reruns, amid {dict(met)}")
    print("\n".join(f"  {name}: {number}" for name, number in faults.items()))
    for number in (number for number in expected if ending[number] != expected[number]):
        print(f"  #{number}: expected {expected[number]}, got {ending[number]}")
    return int(any(faults.values()))


if __name__ == "__main__":
    sys.exit(main())
