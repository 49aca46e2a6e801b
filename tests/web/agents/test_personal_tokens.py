from datetime import timedelta

import pytest

from app.web.api.tables import PersonalToken
from classifiers.masking import mask_text
from tests.logs import COMPILE_ERROR
from tests.web.agents.calling import bearer, token_of
from tests.web.browsing import PUBLIC_URL, operator, signed_in, words


@pytest.fixture
def status(world):
    repo = world.repository("example/private", private=True)
    repo.state.roles["reader"] = "read"
    repo.open_pull().start_run("build").fail("build", COMPILE_ERROR)
    world.settle()
    path = "/api/v1/repos/example/private/pulls/1"
    return lambda token: world.client.get(path, headers=bearer(token)).status_code


def test_a_token_is_shown_once_and_stored_hashed(make_world, database_url):
    world = make_world(public_url=PUBLIC_URL, database_url=database_url)
    token = token_of(world, "reader")
    (row,) = world.rows(PersonalToken)
    page = signed_in(world, "reader").read("/tokens")
    assert token.removeprefix("citriage_personal_") not in f"{vars(row)} {page}"
    assert "laptop Read-only" in page and not row.may_act
    assert mask_text(f"using {token} now") == "using *** now"


def test_a_token_has_its_owners_rights_for_as_long_as_they_do(world, status):
    token = token_of(world, "reader")
    assert (status(token), status(token_of(world, "outsider"))) == (200, 404)
    del world.hub.repositories[0].roles["reader"]
    world.clock.sleep(301)
    assert status(token) == 404


def test_only_its_owner_sees_or_revokes_a_token(world, status):
    token = token_of(world, "reader")
    (row,) = world.rows(PersonalToken)
    assert "You have no token" in signed_in(world, "maintainer").submit("/tokens/revoke", digest=row.digest)
    assert status(token) == 200
    assert "You have no token" in signed_in(world, "reader").submit("/tokens/revoke", digest=row.digest)
    assert status(token) == 401


def test_a_token_expires_and_an_agent_that_keeps_trying_locks_nobody_out(world, status):
    token = token_of(world, "reader")
    world.clock.sleep(timedelta(days=30).total_seconds())
    assert {status(token) for _ in range(12)} == {401}
    operator(world)


def test_a_token_is_no_administrator_and_sends_no_form(world, status):
    headers = bearer(token_of(world, "maintainer", act="yes"))
    assert world.client.get("/metrics", headers=headers).status_code == 401
    assert world.client.get("/tokens", headers=headers).status_code == 403
    for path in ("/tokens", "/repos/example/private/pulls/1/rerun"):
        assert world.client.post(path, headers=headers, data={"name": "more", "days": "30"}).status_code == 401


def test_what_cannot_be_made_is_explained(world, monkeypatch):
    assert "sign in with GitHub" in words(operator(world).post("/tokens", name="all", days="30"))
    person = signed_in(world, "reader")
    for fields in ({"name": " ", "days": "30"}, {"name": "x" * 61, "days": "30"}, {"name": "x", "days": "9999"}):
        assert "Give a name" in person.submit("/tokens", **fields)
    monkeypatch.setattr("app.web.personal_tokens.MAX_TOKENS", 1)
    assert "<b>" not in person.post("/tokens", name="<b>x", days="7").text
    assert "Revoke one first" in person.submit("/tokens", name="x", days="7")
    assert len(world.rows(PersonalToken)) == 1
