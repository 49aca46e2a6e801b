"""The endpoints that say what we missed."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from app.integrations.github import payloads
from app.integrations.github.connection import Connection
from app.integrations.github.payloads import Id, Payload, Time, parse
from app.integrations.github.repository import RepositoryApi


class HookDelivery(Payload):
    id: int
    guid: str
    event: str
    delivered_at: Time


class Installed(Payload):
    id: Id
    suspended_at: Time | None = None


class RecentComment(payloads.Comment):
    issue_url: str = ""


class IssueEvent(Payload):
    id: Id
    event: str = ""
    actor: payloads.User = payloads.User()
    label: payloads.Label | None = None
    created_at: Time


def hook_deliveries(app: Connection) -> Iterator[HookDelivery]:
    """Newest first."""
    return (parse(HookDelivery, item) for item in app.each("/app/hook/deliveries"))


def hook_payload(app: Connection, delivery: HookDelivery) -> Any:
    return (app.get(f"/app/hook/deliveries/{delivery.id}").get("request") or {}).get("payload")


def installations(app: Connection) -> list[Installed]:
    return [parse(Installed, item) for item in app.each("/app/installations")]


def installed_repositories(installation: Connection) -> list[payloads.Repository]:
    return [
        parse(payloads.Repository, item) for item in installation.each("/installation/repositories", "repositories")
    ]


def user_repositories(token: Connection) -> list[payloads.Repository]:
    return [parse(payloads.Repository, item) for item in token.each("/user/repos")]


def comments_since(api: RepositoryApi, since: datetime) -> Iterator[RecentComment]:
    items = api.connection.each(f"{api.path}/issues/comments", since=since.strftime("%Y-%m-%dT%H:%M:%SZ"))
    return (parse(RecentComment, item) for item in items)


def issue_events(api: RepositoryApi, number: int) -> list[IssueEvent]:
    """Oldest first."""
    return [parse(IssueEvent, item) for item in api.connection.each(f"{api.path}/issues/{number}/events")]
