"""What happened before the upgrade. `write_version_1.py` played it against the release df06388."""

from datetime import UTC, datetime
from types import SimpleNamespace

from tests.logs import COMPILE_ERROR, CUSPARSE, LOST_RUNNER, failing_test

CONFIG = """
[tests]
quarantine = true
[probes.replay]
command = "pytest {test}"
jobs = ["cuda"]
"""
BROKEN, FLAKE, REPLAYED, MARKED = map(failing_test, ("test_bandwidth", "test_race", "test_kernel", "test_marked"))
TYPE_ERROR = "packages/{}/src/index.ts(3,7): error TS2304: Cannot find name 'config'."
TIMED_OUT = "The job running on runner gpu-01 has exceeded the maximum execution time of 60 minutes."
# These jobs' logs are no longer kept.
EXPIRED = ("build", "lost")


def play(world):
    """On the stand-in alone, so that a later release's test can bring it to the same state."""
    world.clock.time = world.hub._last_time = datetime(2026, 1, 5, tzinfo=UTC)
    repo = world.repository("example/solver", config=CONFIG)
    for number in range(4):
        repo.push()
        run = repo.start_run("unit")
        (run.fail("unit", FLAKE).rerun("unit") if number == 1 else run).succeed()
    run = repo.start_run("test", "build", "types", workflow="Checks")
    run.fail("test", BROKEN).fail("build", COMPILE_ERROR).fail("types", TYPE_ERROR.format("api"))

    def propose(job, workflow="CI", **options):
        pull = repo.open_pull(**options)
        return SimpleNamespace(pull=pull, run=pull.start_run(job, workflow=workflow))

    story = SimpleNamespace(repo=repo, replayed=propose("cuda", author="maintainer"))
    story.replayed.run.fail("cuda", REPLAYED)
    for name, job, workflow, output in [
        ("upstream", "test", "Checks", BROKEN),
        ("expired", "build", "Checks", COMPILE_ERROR),
        ("flaky", "unit", "CI", FLAKE),
        ("marked", "docs", "CI", MARKED),
        ("probed", "sparse", "CI", CUSPARSE),
    ]:
        setattr(story, name, propose(job, workflow))
        getattr(story, name).run.fail(job, output)
    story.lost, story.slow = propose("lost"), propose("slow")
    story.lost.run.end("lost", "failure", annotations=[LOST_RUNNER], runner="gpu-01")
    story.slow.run.cancel("slow", TIMED_OUT)
    # The stand-in gives each event a second of its own.
    world.clock.time = world.hub.tick()
    return story


def play_unfinished(world):
    """After `play`: pull requests whose work the old release had not finished, each with its webhooks kept back."""
    repo, story = world.repository("example/busy"), {}
    for name in ("failing", "given_up", "delayed", "under_way", "unread"):
        # The release ran eight downloads at once, so two of ten jobs were still queued.
        jobs = [f"{name}-{letter}" for letter in "abcdefghij"[: 10 if name == "under_way" else 1]]
        pull = repo.open_pull()
        run = pull.start_run(*jobs)
        for job in jobs:
            run.fail(job, COMPILE_ERROR)
        story[name] = SimpleNamespace(pull=pull, jobs=jobs, webhooks=world.take_webhooks())
    return SimpleNamespace(**story)
