import re

import pytest

from app.bot.tables import Command
from app.builds.tables import Execution
from app.triage.tables import Mark
from tests.logs import CONDA, CUSPARSE
from tests.web.browsing import PUBLIC_URL, Person, operator, signed_in

PAGE = "/repos/example/solver/pulls/1"


@pytest.fixture
def pull(world):
    pull = world.repository("example/solver").open_pull("contributor")
    pull.start_run("docs", "build").fail("docs", CONDA).fail("build", CUSPARSE)
    world.settle()
    return pull


def job_id(world, name):
    return max(execution.id for execution in world.rows(Execution) if execution.job.name == name)


def reruns(world):
    world.settle()
    return len(world.requests("POST", "rerun"))


def test_every_link_in_the_comment_opens_and_changes_nothing(world, pull):
    links = re.findall(rf"\[([\w ]+)\]\(({PUBLIC_URL}[^)]+)\)", world.comment(pull))
    assert [label for label, _ in links] == [
        *["diagnosis", "rerun"] * 2,
        "Dashboard",
        "rerun all flaky",
        "refresh",
        "opt out",
    ]
    for person in (Person(world), signed_in(world, "maintainer")):
        assert {person.get(url).status_code for _, url in links} == {200}
    assert world.rows(Command) == []


def test_without_a_public_address_the_comment_has_no_links(make_world):
    world = make_world()
    pull = world.repository().open_pull()
    pull.start_run("docs").fail("docs", CONDA)
    assert "/repos/" not in world.comment(pull) and "opt out" not in world.comment(pull)


def test_the_author_reruns_what_is_flaky_and_nothing_else(world, pull):
    author = signed_in(world, "contributor")
    assert "needs write access" in author.submit(f"{PAGE}/rerun", job=job_id(world, "build"))
    assert "Only the pull request's author" in signed_in(world, "visitor").submit(f"{PAGE}/rerun")
    assert reruns(world) == 0
    assert "The rerun is queued" in author.submit(f"{PAGE}/rerun")
    assert (reruns(world), world.verdict(pull, "docs"), world.replies(pull)) == (1, "flaky checking", [])
    recorded = [(command.origin, command.login, command.accepted) for command in world.rows(Command)]
    assert recorded == [
        ("dashboard", "contributor", False),
        ("dashboard", "visitor", False),
        ("dashboard", "contributor", True),
    ]
    assert "visitor rerun on #1" in author.read("/repos/example/solver/activity")


def test_nobody_is_offered_a_button_that_would_refuse_them(world, pull):
    def buttons(person, path="", **query):
        return re.findall(r'<button id="(\w+)-', person.get(PAGE + path, **query).text)

    author, visitor, writer = (signed_in(world, login) for login in ("contributor", "visitor", "maintainer"))
    assert buttons(visitor) == buttons(visitor, "/rerun") == buttons(author, "/rerun", job=job_id(world, "build")) == []
    assert "Only people with write access" in author.read(f"{PAGE}/rerun", job=job_id(world, "build"))
    assert buttons(author) == ["refresh", "mute", "rerun", "probe", "rerun"]
    assert buttons(writer, "/rerun", job=job_id(world, "build")) == ["rerun"]
    assert "On all of mine" in visitor.read(f"{PAGE}/mute") and buttons(visitor, "/mute") == ["mute"]


def test_an_override_needs_a_writer_and_a_reason(world, pull):
    form, writer = {"job": job_id(world, "build"), "verdict": "infra"}, signed_in(world, "maintainer")
    assert "needs write access" in signed_in(world, "contributor").submit(f"{PAGE}/mark", **form, reason="mine")
    assert "give a reason" in writer.submit(f"{PAGE}/mark", **form, reason=" ")
    assert world.verdict(pull, "build") == "legit tentative"
    assert "The verdict is overridden" in writer.submit(f"{PAGE}/mark", **form, reason="an old legit image")
    assert world.verdict(pull, "build") == "infra confirmed"
    assert "maintainer marked this job infra: an old legit image" in writer.read(PAGE)


def test_a_jobs_name_cannot_turn_an_override_on_another_job(world):
    names = ("build", 'build" flaky because')
    world.repository("example/solver").open_pull().start_run(*names).fail(names[0], CUSPARSE).fail(names[1], CUSPARSE)
    world.settle()
    response = operator(world).post(f"{PAGE}/mark", job=job_id(world, names[1]), verdict="legit", reason="real")
    assert (response.status_code, world.rows(Mark)) == (409, [])


def test_an_override_does_not_cover_a_failure_that_came_after_the_page(world):
    run = world.repository("example/solver").open_pull().start_run("build").fail("build", CONDA)
    world.settle()
    seen = job_id(world, "build")
    run.rerun("build").fail("build", CUSPARSE)
    world.settle()
    assert "failed again since" in operator(world).submit(f"{PAGE}/mark", job=seen, verdict="flaky", reason="network")
    assert world.rows(Mark) == []


def test_a_right_that_was_taken_away_is_gone_at_once(world, pull):
    writer = signed_in(world, "maintainer")
    assert "Rerun all failed" in writer.read(PAGE)
    del pull.repo.state.roles["maintainer"]
    assert "Nothing was done" in writer.submit(f"{PAGE}/rerun", scope="failed")


def test_a_button_for_an_earlier_commit_does_nothing(world, pull):
    old, person = pull.sha, operator(world)
    pull.push().start_run("docs").fail("docs", CONDA)
    world.settle()
    assert "A newer commit" in person.read(f"{PAGE}/rerun", commit=old[:12])
    assert "A newer commit" in person.submit(f"{PAGE}/rerun", commit=old)
    earlier = person.read(PAGE, commit=old)
    assert "cusparseScsrmm2" in earlier and "Rerun all" not in earlier and reruns(world) == 0


def test_mute_unmute_refresh_and_probe(world, pull):
    author = signed_in(world, "contributor")
    author.submit(f"{PAGE}/mute")
    assert "muted" in world.comment(pull)
    author.submit(f"{PAGE}/unmute")
    assert "asking GitHub again" in author.submit(f"{PAGE}/refresh") and "1 failure to fix" in world.comment(pull)
    assert "no GPU runner" in author.submit(f"{PAGE}/probe", job=job_id(world, "build"))


def failed_without_a_pull(repo, event):
    pull = repo.open_pull("contributor")
    commit, branch = repo.enqueue(pull) if event == "merge_group" else (repo.push(), "main")
    repo.start_run("docs", commit=commit, branch=branch, event=event).fail("docs", CONDA)
    return pull, f"/repos/{repo.state.full_name}/commits/{commit.sha}"


@pytest.mark.parametrize("event", ["push", "schedule", "merge_group"])
def test_a_writer_reruns_a_commit_that_no_pull_request_heads(world, repo, event):
    _, page = failed_without_a_pull(repo, event)
    world.settle()
    writer, reader = signed_in(world, "maintainer"), signed_in(world, "contributor")
    for path in (page, f"{page}/rerun", f"/repos/{repo.state.full_name}/jobs/{job_id(world, 'docs')}"):
        assert [f'action="{page}/rerun"' in person.get(path).text for person in (writer, reader)] == [True, False]
    assert "Only people with write access" in reader.submit(f"{page}/rerun")
    assert "The rerun is queued" in writer.submit(f"{page}/rerun", job=job_id(world, "docs"))
    assert (reruns(world), "being rerun" in writer.read(page)) == (1, True)


@pytest.mark.parametrize("is_delivered", [True, False])
def test_a_branchs_older_run_is_not_rerun(world, repo, is_delivered):
    _, page = failed_without_a_pull(repo, "push")
    world.settle()
    repo.start_run("docs", commit=repo.push())
    world.settle() if is_delivered else world.take_webhooks()
    writer = signed_in(world, "maintainer")
    assert ("Nothing was done" in writer.submit(f"{page}/rerun")) == is_delivered
    assert (reruns(world), "has run on a newer commit" in writer.read(page)) == (0, True)


def test_a_commit_that_has_left_the_queue_is_not_rerun(world, repo):
    pull, page = failed_without_a_pull(repo, "merge_group")
    pull.tell("dequeued", reason="CI_FAILURE")
    world.settle()
    assert "has left the merge queue" in signed_in(world, "maintainer").submit(f"{page}/rerun")
    assert reruns(world) == 0
