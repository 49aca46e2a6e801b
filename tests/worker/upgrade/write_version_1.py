"""Writes `version-1.zip`. It imports the modules of the release df06388, so run it from a checkout of that commit:

PYTHONPATH=. python PATH/TO/write_version_1.py version-1.zip
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from app.diagnoses.tables import StoredLog
from app.intake.tables import Delivery
from app.operations.backup import back_up
from app.server.schema import all_tables
from story import EXPIRED, REPLAYED, play

from app.builds.tables import Execution, Job
from gpu_probes.models import Replay, Side
from tests.probes.conftest import ScriptedRunner
from tests.world import InlineWorld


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
