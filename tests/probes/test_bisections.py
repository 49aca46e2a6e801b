"""When the service asks for a bisection, and who hears of its culprit."""

from dataclasses import dataclass

import pytest

from app.builds.options import OptionsError, read_options
from app.builds.repositories import open_project
from app.probes.planning import MAX_REPLAYS_PER_COMMIT
from app.probes.runners import revoke_runner
from app.probes.tables import Probe
from app.worker.broken_branch import broken_branch
from gpu_probes.models import Heartbeat, Progress
from gpu_probes.models.bisect import Bisection, Tried
from tests.integrations.github.openapi import exchange_faults
from tests.logs import COMPILE_ERROR, failing_test
from tests.probes.conftest import ScriptedRunner
from tests.web.browsing import PUBLIC_URL, Person, signed_in
from tests.worker.servers import recording_server

SAME, OTHER = failing_test(), failing_test(message="ZeroDivisionError: division by zero")
REPLAY = '[probes.replay]\ncommand = "pytest {test}"\n'
OPTIONS = REPLAY + "[probes.bisect]\nmax_builds = 12\nbudget_seconds = 900\n"


@dataclass
class Nightly:
    """The job passed, three commits landed, and it failed."""

    repo: object
    output: str = SAME

    def __post_init__(self):
        self.good = self.repo.push()
        self.repo.start_run("cuda", event="schedule").succeed()
        self.repo.push()
        self.pull = self.repo.open_pull()
        self.culprit, self.bad = self.pull.merge(), self.repo.push()
        self.repo.start_run("cuda", event="schedule").fail("cuda", self.output)

    def found(self, output=SAME):
        bisection = Bisection("", output=output, culprit=self.culprit.sha)
        return {"summary": f"Commit {self.culprit.sha[:7]} brought the failure in", "bisect": bisection}

    @property
    def comments(self):
        return [comment.body for comment in self.pull.state.comments]


@pytest.fixture
def repo(world):
    return world.repository(config=OPTIONS + "comment = true")


def test_the_culprit_is_named_in_the_alert_on_the_branch_page_and_on_pull_requests(make_world):
    with recording_server() as slack:
        world = make_world(alert_webhook_url=slack.url, public_url=PUBLIC_URL)
        repo = world.repository(config=OPTIONS + "comment = true")
        runner, nightly = ScriptedRunner(world, repo).register(), Nightly(repo)
        world.start_schedule()
        victim = repo.open_pull()
        victim.start_run("cuda").fail("cuda", SAME)
        assert "bisect_under_way" in world.evidence(victim)
        params = runner.answer(**nightly.found())["params"]
        assert (params["base"], params["head"]) == (nightly.good.sha, nightly.bad.sha)
        assert (params["max_builds"], params["budget_seconds"], params["runs"]) == (12, 900, 5)
        world.wait(minutes=2)
        short = nightly.culprit.sha[:7]
        assert world.verdict(victim) == "upstream confirmed"
        assert f"`{short}` brought the failure in. It came with PR `#1`" in world.comment(victim)
        assert f"{short} brought the failure in. It came with PR #1" in Person(world).read(
            f"/repos/{repo.state.full_name}/branches"
        )
        assert ["This pull request broke `cuda` on `main`" in body for body in nightly.comments] == [True]
        repo.start_run("cuda", commit=repo.push()).succeed()
        world.wait(minutes=2)
        broken, culprit, green = (body["text"] for _, body in slack.received)
    assert "is broken" in broken and f"{short} (pull request #1) broke cuda" in culprit and "green again" in green


def test_the_look_up_of_a_commits_pull_request_follows_githubs_description(world, repo, runner):
    runner.answer(**Nightly(repo).found())
    world.settle()
    exchanges = world.requests("GET", r"/commits/\w+/pulls")
    assert exchanges[0].body and not exchange_faults(exchanges)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (lambda nightly: nightly.found(OTHER), "probe_bisect_other_error"),
        (lambda nightly: nightly.found() | {"outcome": "inconclusive"}, "probe_bisect_inconclusive"),
        (lambda nightly: {}, "probe_bisect_inconclusive"),
    ],
)
def test_nobody_is_blamed_for_another_error_or_without_an_answer(world, repo, runner, propose, answer, kind):
    nightly = Nightly(repo)
    runner.answer(**answer(nightly))
    victim, _ = propose(SAME)
    evidence = world.evidence(victim)
    assert kind in evidence and "bisect_culprit" not in evidence
    assert (world.verdict(victim), nightly.comments) == ("upstream confirmed", [])
    assert [trouble.key for trouble in broken_branch(open_project(world.services, repo.state.id))] == ["base"]


def test_the_comment_on_the_culprit_is_opt_in_and_is_sent_once(world, repo, runner, make_runner, monkeypatch):
    quiet = Nightly(world.repository(config=OPTIONS))
    make_runner(quiet.repo, name="other").answer(**quiet.found())
    nightly = Nightly(repo)
    monkeypatch.setattr(world, "tasks_must_succeed", False)
    world.github.misbehave("POST", "/comments$", status=502, takes_effect=True)
    runner.answer(**nightly.found())
    world.settle()
    assert (len(quiet.comments), len(nightly.comments)) == (0, 1)


def test_a_breakage_is_bisected_once_until_a_writer_asks_again(world, repo, runner, propose):
    Nightly(repo)
    first = runner.answer("inconclusive", "The budget of 12 builds is spent")
    world.wait(hours=30)
    repo.start_run("cuda", commit=repo.push()).fail("cuda", SAME)
    victim, _ = propose(SAME)
    victim.comment("contributor", "/ci bisect")
    assert runner.lease() is None
    assert "needs write access" in world.replies(victim)[0]
    assert "The budget of 12 builds is spent" in world.comment(victim)
    victim.comment("maintainer", "/ci bisect cuda")
    assert runner.answer("inconclusive") == first
    assert runner.lease() is None


def test_a_later_breakage_does_not_inherit_the_culprit(world, repo, runner, propose):
    runner.answer(**Nightly(repo).found())
    later = Nightly(repo)
    victim, _ = propose(SAME)
    assert "bisect_culprit" not in world.evidence(victim)
    assert runner.lease()["request"]["params"]["head"] == later.bad.sha


def test_one_breakage_gets_only_a_few_bisections(world, repo, runner):
    tests = [failing_test(f"test_{number}", f"{name}Error: no") for number, name in enumerate("ABCDEF")]
    Nightly(repo, "".join(tests))
    repo.start_run("cuda", commit=repo.push()).fail("cuda", "".join(reversed(tests)))
    world.settle()
    assert len(world.rows(Probe)) == MAX_REPLAYS_PER_COMMIT


@pytest.mark.parametrize(
    ("config", "output"), [(REPLAY, SAME), ("shadow = true\n" + OPTIONS, SAME), (OPTIONS, COMPILE_ERROR)]
)
def test_what_is_not_bisected(world, make_runner, config, output):
    runner = make_runner(repo := world.repository(config=config))
    Nightly(repo, output)
    assert runner.lease() is None


def test_another_branch_is_not_bisected(world, repo, runner):
    repo.start_run("cuda", commit=repo.push("topic"), branch="topic").succeed()
    repo.start_run("cuda", commit=repo.push("topic"), branch="topic").fail("cuda", SAME)
    assert runner.lease() is None
    assert world.rows(Probe) == []


def test_the_button_starts_one_that_is_not_automatic(make_world):
    world = make_world(public_url=PUBLIC_URL)
    repo = world.repository(config=OPTIONS + "automatic = false")
    runner, nightly = ScriptedRunner(world, repo).register(), Nightly(repo)
    assert runner.lease() is None
    root, writer = f"/repos/{repo.state.full_name}", signed_in(world, "maintainer")
    button = f"{root}/commits/{nightly.bad.sha}/bisect"
    assert button in writer.get(f"{root}/branches").text and button in writer.get(button).text
    assert "needs write access" in signed_in(world, "contributor").submit(button)
    assert "The bisection is requested" in writer.submit(button)
    assert runner.heartbeat(runner.lease(), json=Heartbeat(Progress("Build 3")).to_json()) == 204
    assert "Build 3" in writer.read(f"{root}/runners")


def test_commits_that_a_force_push_removed_are_not_run(world, repo, runner, propose):
    nightly = Nightly(repo)
    victim, _ = propose(SAME)
    world.settle()
    repo.state.branches["main"] = nightly.good
    assert runner.lease() is None
    assert "force-pushed" in world.evidence(victim)["probe_bisect_inconclusive"]


@pytest.mark.parametrize("is_revoked", [False, True])
def test_a_lost_lease_resumes_on_another_runner(world, repo, runner, make_runner, is_revoked):
    nightly = Nightly(repo)
    lease = runner.lease()
    beat = Heartbeat(Progress("Build 1", Bisection("q", commits=(Tried(nightly.bad.sha, 1, failures=5),)))).to_json()
    statuses = [runner.heartbeat(lease, json=body) for body in (beat, None, {"progress": 7})]
    assert (lease["progress"], statuses) == (None, [204, 204, 400])
    world.wait(minutes=2)
    if is_revoked:
        revoke_runner(world.services, runner.name)
    assert make_runner(repo, name="gpu-02").lease()["progress"] == (None if is_revoked else beat["progress"])


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[probes.bisect]", r"needs \[probes.replay\]"),
        (REPLAY.replace("{", "-k={") + '[probes.stress]\ncollect = "ls"', "whole argument"),
        (REPLAY + "[probes.bisect]\nconfidence = 100", "confidence: .* from 50 to 99"),
        (REPLAY + "[probes.bisect]\nbudget_seconds = 80000", "budget_seconds: .* 18000"),
    ],
)
def test_a_bad_budget_is_named(config, cause):
    with pytest.raises(OptionsError, match=cause):
        read_options(config.encode())
