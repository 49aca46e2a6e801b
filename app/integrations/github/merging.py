"""What merging a pull request needs."""

from app.integrations.github import payloads
from app.integrations.github.payloads import Payload, parse
from app.integrations.github.repository import RepositoryApi

_RETARGETED = ("base_ref_changed", "automatic_base_change_succeeded")


class IssueEvent(Payload):
    event: str = ""
    actor: payloads.User = payloads.User()
    label: payloads.Label | None = None


def labeller(api: RepositoryApi, number: int, label: str) -> str | None:
    """Who set the label last. Nobody, if the target branch has changed since: the author alone can do that."""
    login = None
    for item in api.connection.each(f"{api.path}/issues/{number}/events"):
        event = parse(IssueEvent, item)
        if event.event in _RETARGETED:
            login = None
        elif event.event == "labeled" and event.label and event.label.name == label:
            login = event.actor.login
    return login


def merge(api: RepositoryApi, number: int, sha: str, method: str) -> None:
    """GitHub refuses if the head is no longer `sha`."""
    api.connection.send(
        "PUT", f"{api.path}/pulls/{number}/merge", {"sha": sha, "merge_method": method}, repeatable=False
    )
