import html
import json
import re
import stat
from datetime import timedelta

import httpx
import pytest

from app.builds.services import open_services
from app.core.errors import UserError
from app.core.settings import load_settings
from app.web.setup import next_step, setup_link
from tests.integrations.github.openapi import exchange_faults
from tests.web.browsing import PUBLIC_URL, Person, field, signed_in, words

ADDRESS = "https://ci.example.org"


def opened(world, link=None):
    person = Person(world)
    assert person.get(link or setup_link(world.services, PUBLIC_URL)).headers["location"] == "/setup"
    return person


def confirm_on_github(person):
    """Return the address to which GitHub sends the browser back."""
    leaving = person.post("/setup", address=ADDRESS + "/", organisation="example")
    target = html.unescape(re.search(r'action="(http[^"]+)"', leaving.text)[1])
    page = httpx.post(target, data={"manifest": field(leaving, "manifest")})
    return html.unescape(re.search(r'href="([^"]+)"', page.text)[1])


def set_up(world):
    person = opened(world)
    assert person.get(confirm_on_github(person)).headers["location"] == "/status"
    return person


def test_a_new_app_works_at_once_here_and_in_another_worker(make_fresh):
    world = make_fresh()
    with open_services(world.settings) as worker:
        person = set_up(world)
        worker.pick_up_credentials()
        assert worker.github.login() == "citriage[bot]"
    assert (world.hub.app.hook_url, world.hub.app.is_public) == (f"{ADDRESS}/webhooks/github", False)
    assert "Install the App" in person.read("/status")
    world.repository().open_pull()
    (delivery,) = world.take_webhooks()
    assert world.client.post("/webhooks/github", **delivery.request(world.hub.app.webhook_secret)).status_code == 202


def test_credentials_are_for_their_owner_only_and_outlast_a_restart(make_fresh):
    world = make_fresh()
    set_up(world)
    folder = world.settings.data_dir / "github-app"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600, 0o600]
    again = load_settings(_env_file=None, **world.given)
    assert (again.public_url, again.missing()) == (ADDRESS, [])
    assert load_settings(_env_file=None, **world.given, github_token="own").github_app_id is None
    (folder / "settings.json").write_text(json.dumps([]))
    with pytest.raises(UserError, match=r"settings\.json: it is not as the set-up page wrote it"):
        load_settings(_env_file=None, **world.given)


def test_the_link_lasts_an_hour(make_fresh):
    world = make_fresh()
    link = setup_link(world.services, PUBLIC_URL)
    world.clock.time += timedelta(minutes=59)
    opened(world, link)
    world.clock.time += timedelta(minutes=1)
    assert "no longer works" in words(Person(world).get(link))


def test_the_link_and_those_who_used_it_are_out_once_credentials_exist(make_fresh):
    world = make_fresh()
    link = setup_link(world.services, PUBLIC_URL)
    onlooker = opened(world, link)
    set_up(world)
    assert Person(world).get(link).status_code == 403
    assert onlooker.get("/status").status_code == 401


def test_an_app_that_another_browser_asked_for_is_refused(make_fresh):
    world = make_fresh()
    way_back = confirm_on_github(opened(world))
    assert opened(world).get(way_back).status_code == 403
    assert not world.services.settings.is_connected


def test_a_failed_conversion_can_be_tried_again(make_fresh):
    world = make_fresh()
    person = opened(world)
    way_back = confirm_on_github(person)
    world.github.misbehave("POST", "conversions", status=502)
    assert "Reload this page" in words(person.get(way_back))
    assert person.get(way_back).status_code == 303


def test_addresses_that_cannot_work_are_explained(make_fresh):
    person = opened(make_fresh(github_url="https://github.com"))
    assert "GitHub cannot reach" in person.submit("/setup", address="http://localhost:8000")
    assert "without a path" in person.submit("/setup", address=f"{ADDRESS}/triage")
    assert "Give the organisation" in person.submit("/setup", address=ADDRESS, organisation="a b")


def test_the_stand_in_answers_as_github_describes(make_fresh):
    world = make_fresh()
    person = set_up(world)
    world.hub.app.is_installed = True
    world.hub.note_attempt("ping", 503)
    person.read("/status")
    assert exchange_faults(world.github.exchanges) == []


def test_an_expired_code_leads_to_a_new_start(make_fresh):
    world = make_fresh()
    person = opened(world)
    way_back = confirm_on_github(person)
    world.github.misbehave("POST", "conversions", status=404)
    page = person.get(way_back)
    assert "over an hour old" in words(page) and "Reload" not in words(page)
    assert 'href="/setup">Start again' in page.text


def test_before_the_first_repository_a_sign_in_with_github_opens_the_status(world):
    assert f"{PUBLIC_URL}/status" in next_step(world.services, PUBLIC_URL)
    person = signed_in(world, "maintainer")
    assert "Push a commit" in person.read("/status")
    world.repository().open_pull()
    world.settle()
    assert next_step(world.services, PUBLIC_URL) is None
    assert signed_in(world, "passer-by").get("/status").status_code == 403
