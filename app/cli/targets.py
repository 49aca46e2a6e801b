"""Reads which repository or pull request a command is about, and with which token."""

import os
import re
import subprocess
from subprocess import DEVNULL
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from app.core.errors import RemoteError, UserError

if TYPE_CHECKING:
    from app.builds.project import Project
    from app.builds.services import Services
    from app.core.settings import Settings

_NAME = r"(?:(?:https?://)?(?P<host>[^/\s]+\.[^/\s]+|[^/\s]+:\d+)/)?(?P<name>[\w-]+/[\w.-]+?)(?:\.git)?"
_PULL = re.compile(_NAME + r"(?:#|/pulls?/)(?P<number>\d{1,10})(?:[/?#].*)?")
_REPOSITORY = re.compile(_NAME + r"/?")


def parse_pull(text: str) -> tuple[str | None, str, int]:
    if not (match := _PULL.fullmatch(text.strip())):
        raise UserError(f"{text!r} is not a pull request. Write OWNER/REPO#NUMBER, or give its URL.")
    return match["host"], match["name"], int(match["number"])


def parse_repository(text: str) -> tuple[str | None, str]:
    if not (match := _REPOSITORY.fullmatch(text.strip())):
        raise UserError(f"{text!r} is not a repository. Write OWNER/REPO, or give its URL.")
    return match["host"], match["name"]


def settings_for(host: str | None) -> "Settings":
    """The token goes only to the configured API, never to a host that a URL names."""
    from app.core.settings import load_settings

    settings = load_settings()
    is_dotcom = settings.github_api_url == "https://api.github.com"
    if is_dotcom and host and host.lower().removeprefix("www.") != "github.com":
        raise UserError(f"For {host}, set CITRIAGE_GITHUB_API_URL=https://{host}/api/v3 and CITRIAGE_GITHUB_TOKEN.")
    if settings.github_token or settings.github_app_id:
        return settings
    if is_dotcom and (token := os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")):
        return load_settings(github_token=token)
    if token := _token_of_gh(settings.github_api_url):
        return load_settings(github_token=token)
    raise UserError(
        "Set CITRIAGE_GITHUB_TOKEN to a token that can read the repository, or run `gh auth login`: "
        "GitHub serves no log without one."
    )


def _token_of_gh(api_url: str) -> str:
    """A checkout's own .env may have named the API, so this takes only a token that gh holds for that very host."""
    address = urlsplit(api_url)
    if address.scheme != "https" and address.hostname not in ("localhost", "127.0.0.1"):
        return ""
    host = address.netloc.removeprefix("api.")
    # gh gives the tokens in its variables for any host.
    is_meant = os.environ.get("GH_HOST") == host
    environment = {name: value for name, value in os.environ.items() if is_meant or not name.endswith("_TOKEN")}
    command = ["gh", "auth", "token", f"--hostname={host}"]
    try:
        return subprocess.check_output(command, env=environment, stdin=DEVNULL, stderr=DEVNULL, text=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return ""


def private_copy(settings: "Settings", **changes: Any) -> "Settings":
    """The same credentials with a database of its own, so that a running service's is left alone."""
    return settings.model_copy(update={"database_url": None, "log_store_url": None, **changes})


def project_named(services: "Services", name: str) -> "Project":
    from app.builds.repositories import fetch_project, with_current_options

    try:
        return with_current_options(fetch_project(services, name))
    except RemoteError as error:
        if error.status == 404:
            raise UserError(f"There is no repository {name}, or the token cannot see it.") from None
        raise
