import pytest

from tests.logs import CONDA, CUSPARSE, failing_test
from tests.world import ADMIN


def failed_pull(world, output=CUSPARSE, **options):
    pull = world.repository(**options).open_pull()
    run = pull.start_run("build", "lint").succeed("lint").fail("build", output, step="Compile")
    world.settle()
    return pull, run, f"/api/v1/repos/{pull.repo.state.full_name}/pulls/1"


def test_a_public_pull_request_is_served_to_anyone(world):
    pull, _, url = failed_pull(world)
    answer = world.client.get(url.replace("example", "EXAMPLE")).json()
    (job,) = answer["jobs"]
    assert (answer["head_sha"], job["name"], job["verdict"], job["standing"]) == (
        pull.sha,
        "build",
        "legit",
        "tentative",
    )
    (finding,) = job["findings"]
    assert (finding["rule"], finding["facts"]["symbol"]) == ("cuda/cusparse-undefined", "cusparseScsrmm2")
    assert finding["step"] == "Compile" and finding["text"].strip() in finding["excerpt"]["text"]
    assert world.client.get(url.replace("pulls/1", "pulls/2")).status_code == 404
    assert "/api/v1/repos/{owner}/{repo}/pulls/{number}" in world.client.get("/openapi.json").json()["paths"]


def test_a_private_repository_needs_the_token_and_looks_like_none(world):
    _, _, url = failed_pull(world, private=True)
    hidden, absent = world.client.get(url), world.client.get(url.replace("solver", "other"))
    assert (hidden.status_code, hidden.text) == (404, absent.text)
    assert world.client.get(url, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert world.client.get(url, headers=ADMIN).status_code == 200


@pytest.mark.parametrize("header", ["Bearer", "Bearer ", "Bearer None"])
def test_an_unset_token_admits_nobody(make_world, header):
    world = make_world(api_token="")
    _, _, url = failed_pull(world, private=True)
    assert world.client.get(url, headers={"Authorization": header}).status_code in (401, 404)


@pytest.mark.parametrize("cause", ["made private", "GitHub is down"])
def test_visibility_is_checked_again_within_five_minutes(world, cause):
    pull, _, url = failed_pull(world)
    assert world.client.get(url).status_code == 200
    pull.repo.state.private = cause == "made private"
    world.github.misbehave("GET", "solver-0$", times=100 * (cause == "GitHub is down"))
    world.wait(minutes=5)
    assert world.client.get(url).status_code == 404


def test_an_old_delivery_does_not_make_a_repository_public_again(world):
    pull, _, url = failed_pull(world)
    pull.tell("edited")
    old = world.take_webhooks()
    pull.repo.state.private = True
    pull.tell("edited")
    world.deliver(*world.take_webhooks(), *old)
    world.settle()
    assert world.client.get(url).status_code == 404


def test_a_rename_changes_nothing(world):
    pull, _, _ = failed_pull(world)
    pull.repo.state.full_name = "example/renamed"
    pull.tell("edited")
    assert world.verdict(pull) == "legit tentative"


def test_a_nightly_failure_names_its_last_good_commit(world, repo):
    good = repo.state.branches["main"]
    repo.start_run("slow", event="schedule").succeed()
    first_bad = repo.push()
    repo.start_run("slow", event="schedule").fail("slow", failing_test())
    latest = repo.push()
    repo.start_run("slow", event="schedule").fail("slow", failing_test())
    world.settle()
    (job,) = world.get(repo, f"commits/{latest.sha}")["jobs"]
    evidence = {item["kind"]: item["text"] for item in job["evidence"]}
    assert job["verdict"] == "legit"
    assert good.sha[:7] in evidence["last_good"] and first_bad.sha[:7] in evidence["failing_since"]


def test_an_administrator_can_rerun(world):
    _, run, url = failed_pull(world, CONDA)
    assert world.client.post(f"{url}/reruns").status_code == 401
    refused = world.client.post(f"{url}/reruns", json={"jobs": "lint"}, headers=ADMIN)
    assert (refused.status_code, "Failing now: `build`" in refused.text) == (409, True)
    for _ in range(2):
        assert world.client.post(f"{url}/reruns", headers=ADMIN).json() == {"queued": ["build"]}
    world.settle()
    assert run.run.attempt == 2
