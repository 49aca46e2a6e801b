import time

import pytest
from fastapi.testclient import TestClient

from app.web.api.sign_in_limits import LIMIT
from tests.web.browsing import Person, operator
from tests.world import API_TOKEN


def ask(world, token, address="192.0.2.1"):
    client = TestClient(world.client.app, client=(address, 1))
    return client.get("/api/v1/tasks/failed", headers={"Authorization": f"Bearer {token}"}).status_code


def guess(world, address="192.0.2.1"):
    assert {ask(world, "wrong", address) for _ in range(LIMIT.amount)} == {401}


def test_the_form_refuses_a_guesser_but_ends_no_session(world):
    admin, guesser = operator(world), Person(world)
    assert {guesser.post("/signin", token="wrong").status_code for _ in range(LIMIT.amount)} == {400}
    refusal = guesser.post("/signin", token=API_TOKEN)
    assert refusal.status_code == 429 and "Too many wrong tokens" in refusal.text
    assert 0 < int(refusal.headers["retry-after"]) <= 300
    assert admin.get("/status").status_code == 200
    assert ask(world, API_TOKEN, "testclient") == 429


@pytest.mark.parametrize(
    ("guesser", "same", "other"),
    [
        ("192.0.2.1", "::ffff:192.0.2.1", "192.0.2.2"),
        ("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"),
    ],
)
def test_only_the_guessers_address_is_refused(world, guesser, same, other):
    guess(world, guesser)
    assert [ask(world, API_TOKEN, address) for address in (guesser, same, other)] == [429, 429, 200]


def test_right_tokens_are_not_counted_and_the_limit_ends(world, monkeypatch):
    assert {ask(world, API_TOKEN) for _ in range(LIMIT.amount + 1)} == {200}
    guess(world)
    later = time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    assert ask(world, API_TOKEN) == 200


def test_a_long_bearer_token_cannot_be_locked_out(make_world):
    token = "5f" * 16
    world = make_world(api_token=token)
    guess(world)
    assert [ask(world, "0" * 32), ask(world, token)] == [429, 200]
