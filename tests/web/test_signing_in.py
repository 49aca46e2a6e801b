from datetime import timedelta

import httpx
import pytest
from pydantic import SecretStr

from app.web.access import local_path
from app.web.api.tables import SignIn
from app.web.api.visitors import COOKIE
from tests.web.browsing import Person, operator, signed_in, words
from tests.world import API_TOKEN


@pytest.fixture
def private(world):
    repo = world.repository("example/secret", private=True)
    repo.state.roles["reader"] = "read"
    repo.open_pull()
    world.settle()
    return repo


def sees_private(person):
    on_page, by_api = "example/secret" in person.read("/"), person.get("/api/v1/repos/example/secret/pulls/1")
    assert on_page == by_api.is_success
    return on_page


def test_github_decides_who_reads_and_is_asked_again_within_five_minutes(world, private):
    reader = signed_in(world, "reader")
    assert sees_private(reader) and not sees_private(signed_in(world, "visitor")) and not sees_private(Person(world))
    del private.state.roles["reader"]
    world.clock.time += timedelta(minutes=5)
    assert not sees_private(reader)


def test_a_failed_look_up_grants_nothing(world, private):
    world.github.misbehave("GET", "permission", status=500, times=99)
    assert not sees_private(signed_in(world, "reader"))


def test_a_login_that_passed_to_another_account_grants_nothing(world, private):
    reader = signed_in(world, "reader")
    with world.database.write() as session:
        session.query(SignIn).update({"account_id": 1})
    assert not sees_private(reader)


def test_a_sign_in_ends_with_signing_out_with_time_and_with_its_token(world, private):
    leaver, stayer, holder = signed_in(world, "reader"), signed_in(world, "reader"), operator(world)
    copy = Person(world)
    copy.client.cookies.set(COOKIE, leaver.client.cookies[COOKIE])
    assert sees_private(copy) and sees_private(holder)
    leaver.post("/signout")
    world.services.settings.api_token = SecretStr("another")
    assert not sees_private(copy) and not sees_private(holder) and sees_private(stayer)
    world.clock.time += timedelta(days=14)
    assert not sees_private(stayer)


def test_a_wrong_or_unset_token_admits_nobody(world):
    assert Person(world).post("/signin", token="wrong").status_code == 400
    world.services.settings.api_token = None
    assert Person(world).post("/signin", token="").status_code == 400


def test_the_cookie_is_safe_and_is_not_stored(make_world):
    world = make_world(public_url="https://ci.example.org")
    response = Person(world, "https://ci.example.org").sign_in("maintainer")
    (cookie,) = [line for line in response.headers.get_list("set-cookie") if line.startswith(COOKIE)]
    assert all(flag in cookie for flag in ("HttpOnly", "Secure", "SameSite=lax"))
    assert world.rows(SignIn)[0].digest not in cookie


def test_a_sign_in_begun_in_another_browser_is_refused(world):
    signed_in(world, "reader")
    authorize = Person(world).get("/signin/github").headers["location"]
    way_back, victim = httpx.get(f"{authorize}&login=visitor").headers["location"], Person(world)
    victim.get("/signin/github")
    assert "began in another browser" in words(victim.get(way_back))
    assert COOKIE not in victim.client.cookies


def test_githubs_refusal_is_shown(world):
    world.hub.app.client_secret = "rotated"
    assert "incorrect_client_credentials" in words(Person(world).sign_in("reader"))


@pytest.mark.parametrize("path", ["https://example.org", "//example.org", "/\\example.org", "/\t/example.org", ""])
def test_other_sites_are_no_destination(path):
    assert local_path(path) == "/"


def test_both_ways_of_signing_in_return_to_this_site_only(world):
    for asked, reached in (("/try?a=b.c#d", "/try?a=b.c#d"), ("//example.org", "/")):
        assert Person(world).sign_in("reader", asked).headers["location"] == reached
        assert Person(world).post("/signin", token=API_TOKEN, next=asked).headers["location"] == reached


def test_forms_from_other_sites_are_refused(world):
    person = operator(world)
    for headers in ({"Origin": "https://example.org"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert person.client.post("/signout", data={"csrf": person.csrf}, headers=headers).status_code == 403
        assert person.client.post("/signin", data={"token": API_TOKEN}, headers=headers).status_code == 403
    assert person.post("/signout", csrf=operator(world).csrf).status_code == 403
    assert person.post("/signout", padding="x" * 300_000).status_code == 413
