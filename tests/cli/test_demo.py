from datetime import timedelta

from fastapi.testclient import TestClient

from app.builds.repositories import fetch_project
from app.builds.services import open_services
from app.cli.demo.history import DAYS
from app.cli.demo.past import TurnedBack, play_past
from app.cli.demo.probe_samples import add_sample_runner
from app.cli.demo.samples import REPOSITORY
from app.web.application import create_app
from tests.world import World


def test_the_demos_past_fills_the_pages_and_is_marked(tmp_path):
    with World(tmp_path, TurnedBack(timedelta(days=DAYS))) as world:
        play_past(world.settings, world.repository(REPOSITORY))
        with open_services(world.settings) as services:
            add_sample_runner(fetch_project(services, REPOSITORY))
            client = TestClient(create_app(services, is_demo=True))
            tabs = ("", "/pulls", "/branches", "/failures", "/tests", "/rules", "/runners", "/activity")
            pages = {tab: client.get(f"/repos/{REPOSITORY}{tab}").text for tab in tabs}
    assert all("Sample data." in page for page in pages.values())
    assert [tab for tab, page in pages.items() if 'class="empty"' in page] == []
    assert "not a measurement" in pages["/runners"]
