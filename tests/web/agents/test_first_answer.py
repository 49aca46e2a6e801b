"""The first answer stays small, and what it leaves out can be reached."""

import pytest

from app.web.agents.compact_json import estimate_tokens
from tests.logs import failing_test
from tests.web.agents.calling import over_http
from tests.web.agents.crowds import ORDINARY, fail_many, noise, noisy
from tests.world import API_TOKEN


def test_200_jobs_with_5_causes(world, repo):
    names = fail_many(repo.open_pull(), ORDINARY, 200)
    # Listing the run once is much faster than hearing of each job three times.
    world.deliver(*(each for each in world.take_webhooks() if each.event != "workflow_job"))
    world.settle()
    with over_http(world, API_TOKEN, repo) as agent:
        first = agent.ask("what_failed", pull=1)
        assert estimate_tokens(first) < 2000 and len(agent.text("what_failed", pull=1)) < 4500
        for cause in first["causes"]:
            assert {"title", "error", "job_names"} <= cause["untrusted"].keys()
            assert len(cause["untrusted"]["job_names"]) + cause["left_out"]["job_names"] == cause["jobs"] == 40
        alike = agent.ask("get_failure", pull=1, job_id=cause["job_id"])["untrusted"]["jobs_with_this_cause"]
        assert {job["name"] for job in alike} in [set(names[start::5]) for start in range(5)]
    assert (first["jobs"], len(first["causes"])) == ({"legit": 200}, 5)


@pytest.mark.parametrize("alphabet", ["base64", "emoji"])
def test_no_text_makes_it_larger(world, repo, alphabet):
    fail_many(repo.open_pull(), noisy(alphabet), 5, suffix=noise(alphabet, 200, 0))
    world.settle()
    first = world.get(repo, "pulls/1/brief")
    assert estimate_tokens(first) < 2000
    assert [cause["untrusted"]["title"].startswith("`test_") for cause in first["causes"]] == [True] * 5


def test_further_causes_and_jobs_are_on_further_pages(world, repo, monkeypatch):
    monkeypatch.setattr("app.web.agents.details.NAMES_PER_PAGE", 1)
    pull = repo.open_pull()
    names = fail_many(pull, [*ORDINARY, failing_test("test_sixth", "assert None")], 7)
    pull.start_run("nightly", workflow="Extra").allow_to_fail("nightly").fail("nightly", ORDINARY[0])
    world.settle()
    with over_http(world, API_TOKEN, repo) as agent:
        first = agent.ask("what_failed", pull=1)
        second = agent.ask("what_failed", pull=1, offset=first["next_offset"])
        assert first["left_out"] == {"causes": 2, "their_jobs": 2} and "left_out" not in second
        assert [cause.get("allowed_to_fail") for cause in second["causes"]] == [None, True]
        reached = []
        for cause in first["causes"] + second["causes"]:
            answer = {"next_page": 1}
            while "next_page" in answer:
                answer = agent.ask("get_failure", pull=1, job_id=cause["job_id"], page=answer["next_page"])
                reached += [job["name"] for job in answer["untrusted"].get("jobs_with_this_cause", [])]
    assert sorted(reached) == sorted([*names, "nightly"])
