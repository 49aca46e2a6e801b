"""Data that the release with version-1 signatures wrote, opened by this one."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from app.builds.finding_tables import StoredDiagnosis, StoredFinding
from app.core.log_store import FolderStore
from app.core.tasks import UPGRADE_WAIT_SECONDS, Task, Work
from app.flaky_tests.tables import Quarantine
from app.worker import upgrade_findings
from app.worker.handlers import handle
from app.worker.upgrade_findings import reread
from tests.logs import COMPILE_ERROR, LOST_RUNNER, failing_test
from tests.worker.upgrade.fixtures import SETTINGS, restore_backup, unpack_installation
from tests.worker.upgrade.story import BROKEN, FLAKE, MARKED, play, play_unfinished


@pytest.fixture
def open_old(make_world, tmp_path):
    """The restored service, which has not started yet, and the story so far."""

    def open_old(database_url=None, in_place=False):
        if in_place:
            unpack_installation(tmp_path / "old", database_url)
        else:
            restore_backup("version-1.zip", tmp_path / "old", database_url)
        world = make_world(data_dir=tmp_path / "old", database_url=database_url, **SETTINGS)
        story = play(world)
        play_unfinished(world)
        world.take_webhooks()
        world.clock.time += timedelta(hours=1)
        # Past the ids of the comments that the old release posted.
        for _ in range(100):
            world.hub.next_id()
        return world, story

    return open_old


def run_upgrade(world):
    upgrade_findings.start_upgrade(world.services)
    world.settle(2 * UPGRADE_WAIT_SECONDS)


def propose(story, job, output, workflow="Checks"):
    pull = story.repo.open_pull()
    pull.start_run(job, workflow=workflow).fail(job, output)
    return pull


@pytest.mark.parametrize("in_place", [False, True], ids=["backup", "in place"])
def test_old_findings_keep_their_verdicts_and_meet_new_failures(open_old, database_url, in_place, monkeypatch):
    monkeypatch.setattr(upgrade_findings, "BATCH", 4)
    world, story = open_old(database_url, in_place)
    (held,) = world.rows(Quarantine)
    run_upgrade(world)
    assert [each for each in world.github.exchanges if story.repo.state.full_name in each.path] == []

    names = ("upstream", "flaky", "replayed", "marked", "probed", "lost", "expired")
    assert {name: world.verdict(getattr(story, name).pull) for name in names} == {
        "upstream": "upstream confirmed",
        "flaky": "flaky tentative",
        "replayed": "upstream confirmed",
        "marked": "flaky confirmed",
        "probed": "legit confirmed",
        "lost": "infra tentative",
        # It was upstream, but neither its log nor the base's is kept.
        "expired": "legit tentative",
    }
    assert world.jobs(story.slow.pull)["slow"]["findings"][0]["rule"] == "actions/timeout"
    assert "test_flaky" in world.evidence(story.flaky.pull)
    (still_held,), (flake,) = world.rows(Quarantine), world.jobs(story.flaky.pull)["unit"]["findings"]
    assert (still_held.expires_at, still_held.signatures) == (held.expires_at, [flake["signature"]])

    new = [
        propose(story, "test", BROKEN),
        propose(story, "unit", FLAKE, workflow="CI"),
        propose(story, "test", failing_test(message="assert 30 == 12")),
        propose(story, "build", COMPILE_ERROR),
    ]
    assert [world.verdict(pull).split()[0] for pull in new] == ["upstream", "flaky", "legit", "legit"]


def test_reruns_that_straddle_the_upgrade(open_old):
    """No log has been read again when they end."""
    world, story = open_old()
    story.flaky.run.rerun("unit").fail("unit", FLAKE)
    story.marked.run.rerun("docs").fail("docs", MARKED)
    story.upstream.run.rerun("test").fail("test", BROKEN)
    story.lost.run.rerun("lost").end("lost", "failure", annotations=[LOST_RUNNER], runner="gpu-02")
    story.expired.run.rerun("build").fail("build", COMPILE_ERROR)
    assert [world.verdict(each.pull) for each in (story.flaky, story.marked, story.upstream)] == [
        "legit confirmed",
        "flaky confirmed",
        "upstream confirmed",
    ]
    assert [world.verdict(each.pull) for each in (story.lost, story.expired)] == [
        "unknown tentative",
        "legit confirmed",
    ]


def test_the_newest_logs_are_read_first_and_each_once(open_old, monkeypatch):
    world, story = open_old()
    read = []
    monkeypatch.setattr(upgrade_findings, "reread", lambda *given: read.append(given[1]) or reread(*given))
    run_upgrade(world)
    run_upgrade(world)
    handle(world.services, Task(Work.UPGRADE_FINDINGS, story.repo.state.id))
    assert len(read) == len({execution.id for execution in read}) == 9
    assert read == sorted(read, key=lambda execution: execution.completed_at, reverse=True)


def test_a_store_that_is_down_is_waited_for_and_a_lost_or_broken_log_is_passed_over(open_old, monkeypatch):
    world, _ = open_old()
    world.tasks_must_succeed = False
    newest = max(row.execution_id for row in world.rows(StoredFinding))
    (folder,) = (world.settings.data_dir / "logs").iterdir()
    (folder / f"{newest}.log.gz").write_bytes(b"not gzip")
    (folder / f"{newest - 2}.log.gz").unlink()
    with monkeypatch.context() as outage:
        outage.setattr(FolderStore, "get_range", Mock(side_effect=ConnectionError))
        run_upgrade(world)
    assert not any(row.signature_version for row in world.rows(StoredDiagnosis))
    world.wait(minutes=10)
    left = {row.execution_id for row in world.rows(StoredFinding) if row.symptom is None}
    # The other three have expired.
    assert len(left) == 5 and {newest, newest - 2} < left
