"""A repository's issues."""

from collections.abc import Iterator
from datetime import datetime

from app.integrations.github.payloads import Id, Payload, User, parse
from app.integrations.github.repository import RepositoryApi


class Issue(Payload):
    number: Id
    html_url: str = ""
    body: str = ""
    user: User = User()


def issues_since(api: RepositoryApi, creator: str, since: datetime) -> Iterator[Issue]:
    filters = {"creator": creator, "state": "all", "since": since.strftime("%Y-%m-%dT%H:%M:%SZ")}
    return (parse(Issue, item) for item in api.connection.each(f"{api.path}/issues", None, **filters))


def create_issue(api: RepositoryApi, title: str, body: str, labels: list[str]) -> Issue:
    reply = api.connection.send("POST", f"{api.path}/issues", {"title": title, "body": body, "labels": labels})
    return parse(Issue, reply)


def update_issue(api: RepositoryApi, number: int, body: str, is_open: bool) -> None:
    state = (
        {"state": "open", "state_reason": "reopened"} if is_open else {"state": "closed", "state_reason": "completed"}
    )
    api.connection.send("PATCH", f"{api.path}/issues/{number}", {"body": body, **state})
