import sqlalchemy as sa

from app.builds.finding_tables import StoredFinding, StoredLog
from app.builds.pull_tables import Pull
from app.builds.tables import Commit, Execution, Run
from app.core import database
from app.core.all_tables import all_tables
from app.worker.retention import apply_retention
from app.worker.tables import Checkpoint, Delivery
from tests.logs import COMPILE_ERROR, CUSPARSE, failing_test

# These do not grow with the number of commits.
KEPT_FOR_GOOD = {"repositories", "workflows", "tests", "test_rosters", "tallies", "open_tasks"}


def failing_pull(repo, output=COMPILE_ERROR):
    pull = repo.open_pull()
    pull.start_run("build").fail("build", output)
    return pull


def retain_after(world, days):
    world.clock.sleep(days * 86400)
    apply_retention(world.services)


def test_retention_takes_deliveries_then_logs_then_history_but_leaves_open_pull_requests(make_world, database_url):
    world = make_world(database_url=database_url)
    repo = world.repository()
    still_open = failing_pull(repo)
    failing_pull(repo).close()
    world.settle()

    def left_after(days):
        retain_after(world, days)
        files = list(world.settings.data_dir.glob("logs/*/*"))
        assert len(files) == len(world.rows(StoredLog))
        return bool(world.rows(Delivery)), len(files), [len(world.rows(t)) for t in (Run, Execution, StoredFinding)]

    assert left_after(6) == (True, 2, [2, 2, 2])
    assert left_after(2) == (False, 2, [2, 2, 2])
    assert left_after(23) == (False, 0, [2, 2, 2])
    assert left_after(370) == (False, 0, [1, 1, 1])
    assert world.verdict(still_open) == "legit tentative"


def test_nothing_of_a_finished_history_is_left(make_world, database_url):
    world = make_world(database_url=database_url)
    repo = world.repository()
    repo.start_run("unit").fail("unit", failing_test()).rerun("unit").succeed()
    pull = failing_pull(repo, CUSPARSE)
    repo.set_status(pull.sha, "other-ci", "failure", None)
    world.settle()
    pull.comment("maintainer", "/ci mark build flaky a known race")
    world.settle()
    pull.push()
    pull.close()
    world.wait(hours=1)

    def filled():
        with world.database.read() as session:
            return {
                name for name, table in all_tables().tables.items() if session.scalar(sa.select(1).select_from(table))
            }

    retain_after(world, 399)
    assert {"commits", "pulls", "pull_commits", "comments", "jobs", "test_records"} <= filled()
    retain_after(world, 2)
    assert filled() - KEPT_FOR_GOOD == set()


def test_a_forgotten_pull_request_that_is_reopened_keeps_its_one_comment(world, repo):
    pull = failing_pull(repo)
    world.settle()
    pull.close()
    world.settle()
    retain_after(world, 401)
    assert world.rows(Pull) == []
    pull.state.state = "open"
    pull.push()
    pull.start_run("build").fail("build", CUSPARSE)
    assert "cusparse" in world.comment(pull)


def test_a_commit_that_has_news_during_the_sweep_keeps_its_history(world, repo, monkeypatch):
    failing_pull(repo).close()
    world.settle()
    retain_after(world, 31)
    write = world.database.write

    def write_after_news(repository_id=None):
        with write() as session:
            session.execute(sa.update(Commit).values(changed_at=world.clock.now()))
        return write(repository_id)

    monkeypatch.setattr(world.database, "write", write_after_news)
    retain_after(world, 370)
    assert [len(world.rows(table)) for table in (Run, Pull)] == [1, 1]


def test_statistics_follow_a_table_that_doubles_or_halves(make_world, database_url, monkeypatch):
    monkeypatch.setattr(database, "MIN_ROWS_TO_ANALYZE", 10)
    world = make_world(database_url=database_url)

    def analyzed_at(rows):
        with world.database.write() as session:
            session.execute(sa.delete(Checkpoint))
            session.add_all(Checkpoint(name=str(number), at=world.clock.now()) for number in range(rows))
        apply_retention(world.services)
        with world.database.read() as session:
            return max(0, world.database._analyzed_rows(session, "checkpoints"))

    assert [analyzed_at(rows) for rows in (5, 12, 20, 24, 6)] == [0, 12, 12, 24, 6]
