import time

import pytest
from typer import Typer
from typer.testing import CliRunner

from app.cli.doctor import register
from app.core.tables import Worker
from tests.web.browsing import PUBLIC_URL, operator, signed_in


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    register(cli := Typer())
    return lambda world: CliRunner().invoke(cli, env={f"CITRIAGE_{k.upper()}": str(v) for k, v in world.given.items()})


@pytest.fixture
def healthy(world):
    world.hub.app.hook_url = f"{PUBLIC_URL}/webhooks/github"
    world.hub.note_attempt("pull_request", 202)
    world.repository().open_pull()
    world.settle()
    with world.database.write() as session:
        session.add(Worker(id="one", expires_at=time.time() + 3600))
    return world


def test_a_healthy_service_has_nothing_to_fix(healthy, doctor):
    result = doctor(healthy)
    assert (result.exit_code, {line.split()[0] for line in result.output.splitlines()}) == (0, {"ok"})


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda hub: hub.app.permissions.update(actions="read"), "The App lacks `actions: write`"),
        (lambda hub: hub.app.events.remove("workflow_job"), "does not get `workflow_job`"),
        (lambda hub: setattr(hub.app, "is_installed", False), "/installations/new"),
        (lambda hub: setattr(hub.app, "accepted_permissions", {"checks": "write"}), "has not accepted"),
        (lambda hub: hub.note_attempt("status", 401), "CITRIAGE_WEBHOOK_SECRET"),
        (lambda hub: hub.note_attempt("ping", 0), "Make sure that GitHub can reach"),
        (lambda hub: setattr(hub, "app_public_key", None), "Check the App's id and private key"),
    ],
)
def test_each_fault_comes_with_its_fix(healthy, doctor, spoil, advice):
    spoil(healthy.hub)
    result = doctor(healthy)
    assert result.exit_code == 1 and advice in result.output


def test_without_credentials_it_points_to_the_set_up(make_fresh, doctor):
    result = doctor(make_fresh())
    assert result.exit_code == 1 and "set-up link" in result.output


def test_with_a_token_it_says_what_it_could_not_check(make_world, doctor):
    output = doctor(make_world(app=False)).output
    assert all(said in output for said in ("were not checked", "None has arrived yet", "None is running"))


def test_the_page_is_for_the_operator_and_administrators(healthy):
    healthy.hub.repositories[0].roles["owner"] = "admin"
    assert "Nothing to fix" in operator(healthy).read("/status")
    assert "Nothing to fix" in signed_in(healthy, "owner").read("/status")
    assert signed_in(healthy, "maintainer").get("/status").status_code == 403
