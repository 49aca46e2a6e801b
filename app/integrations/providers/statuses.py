"""Commit statuses and other Apps' check runs: how GitHub hears of CI systems other than its own."""

from dataclasses import dataclass
from datetime import datetime

from app.integrations.github import payloads
from app.integrations.providers.actions import CONCLUSIONS
from app.integrations.providers.interface import Provider, State

AUTOTESTER_CONTEXT = "citriage/autotester"
_OWN_CHECK = "citriage"
_ACTIONS_APP = "github-actions"
# Anything else is a failure. Jenkins reports a failed build as `error`.
_STATES = {"pending": State.RUNNING, "success": State.PASSED}


class StatusOnly(Provider):
    """The provider of a job that is known by its status alone."""

    name = "status"
    logs_come_by = None
    is_on_github = True


@dataclass(frozen=True)
class StatusReport:
    sha: str
    is_check: bool
    github_id: int
    name: str
    state: State
    url: str
    at: datetime | None


def read_status(sha: str, status: payloads.Status) -> StatusReport | None:
    """None for our own."""
    if status.context == AUTOTESTER_CONTEXT:
        return None
    state = _STATES.get(status.state, State.FAILED)
    return StatusReport(sha, False, status.id, status.context, state, _web_link(status.target_url), status.created_at)


def read_check(check: payloads.CheckRun) -> StatusReport | None:
    """None for our own, and for a job of GitHub Actions, which has events of its own."""
    # GitHub's description lets `app` be null.
    is_of_actions = check.app.slug == _ACTIONS_APP if check.app.slug else "/actions/runs/" in check.details_url
    if check.name == _OWN_CHECK or is_of_actions or not check.head_sha.isalnum():
        return None
    state = CONCLUSIONS.get(check.conclusion, State.FAILED)
    url, at = _web_link(check.details_url or check.html_url), check.completed_at or check.started_at
    return StatusReport(check.head_sha, True, check.id, check.name, state, url, at)


def _web_link(url: str) -> str:
    return url if url.startswith(("http://", "https://")) else ""
