"""A commit's statuses, and the check runs of every App."""

from collections.abc import Iterator

from app.integrations.github import payloads
from app.integrations.github.payloads import parse
from app.integrations.github.repository import RepositoryApi

MAX_DESCRIPTION_LENGTH = 140


def statuses(api: RepositoryApi, sha: str) -> Iterator[payloads.Status]:
    return (parse(payloads.Status, item) for item in api.connection.each(f"{api.path}/commits/{sha}/statuses"))


def check_runs(api: RepositoryApi, sha: str) -> Iterator[payloads.CheckRun]:
    items = api.connection.each(f"{api.path}/commits/{sha}/check-runs", "check_runs")
    return (parse(payloads.CheckRun, item) for item in items)


def set_status(api: RepositoryApi, sha: str, context: str, state: str, description: str, url: str) -> None:
    body = {"context": context, "state": state, "description": description[:MAX_DESCRIPTION_LENGTH]}
    # GitHub shows only a context's latest status, so a repeat does no harm.
    api.connection.send("POST", f"{api.path}/statuses/{sha}", {**body, "target_url": url or None}, repeatable=True)
