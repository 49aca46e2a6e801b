"""What happened before the upgrade. `version-1.zip` is the backup that the release df06388 made of it.

To write it again, run this file from a checkout of that commit: `PYTHONPATH=. python PATH/TO/story.py version-1.zip`.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import sqlalchemy as sa

from app.builds.tables import Execution, Job
from app.diagnoses.tables import StoredLog
from app.intake.tables import Delivery
from app.operations.backup import back_up
from app.server.schema import all_tables
from gpu_probes.models import Replay, Side
from tests.logs import COMPILE_ERROR, CUSPARSE, LOST_RUNNER, failing_test
from tests.probes.conftest import ScriptedRunner
from tests.world import InlineWorld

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


def write_backup(world, path):
    story = play(world)
    runner = ScriptedRunner(world, story.repo, name="probes").register()
    while lease := runner.lease():
        is_replay = lease["request"]["probe"] == "replay"
        runner.deliver(lease, replay=Replay(Side(5, 5, REPLAYED), Side(5, 5, REPLAYED)) if is_replay else None)
    story.marked.pull.comment("maintainer", "/ci mark docs flaky a known race")
    world.wait(minutes=30)
    for name, each in vars(story).items():
        print(name, world.verdict(each.pull) if name != "repo" else world.get(each, "quarantine"))
    with world.database.write() as session:
        expired = sa.select(Execution.id).join(Job).where(Job.name.in_(EXPIRED))
        session.execute(sa.delete(StoredLog).where(StoredLog.execution_id.in_(expired)))
        session.execute(sa.delete(Delivery))
    back_up(world.services, path, all_tables())


if __name__ == "__main__":
    with TemporaryDirectory() as folder, InlineWorld(Path(folder), app=False, allowed_owners="example") as old:
        write_backup(old, Path(sys.argv[1]))
