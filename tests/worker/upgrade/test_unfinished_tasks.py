"""`citriage serve` starts on what the release df06388 left when it was killed with tasks in every state."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from app.builds.finding_tables import StoredLog
from app.core.log_store import open_store
from tests.conftest import empty_database
from tests.worker.upgrade.fixtures import SETTINGS, restore_backup, unpack_installation
from tests.worker.upgrade.story import play, play_unfinished
from tests.world import ADMIN, ControlledClock, ProcessWorld, wait_for

FACTS = ("repositories", "pulls", "commits", "runs", "executions", "logs", "marks", "probes", "runners", "tests")


class Upgraded(ProcessWorld):
    def start(self):
        """The stand-in must be in the old state first. It delivers nothing, so only stored tasks can do the work."""
        self.clock = self.hub.clock = ControlledClock()
        self.story = play(self)
        self.busy = play_unfinished(self)
        # Past the ids of the comments that the old release posted.
        for _ in range(100):
            self.hub.next_id()
        super().start()


def count_rows(data_dir, database_url):
    connection = psycopg.connect(database_url) if database_url else sqlite3.connect(data_dir / "citriage.sqlite")
    with closing(connection):
        return {table: connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in FACTS}


@pytest.mark.parametrize("source", ["sqlite", "postgresql", "backup"])
def test_nothing_is_lost_and_every_task_runs(source, tmp_path):
    data_dir = tmp_path / "old"
    with empty_database("sqlite" if source == "backup" else source) as url:
        if source == "backup":
            restore_backup("version-1-busy-backup.zip", data_dir, url)
        else:
            unpack_installation(data_dir, url)
        before = count_rows(data_dir, url)
        for_ever = {f"keep_{what}_days": 36_500 for what in ("logs", "deliveries", "history")}
        with Upgraded(tmp_path, data_dir=data_dir, database_url=url, **SETTINGS, **for_ever) as world:
            check_tasks(world)
            store = open_store(world.settings)
            assert {store.get_range(log.key, 0, 2) for log in world.rows(StoredLog)} == {b"\x1f\x8b"}
            assert verdicts(world, world.story.marked.pull) == {"docs": "flaky"}
        after = count_rows(data_dir, url)
    assert [table for table in FACTS if not 0 < before[table] <= after[table]] == []


def verdicts(world, pull):
    reply = world.client.get(f"/api/v1/repos/{pull.repo.state.full_name}/pulls/{pull.number}", headers=ADMIN)
    return {job["name"]: job["verdict"] for job in reply.json().get("jobs", [])}


def check_tasks(world):
    def is_done(part):
        is_said = any("graph.cpp" in comment.body for comment in world.own_comments(part.pull))
        return is_said and verdicts(world, part.pull) == dict.fromkeys(part.jobs, "legit")

    def failed():
        return world.client.get("/api/v1/tasks/failed", headers=ADMIN).json()

    busy = world.busy
    for part in (busy.failing, busy.delayed, busy.under_way, busy.unread):
        wait_for(lambda part=part: is_done(part), 60)
    # A task that was given up on may still be waiting for the operator.
    assert world.client.post("/api/v1/tasks/retry", headers=ADMIN).status_code == 202
    wait_for(lambda: is_done(busy.given_up) and not failed())
    assert [len(world.own_comments(part.pull)) for part in vars(busy).values()] == [1] * 5
