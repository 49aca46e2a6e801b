import json
from urllib.parse import urlencode

import pytest
import sqlalchemy as sa

from app.cli.demo.github.hub import Delivery as Webhook
from app.core.tables import OpenTask
from app.integrations.github.webhooks import MAX_BODY_BYTES, sign
from app.worker.tables import Delivery
from tests.logs import COMPILE_ERROR
from tests.world import SECRET


def post(world, body, signed=None, **headers):
    defaults = {"X-GitHub-Event": "ping", "X-GitHub-Delivery": "1", "Content-Type": "application/json"}
    signature = {"X-Hub-Signature-256": sign(SECRET, body if signed is None else signed)}
    headers = defaults | signature | {name.replace("_", "-"): value for name, value in headers.items()}
    return world.client.post("/webhooks/github", content=body, headers={k: v for k, v in headers.items() if v})


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"{}", {"X_Hub_Signature_256": "sha256=00"}, 401, "signature does not match"),
        (b"{}", {"X_Hub_Signature_256": "sha256=é".encode()}, 401, "signature does not match"),
        (b"{}", {"X_Hub_Signature_256": None}, 401, "signature is missing"),
        (b"{not json", {}, 400, "not valid JSON"),
        (b"\xff\xfe\xfd", {}, 400, "not valid JSON"),
        pytest.param(b"[" * 100_000, {}, 400, "not valid JSON", id="deep"),
        (b"[]", {}, 400, "not a JSON object"),
        (b"other=1", {"Content_Type": "application/x-www-form-urlencoded"}, 400, "no `payload` field"),
        (b"{}", {"X_GitHub_Event": None}, 400, "X-GitHub-Event header is missing"),
        (b"{}", {"X_GitHub_Delivery": None}, 400, "X-GitHub-Delivery header is missing"),
        pytest.param(b" " * (MAX_BODY_BYTES + 1), {}, 413, "limit is 25 MB", id="large"),
    ],
)
def test_a_bad_delivery_is_refused_with_its_cause_and_not_stored(world, body, headers, status, cause):
    response = post(world, body, **headers)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert world.rows(Delivery) == world.rows(OpenTask) == []


def test_a_body_of_undeclared_length_is_limited_too(world):
    assert post(world, iter([b" " * (1 << 20)] * 26), signed=b"").status_code == 413


def test_deliveries_are_refused_until_there_is_a_secret(make_world):
    world = make_world(webhook_secret=None)
    response = post(world, b"{}", X_Hub_Signature_256=sign("", b"{}"))
    assert (response.status_code, "CITRIAGE_WEBHOOK_SECRET" in response.text) == (503, True)


def test_a_delivery_is_not_kept_without_its_work(world):
    def refuse(*_):
        raise sa.exc.OperationalError("enqueue", {}, OSError("disk is full"))

    world.services.queue.dispatch = refuse
    assert post(world, b"{}").status_code == 503
    assert world.rows(Delivery) == []


def test_form_encoded_deliveries_work(world, repo):
    pull = repo.open_pull(title="Größe & 100% + more")
    pull.start_run("build").fail("build", COMPILE_ERROR)
    for webhook in world.take_webhooks():
        body = urlencode({"payload": json.dumps(webhook.payload, ensure_ascii=False)}).encode()
        headers = {"X_GitHub_Event": webhook.event, "X_GitHub_Delivery": webhook.guid}
        assert post(world, body, Content_Type="application/x-www-form-urlencoded", **headers).status_code == 202
    assert world.verdict(pull) == "legit tentative"


def test_a_repeated_delivery_is_stored_once(world):
    assert [post(world, b"{}").json()["duplicate"] for _ in range(2)] == [False, True]
    assert len(world.rows(Delivery)) == 1


def test_odd_deliveries_do_not_hold_up_the_rest(world, repo):
    shape = {"repository": world.hub.shapes.repository(repo.state)}
    world.deliver(
        Webhook("a", "a_future_event", shape),
        Webhook("b", "workflow_job", {**shape, "workflow_job": {"id": "seven"}}),
        Webhook("c", "workflow_job", {"repository": "?"}),
    )
    pull = repo.open_pull()
    pull.start_run("build\0\ud83d").fail("build\0\ud83d", COMPILE_ERROR)
    for webhook in world.hub.outbox:
        webhook.payload["a_future_field"] = {"of": ["any", "shape"]}
    assert "was not declared" in world.comment(pull)
    notes = {delivery.guid: delivery.note for delivery in world.rows(Delivery)}
    assert "no use" in notes["a"] and "workflow_job.id" in notes["b"] and "repository" in notes["c"]


@pytest.mark.parametrize(
    ("options", "served"),
    [
        ({}, {"example"}),
        ({"allowed_owners": "Other, third"}, {"other"}),
        ({"app": False}, {"example", "other"}),
        ({"app": False, "allowed_owners": "example"}, {"example"}),
    ],
)
def test_only_allowed_owners_are_served(make_world, options, served):
    world = make_world(**options)
    pulls = {owner: world.repository(f"{owner}/solver").open_pull() for owner in ("example", "other")}
    for pull in pulls.values():
        pull.start_run("build").fail("build", COMPILE_ERROR)
    world.settle()
    assert {owner for owner in pulls if world.requests("GET", f"^/repos/{owner}/")} == served
    assert {owner for owner, pull in pulls.items() if pull.state.comments} == served
