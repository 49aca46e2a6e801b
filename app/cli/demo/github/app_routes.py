"""The App's own settings, and its creation from a manifest."""

from app.cli.demo.github.credentials import issue_key
from app.cli.demo.github.hub import Attempt, Hub
from app.cli.demo.github.routing import Reply, Request, refusal, route
from app.cli.demo.github.shapes import Json, stamp
from app.cli.demo.github.state import INSTALLATION_ID


def _require_app(request: Request) -> Hub:
    if request.login != "app":
        raise refusal(401, "A JSON web token could not be decoded")
    return request.hub


def _app(hub: Hub) -> Json:
    return {**hub.shapes.app(hub.app_owner), "permissions": hub.app.permissions, "events": hub.app.events}


@route("GET", "/app")
def app(request: Request) -> Reply:
    return Reply(200, _app(_require_app(request)))


@route("POST", "/app-manifests/{code}/conversions")
def convert(request: Request) -> Reply:
    hub = request.hub
    if "manifest" not in hub.codes.pop(request.params["code"], {}):
        raise refusal(404)
    secrets = {name: getattr(hub.app, name) for name in ("client_id", "client_secret", "webhook_secret")}
    return Reply(201, {**_app(hub), **secrets, "pem": issue_key(hub)})


@route("GET", "/app/installations")
def installations(request: Request) -> Reply:
    hub = _require_app(request)
    grants = {"permissions": hub.app.accepted_permissions or hub.app.permissions, "events": hub.app.events}
    # The description asks an account to be a user and an enterprise at once.
    account = {**hub.shapes.profile(hub.app_owner), "name": hub.app_owner, "slug": hub.app_owner}
    installed = [INSTALLATION_ID] if hub.app.is_installed else []
    return request.page(
        installed, lambda number: {**hub.shapes.installation(number, hub.app_owner), **grants, "account": account}
    )


@route("GET", "/app/hook/config")
def hook(request: Request) -> Reply:
    url = _require_app(request).app.hook_url
    return Reply(200, {"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"})


@route("GET", "/app/hook/deliveries")
def deliveries(request: Request) -> Reply:
    return request.page(list(enumerate(_require_app(request).attempts, 1))[::-1], lambda entry: _attempt(*entry))


@route("GET", "/app/hook/deliveries/{delivery_id}")
def delivery(request: Request) -> Reply:
    attempt = request.find(dict(enumerate(_require_app(request).attempts, 1)), "delivery_id")
    exchange = {
        "request": {"headers": {}, "payload": attempt.delivery.payload},
        "response": {"headers": {}, "payload": ""},
    }
    return Reply(200, _attempt(int(request.params["delivery_id"]), attempt) | exchange)


def _attempt(number: int, attempt: Attempt) -> Json:
    return {
        "id": number,
        "guid": attempt.delivery.guid,
        "event": attempt.delivery.event,
        "redelivery": False,
        "delivered_at": stamp(attempt.at),
        "duration": 0.1,
        "status_code": attempt.status,
        "status": _status(attempt.status),
        **dict.fromkeys(("action", "installation_id", "repository_id")),
    }


def _status(code: int) -> str:
    return "OK" if 200 <= code < 300 else f"Invalid HTTP Response: {code}" if code else "failed to connect to host"
