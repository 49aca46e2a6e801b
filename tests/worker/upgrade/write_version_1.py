"""Writes this folder's fixtures. It imports the modules of the release df06388, so run it from a checkout of that:

PYTHONPATH=. .ci/postgres .venv/bin/python PATH/TO/write_version_1.py FOLDER
"""

import os
import re
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import sqlalchemy as sa
from app.commands.verbs import VERBS
from app.diagnoses.tables import StoredLog
from app.intake.tables import Delivery
from app.operations.backup import back_up
from app.repositories.options import Options
from app.server.schema import all_tables
from app.work.tables import OpenTask
from story import EXPIRED, REPLAYED, play, play_unfinished
from surface import public_surface

from app.builds.tables import Execution, Job
from app.cli.main import cli
from gpu_probes.models import Replay, Side
from tests.conftest import empty_database
from tests.probes.conftest import ScriptedRunner
from tests.world import SECRET, InlineWorld, ProcessWorld, wait_for


def finish(world, story):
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
        gone = sa.delete(StoredLog).where(StoredLog.execution_id.in_(expired)).returning(StoredLog.key)
        for key in session.scalars(gone).all():
            world.services.logs.delete(key)
        session.execute(sa.delete(Delivery))


def serve_until_killed(world, busy):
    """A real `citriage serve` is killed with tasks in every state."""
    world.environment = os.environ | {f"CITRIAGE_{name.upper()}": str(value) for name, value in world.given.items()}
    world.processes, world.kill = [], lambda process: (process.kill(), process.wait())
    server = ProcessWorld.spawn(world, "serve", "--port", "0", ready="Serving on")
    url = re.search(r"Serving on (http://[\d.:]+)", server.output.read_text())[1]

    def deliver(part):
        for webhook in part.webhooks:
            httpx.post(f"{url}/webhooks/github", **webhook.request(SECRET), trust_env=False).raise_for_status()

    def tasks(pattern):
        return [task for task in world.rows(OpenTask) if re.fullmatch(pattern, task.key)]

    world.github.misbehave("POST", "/comments$", times=999)
    deliver(busy.failing)
    deliver(busy.given_up)
    wait_for(lambda: sum(task.failures > 0 for task in tasks("publish_comment/.*")) == 2)
    given_up = f"publish_comment/{busy.given_up.pull.repo.state.id}/{busy.given_up.pull.number}"
    with world.database.write() as session:
        # The real nine tries take over an hour.
        session.execute(sa.update(OpenTask).filter_by(key=given_up).values(failures=8))
    wait_for(lambda: tasks(given_up)[0].failures == 9)

    outage = world.github.misbehave("GET", "/logs$", times=999)
    deliver(busy.delayed)
    wait_for(lambda: any(t.due_at > datetime.now(UTC) + timedelta(minutes=1) for t in tasks("diagnose/.*")), 60)
    outage.times = 0

    world.github.misbehave("GET", "/logs$", status=None, hold=True, times=999)
    deliver(busy.under_way)
    wait_for(lambda: len(tasks("diagnose/.*")) == 11 and sum(bool(t.running_ticket) for t in tasks("diagnose/.*")) == 8)
    world.kill(server)
    for fault in world.github.faults:
        fault.times = 0
        fault.release.set()
    world.take_webhooks()


def fill(world):
    story, webhooks = play(world), world.take_webhooks()
    busy = play_unfinished(world)
    serve_until_killed(world, busy)
    # The server's tasks are due by the real clock, which is ahead of the story's, so they stay as they are.
    world.deliver(*webhooks)
    finish(world, story)
    world.deliver(*busy.unread.webhooks)
    for task in world.rows(OpenTask):
        print(task.key, bool(task.waiting_ticket), bool(task.running_ticket), task.failures, task.due_at)


def zip_data_folder(world, path, dump=None):
    world.database.engine.dispose()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for file in sorted(world.settings.data_dir.rglob("*")):
            archive.write(file, file.relative_to(world.settings.data_dir))
        if dump:
            archive.writestr("dump.sql", dump)


def write_all(out, scratch):
    settings = {"app": False, "allowed_owners": "example"}
    with InlineWorld(scratch / "backup", **settings) as world:
        finish(world, play(world))
        back_up(world.services, out / "version-1.zip", all_tables())
        names = sorted(public_surface(world, cli, Options, VERBS))
        (out / "version-1-surface.txt").write_text("".join(f"{name}\n" for name in names))
    with InlineWorld(scratch / "sqlite", **settings) as world:
        fill(world)
        back_up(world.services, out / "version-1-busy-backup.zip", all_tables())
        zip_data_folder(world, out / "version-1-busy-sqlite.zip")
    with (
        empty_database("postgresql") as url,
        InlineWorld(scratch / "postgresql", database_url=url, **settings) as world,
    ):
        fill(world)
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--no-privileges", url], text=True)
        # Without the commands that only psql knows.
        dump = re.sub(r"(?m)^\\(un)?restrict .*", "", dump)
        zip_data_folder(world, out / "version-1-busy-postgresql.zip", dump)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        write_all(Path(sys.argv[1]), Path(folder))
