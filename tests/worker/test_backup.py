import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from app.builds.finding_tables import StoredLog
from app.cli.main import cli
from app.core.all_tables import all_tables
from app.core.log_blocks import read_chunks
from tests.logs import COMPILE_ERROR, CONDA


def citriage(folder, database_url, *arguments):
    env = {"CITRIAGE_DATA_DIR": str(folder), "CITRIAGE_DATABASE_URL": database_url or ""}
    return CliRunner().invoke(cli, list(map(str, arguments)), env=env)


def everything(world):
    with world.database.read() as session:
        tables = all_tables().sorted_tables
        rows = {table.name: sorted(map(repr, session.execute(sa.select(table)))) for table in tables}
    return rows, [b"".join(read_chunks(world.services.logs, log.packed)) for log in world.rows(StoredLog)]


@pytest.fixture
def saved(world, repo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pull = repo.open_pull()
    pull.start_run("build", "docs").fail("build", COMPILE_ERROR).fail("docs", CONDA)
    pull.comment("maintainer", "/ci rerun")
    world.settle()
    (world.settings.data_dir / "github-app").mkdir()
    (world.settings.data_dir / "github-app/private-key.pem").write_text("key")
    assert "2 logs" in citriage(world.settings.data_dir, None, "backup", "saved.zip").stdout
    return tmp_path / "saved.zip"


def test_a_backup_restores_whole_into_either_database_which_then_works(
    world, saved, make_world, database_url, tmp_path
):
    folder = tmp_path / "restored"
    assert citriage(folder, database_url, "restore", saved).exit_code == 0
    restored = make_world(data_dir=folder, database_url=database_url)
    assert everything(restored) == everything(world)
    assert {path.stat().st_mode & 0o777 for path in (saved, folder / "github-app/private-key.pem")} == {0o600}

    restored.hub.next_id = world.hub.next_id
    pull = restored.repository("example/another").open_pull()
    pull.start_run("build").fail("build", COMPILE_ERROR)
    restored.tasks_must_succeed = False
    assert "1 legit" in restored.comment(pull)


def test_nothing_is_overwritten_and_a_broken_file_is_named(world, saved, tmp_path):
    before = everything(world)
    (tmp_path / "cut.zip").write_bytes(saved.read_bytes()[:-200])
    attempts = {
        "File exists": (world.settings.data_dir, None, "backup", saved),
        "The database is in use": (world.settings.data_dir, None, "restore", saved),
        "not a whole citriage backup": (tmp_path / "new", None, "restore", "cut.zip"),
        "There is no file": (tmp_path / "new", None, "restore", "absent.zip"),
    }
    for cause, arguments in attempts.items():
        result = citriage(*arguments)
        assert (result.exit_code, cause in result.stderr) == (2, True)
    assert everything(world) == before and saved.exists()
