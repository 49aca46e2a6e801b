"""What the App asks of GitHub, how it is created from a manifest, and what GitHub says about it since."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx

from app.core.errors import RemoteError
from app.core.http_client import http_client
from app.core.settings import Settings
from app.integrations.github.connection import HEADERS, Connection
from app.integrations.github.payloads import App, Id, Payload, Time, User, parse

WEBHOOK_PATH = "/webhooks/github"
PERMISSIONS = {
    **dict.fromkeys(("actions", "checks", "pull_requests", "issues", "statuses"), "write"),
    **dict.fromkeys(("contents", "merge_queues", "metadata"), "read"),
}
EVENTS = (
    "workflow_job",
    "workflow_run",
    "pull_request",
    "pull_request_review",
    "issue_comment",
    "check_run",
    "status",
    "merge_group",
    "repository",
)


class NewApp(App):
    pem: str
    client_id: str
    client_secret: str
    webhook_secret: str | None = None


class Grants(Payload):
    html_url: str = ""
    permissions: dict[str, str] = {}  # noqa: RUF012
    events: list[str] = []  # noqa: RUF012


class Registration(App, Grants):
    pass


class Installed(Grants):
    id: Id
    account: User = User()
    suspended_at: Time | None = None


class Hook(Payload):
    url: str = ""


class HookDelivery(Payload):
    event: str = ""
    status: str = ""
    status_code: int = 0
    delivered_at: Time


def registration(own: Connection) -> Registration:
    return parse(Registration, own.get("/app"))


def installations(own: Connection) -> Iterator[Installed]:
    return (parse(Installed, item) for item in own.each("/app/installations"))


def hook(own: Connection) -> Hook:
    return parse(Hook, own.get("/app/hook/config"))


def last_delivery(own: Connection) -> HookDelivery | None:
    return next((parse(HookDelivery, item) for item in own.each("/app/hook/deliveries", per_page=1)), None)


def creation_page(settings: Settings, organisation: str) -> str:
    owner = f"/organizations/{quote(organisation, safe='')}" if organisation else ""
    return f"{settings.github_web_url}{owner}/settings/apps/new"


def convert_manifest(settings: Settings, code: str) -> NewApp:
    url = f"{settings.github_api_url}/app-manifests/{quote(code, safe='')}/conversions"
    return parse(NewApp, ask_once(settings, "POST", url, headers=HEADERS))


def ask_once(settings: Settings, method: str, url: str, headers: dict[str, str], **options: Any) -> Any:
    """For requests made before we have an identity. Their codes are good once, and stay out of messages."""
    try:
        with http_client(settings.ca_file) as client:
            response = client.request(method, url, headers=headers, **options)
        if not response.is_success:
            raise RemoteError(f"GitHub answered {response.status_code} {response.reason_phrase}", response.status_code)
        return response.json()
    except httpx.HTTPError as error:
        raise RemoteError(f"No answer from GitHub ({type(error).__name__})") from None
    except ValueError:
        raise RemoteError("GitHub's reply is not JSON") from None
