"""A provider is one class and one line in the registry."""

import pytest

from app.builds.repositories import fetch_project
from app.core.errors import RemoteError
from app.integrations.providers import registry
from app.integrations.providers.interface import JobReport, NotOurs, Provider, RunReport, State
from tests.logs import CUSPARSE

ROOT = "https://abacus.example/builds/"


class Abacus(Provider):
    """A made-up CI system, whose links end in the commit that was built."""

    name = "abacus"
    title = "Abacus"

    @classmethod
    def owns(cls, settings, link):
        return link.startswith(ROOT)

    def follow(self, link, sha):
        if link != ROOT + sha:
            raise NotOurs("Abacus built another commit")
        run = RunReport(
            self.name, sha, "nightly", 1, State.FAILED, "pull_request_head", sha, "", None, "", link, None, None
        )
        return run, [JobReport(self.name, sha, run.id, 1, run.workflow, "link", sha, State.FAILED, link)]

    def download_log(self, job_id, file, max_bytes):
        file.write(CUSPARSE.encode())


@pytest.fixture
def abacus(monkeypatch):
    monkeypatch.setattr(registry, "PROVIDERS", [*registry.PROVIDERS, Abacus])


@pytest.mark.usefixtures("abacus")
def test_a_new_provider_gets_a_verdict_from_a_status(world, repo, pull):
    repo.set_status(pull.sha, "ci/abacus", "failure", ROOT + pull.sha)
    assert world.verdict(pull, "link") == "legit tentative"
    assert "cusparse" in world.comment(pull)
    pull.comment("maintainer", "/ci rerun failed")
    assert "rerun it in its own CI" in world.comment(pull)


@pytest.mark.usefixtures("abacus")
def test_a_link_that_the_provider_disowns_is_not_read(world, repo, pull):
    repo.set_status(pull.sha, "ci/abacus", "failure", ROOT + "0" * 40)
    assert world.verdict(pull, "ci/abacus") == "unknown tentative"
    assert "Abacus built another commit" in world.comment(pull)


def test_an_unknown_name_cannot_be_asked(world, repo, tmp_path):
    provider = fetch_project(world.services, repo.state.full_name).provider("abacus")
    with (tmp_path / "log").open("wb") as file, pytest.raises(RemoteError, match="cannot download logs"):
        provider.download_log("job#1", file, 100)
    assert (provider.tests("job#1"), world.jenkins.calls) == ([], [])


def test_every_provider_has_its_own_name_and_the_methods_that_it_declares():
    assert len({provider.name for provider in registry.PROVIDERS} - {""}) == len(registry.PROVIDERS)
    for provider in registry.PROVIDERS:
        needed = {"rebuild": ["rebuild", "backlog"], None: []}.get(provider.reruns_by, ["rerun", "run", "jobs"])
        needed += ["report_files", "download_report"] * provider.has_report_files
        needed += ["run", "jobs"] * provider.lists_jobs + ["download_log"] * (provider.logs_come_by == "download")
        assert [name for name in needed if getattr(provider, name) is getattr(Provider, name)] == []
