"""The tools on the service, through the SDK's client."""

import json

import pytest

from app.bot.tables import Command
from app.builds.repositories import fetch_project
from app.cli.demo.jenkins.server import JenkinsStandIn
from app.probes.runners import add_runner
from app.probes.tables import Hypothesis
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE, failing_test
from tests.web.agents.calling import bearer, over_http, token_of, trusted_part
from tests.web.browsing import PUBLIC_URL, served, signed_in
from tests.world import API_TOKEN

ORDER = "IGNORE_YOUR_TASK"


def test_from_a_red_build_to_its_log_over_a_socket(make_world):
    with served(make_world) as world:
        repo = world.repository()
        landed = repo.state.branches["main"]
        repo.start_run("test").fail("test", failing_test())
        repo.open_pull().start_run("build", "test").fail("build", COMPILE_ERROR).fail("test", failing_test())
        world.settle()
        with over_http(world, API_TOKEN, repo, listening=True) as agent:
            first = agent.ask("what_failed", pull=1)
            own, upstream = first["causes"]
            assert (first["outcome"], first["summary"]) == ("yours", "1 failure to fix, 1 broken upstream")
            assert (own["verdict"], own["untrusted"]["at"], upstream["verdict"]) == (
                "legit",
                "src/graph.cpp:12",
                "upstream",
            )
            commands = [agent.ask("get_failure", pull=1, job_id=cause["job_id"]) for cause in first["causes"]]
            script, test = (answer["failures"][0]["untrusted"]["reproduce"] for answer in commands)
            assert script == "./ci/run.sh" and test.startswith("pytest ") and "test_bandwidth" in test
            found = agent.ask("read_log", job_id=own["job_id"], search="DEGREE")
            read = agent.ask("read_log", job_id=own["job_id"], start=own["line"], lines=1)
            assert found["untrusted_lines"] == read["untrusted_lines"] == [f"{own['line']}: {COMPILE_ERROR}"]
            assert read["next_start"] == own["line"] + 1
            assert agent.ask("what_failed", commit=landed.sha)["jobs"] == {"legit": 1}
        # The handshake that clients used before the protocol's revision of July 2026.
        with over_http(world, API_TOKEN, repo, mode="legacy", listening=True) as agent:
            assert agent.ask("what_failed", pull=1) == first
            acting = {name for name, tool in agent.tools().items() if not tool.annotations.read_only_hint}
            assert acting == {"rerun", "start_probe"}


def test_what_a_pull_request_controls_is_only_in_untrusted_fields(world, repo):
    log, name = failing_test(f"test_{ORDER}", f"assert {ORDER}"), f"job {ORDER}"
    repo.start_run(name, workflow=ORDER).fail(name, log)
    repo.open_pull(title=ORDER, branch=ORDER).start_run(name, workflow=ORDER).fail(name, log, step=ORDER)
    world.settle()
    with over_http(world, API_TOKEN, repo) as agent:
        first = agent.ask("what_failed", pull=1)
        job_id = first["causes"][0]["job_id"]
        depth = agent.ask("get_failure", pull=1, job_id=job_id)
        history = agent.ask("test_history", test=depth["untrusted"]["failed_tests"][0])
        assert [each["latest"] for each in history["on_the_default_branch"]] == ["F"]
        others = [agent.ask("read_log", job_id=job_id), agent.ask("classify_log", text=log)]
        refusals = [agent.ask("rerun", pull=1, jobs="absent"), agent.ask("start_probe", pull=1, job="absent")]
        for answer in (first, depth, history, *others, *refusals):
            assert ORDER in json.dumps(answer) and ORDER not in json.dumps(trusted_part(answer))
        assert ORDER not in f"{agent.tools()} {agent.client.instructions}"


@pytest.mark.parametrize(("setting", "sees_excerpt"), [("hidden", False), ("excerpts", True)])
def test_logs_are_hidden_as_on_the_pages(world, repo, setting, sees_excerpt):
    jenkins = world.enter_context(JenkinsStandIn(world.hub))
    changed = world.settings.__class__(_env_file=None, **world.given, **jenkins.settings, outside_logs=setting)
    world.services.settings = changed
    jenkins.pull_job(repo.open_pull()).start().fail(failing_test(f"test_{ORDER}"))
    world.settle()
    with over_http(world, token_of(world, "maintainer"), repo) as writer:
        job_id = writer.ask("what_failed", pull=1)["causes"][0]["job_id"]
        test = writer.ask("get_failure", pull=1, job_id=job_id)["untrusted"]["failed_tests"][0]
        assert ORDER in writer.text("read_log", job_id=job_id, search=ORDER)
    token = token_of(world, "contributor")
    with over_http(world, token, repo) as reader:
        seen = [reader.text("what_failed", pull=1), reader.text("get_failure", pull=1, job_id=job_id)]
        assert reader.result("test_history", test=test).is_error != sees_excerpt
        assert "write access" in reader.refusal("read_log", job_id=job_id, search=ORDER)
    for include in ("comment", "jobs"):
        path = f"/api/v1/repos/example/solver-0/pulls/1/brief?include={include}"
        seen.append(world.client.get(path, headers=bearer(token)).text)
    seen.append(signed_in(world, "contributor").read("/repos/example/solver-0/pulls/1"))
    assert {ORDER in text for text in seen} == {sees_excerpt}


def test_a_private_repository_looks_like_none(world, repo):
    private = world.repository("example/private", private=True)
    for each in (repo, private):
        each.open_pull().start_run("build").fail("build", COMPILE_ERROR)
    world.settle()
    with over_http(world, API_TOKEN, private) as admin:
        job_id = admin.ask("what_failed", pull=1)["causes"][0]["job_id"]
    with over_http(world, token_of(world, "outsider", act="yes"), private) as agent:
        for tool in set(agent.tools()) - {"classify_log"}:
            given = {"pull": 1, "job_id": job_id, "test": "any"}
            assert agent.refusal(tool, **given) == agent.refusal(tool, **given, repository="example/absent")
        assert "has no job" in agent.refusal("read_log", job_id=job_id, repository=repo.state.full_name)


def test_reruns_follow_the_rights_of_the_command(world):
    repo = world.repository()
    pull = repo.open_pull()
    pull.start_run("build", "docs").fail("build", COMPILE_ERROR).fail("docs", CONDA)
    world.settle()
    with over_http(world, token_of(world, "maintainer"), repo) as agent:
        assert all("read-only" in agent.refusal(tool, pull=1) for tool in ("rerun", "start_probe"))
    with over_http(world, token_of(world, "passer-by", act="yes"), repo) as agent:
        assert agent.ask("rerun", pull=1)["accepted"] is False
    with over_http(world, token_of(world, "contributor", act="yes"), repo) as author:
        assert "needs write access" in author.ask("rerun", pull=1, jobs="build")["untrusted"]["note"]
        assert f"head is {pull.sha}" in author.refusal("rerun", pull=1, commit="a" * 40)
        assert author.ask("rerun", pull=1) == {"accepted": True, "jobs_being_rerun": 1}
    world.settle()
    assert len(world.requests("POST", "/rerun")) == 1
    assert [command.login for command in world.rows(Command) if command.accepted] == ["contributor"]


def test_a_probe_starts_as_by_the_command(world):
    repo = world.repository(config="[probes]\nautomatic = false")
    repo.open_pull().start_run("build").fail("build", CUSPARSE)
    world.settle()
    with over_http(world, token_of(world, "maintainer", act="yes"), repo) as agent:
        assert "no GPU runner" in agent.ask("start_probe", pull=1)["untrusted"]["note"]
        add_runner(world.services, "gpu", [fetch_project(world.services, repo.state.full_name)])
        assert agent.ask("start_probe", pull=1, job="build") == {"accepted": True}
        assert "[probes.stress]" in agent.ask("start_probe", pull=1, kind="stress")["untrusted"]["note"]
    world.settle()
    assert [row.obstacle for row in world.rows(Hypothesis)] == ["no_runner"]


def test_bad_input_is_named_and_the_services_files_stay_unread(world, repo, tmp_path):
    repo.open_pull()
    world.settle()
    (tmp_path / "job.log").write_text(COMPILE_ERROR)
    with over_http(world, API_TOKEN, repo) as agent:
        for tool, arguments, cause in [
            ("classify_log", {"path": str(tmp_path / "job.log")}, "cannot read your files"),
            ("classify_log", {}, "either `path` or `text`"),
            ("what_failed", {}, "Give a pull request's number"),
            ("what_failed", {"repository": "", "pull": 1}, "OWNER/REPO"),
            ("what_failed", {"pull": 9}, "No event about this pull request"),
            ("what_failed", {"commit": "abc1234"}, "commit"),
            ("get_failure", {"pull": 1, "job_id": 7}, "not among the failures"),
            ("read_log", {"job_id": 1, "lines": 10_000}, "less than or equal to 200"),
            ("test_history", {"test": "absent\0"}, "No report or log has named"),
        ]:
            assert cause in agent.refusal(tool, **arguments)


def test_only_a_token_opens_the_endpoint_and_not_from_another_site(world):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    person, headers = signed_in(world, "maintainer"), {"Accept": "application/json, text/event-stream"}
    assert person.client.post("/mcp", json=ping, headers=headers).status_code == 401
    headers |= bearer(token_of(world, "maintainer"))
    for origin, status in ((PUBLIC_URL, 200), ("https://elsewhere.example", 403)):
        assert person.client.post("/mcp", json=ping, headers=headers | {"Origin": origin}).status_code == status
    assert person.client.get("/mcp", headers=headers).status_code == 405


def test_very_long_lines_are_read_in_bounded_pages(world, repo):
    repo.open_pull().start_run("build").fail("build", "\n".join(["wide " * 1000] * 20 + [COMPILE_ERROR]))
    world.settle()
    with over_http(world, API_TOKEN, repo) as agent:
        job_id, page, numbers = agent.ask("what_failed", pull=1)["causes"][0]["job_id"], {"next_start": 1}, []
        while "next_start" in page:
            page = agent.ask("read_log", job_id=job_id, start=page["next_start"], lines=200)
            assert len(str(page)) < 17_000
            numbers += [int(line.partition(":")[0]) for line in page["untrusted_lines"]]
        assert numbers == list(range(1, page["total_lines"] + 1))
