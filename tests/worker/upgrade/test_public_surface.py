from app.bot.command_actions import VERBS
from app.builds.options import Options
from app.cli.main import cli
from tests.worker.upgrade.fixtures import HERE
from tests.worker.upgrade.surface import public_surface


def test_all_that_the_first_release_offered_is_still_there(world):
    promised = set((HERE / "version-1-surface.txt").read_text(encoding="utf-8").splitlines())
    assert len(promised) > 150
    assert sorted(promised - public_surface(world, cli, Options, VERBS)) == []
