"""Metrics, readiness, failed work, the service's log and a full disk."""

import json
import logging
import os
import sys

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from app.cli.demo.github.hub import Delivery as Webhook
from app.core import heartbeats
from app.worker import webhook_events
from app.worker.service_log import Formatter
from app.worker.tables import Delivery
from tests.logs import COMPILE_ERROR, CONDA
from tests.world import ADMIN, SECRET


def failing_pull(repo, output=COMPILE_ERROR):
    pull = repo.open_pull()
    pull.start_run("build").fail("build", output)
    return pull


def metrics(world):
    families = text_string_to_metric_families(world.client.get("/metrics", headers=ADMIN).text)
    return {(s.name.removeprefix("citriage_"), *s.labels.values()): s.value for f in families for s in f.samples}


def test_metrics_follow_the_work(make_world, database_url):
    world = make_world(database_url=database_url)
    repo = world.repository()
    assert world.client.get("/metrics").status_code == 401
    failing_pull(repo), failing_pull(repo, CONDA)
    owed = len(world.hub.outbox)
    world.deliver()
    world.clock.sleep(45)
    before = metrics(world)
    assert (before["backlog_deliveries",], round(before["backlog_age_seconds",])) == (owed, 45)
    world.settle()
    after = metrics(world)
    assert after["backlog_deliveries",] == after["backlog_tasks",] == 0
    assert [after["verdicts_total", verdict] for verdict in ("legit", "flaky", "infra")] == [1, 1, 0]
    assert [after["time_to_comment_seconds_bucket", bound] for bound in ("10.0", "60.0")] == [0, 2]
    assert 4900 < after["github_requests_left", "installation 7002"] <= 5000
    assert after["github_writes_last_hour", "installation 7002"] == 4


def test_ready_needs_a_live_worker(world):
    assert (world.client.get("/healthz").status_code, world.client.get("/readyz").status_code) == (200, 503)
    heartbeats.beat(world.database, "one", 60)
    assert world.client.get("/readyz").status_code == 200


def test_work_that_keeps_failing_is_listed_with_its_error_and_can_be_retried(world, repo, monkeypatch):
    world.tasks_must_succeed = False
    fault = world.github.misbehave("POST", "/comments$", status=403, message="The issue is locked", times=1000)
    with monkeypatch.context() as patch:
        patch.setitem(webhook_events.HANDLERS, "merge_group", lambda *_: 1 / 0)
        pull = failing_pull(repo)
        repo.enqueue(pull)
        world.wait(hours=2)
    comment, delivery = world.client.get("/api/v1/tasks/failed", headers=ADMIN).json()
    assert ("The issue is locked" in comment["error"], comment["next_try_at"]) == (True, None)
    assert "ZeroDivisionError" in delivery["error"]
    fault.times = 0
    assert world.client.post("/api/v1/tasks/retry", headers=ADMIN).json() == [comment["key"], delivery["key"]]
    assert "1 legit" in world.comment(pull)
    assert world.client.get("/api/v1/tasks/failed", headers=ADMIN).json() == []


def test_the_log_names_each_delivery_and_its_commit(world, repo, caplog):
    caplog.set_level(logging.INFO, "app")
    pull = failing_pull(repo)
    guid = world.hub.outbox[-1].guid
    world.settle()
    entries = [json.loads(Formatter(True, []).format(record)) for record in caplog.records]
    assert [pull.sha in entry["message"] for entry in entries if entry.get("delivery") == guid] == [True]


@pytest.mark.parametrize("as_json", [True, False])
def test_the_log_holds_no_secret(as_json):
    token = "ghs_" + "a1" * 20
    try:
        raise ValueError(f"{SECRET} and {token}")
    except ValueError:
        record = logging.LogRecord("app", logging.ERROR, "", 0, "postgresql://u:%s@db", ("hunter2",), sys.exc_info())
    line = Formatter(as_json, [SECRET]).format(record)
    assert "ValueError: *** and ***" in line and "hunter2" not in line


def test_a_full_disk_gets_503_and_never_202(world):
    def limit_size(connection, *_):
        # SQLite then reports "database or disk is full", as it does when the disk is.
        connection.execute(f"PRAGMA max_page_count={pages}")

    with world.database.read() as session:
        pages = session.scalar(sa.text("PRAGMA page_count")) + 20
    sa.event.listen(world.database.engine, "checkout", limit_size)
    webhooks = [Webhook(str(number), "ping", {"zen": os.urandom(8000).hex()}) for number in range(20)]
    statuses = {w.guid: world.client.post("/webhooks/github", **w.request(SECRET)).status_code for w in webhooks}
    sa.event.remove(world.database.engine, "checkout", limit_size)
    assert set(statuses.values()) == {202, 503}
    assert {delivery.guid for delivery in world.rows(Delivery)} == {guid for guid in statuses if statuses[guid] == 202}
