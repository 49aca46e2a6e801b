"""From a fresh start to a working GitHub App, through GitHub's manifest flow."""

import base64
import json
import re
import secrets
from typing import Any
from urllib.parse import urlencode, urlsplit

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Response

from app.builds.services import Services
from app.builds.tables import Repository
from app.core.errors import RemoteError
from app.integrations.github import oauth, registration
from app.web.access import Anyone, Fields, Operator, View, see_other
from app.web.api.tables import Way
from app.web.api.visitors import OPERATOR, is_same, is_setup_link, sign_in
from app.web.headers import content_policy
from app.web.sign_in import admit
from app.web.stored_app import store_app

_ADDRESS = re.compile(r"https?://(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::\d{1,5})?")
_LOCAL = re.compile(r"localhost|.*\.local(?:host)?|::1|(?:127|10|0|192\.168|172\.(?:1[6-9]|2\d|3[01]))(?:\.\d+){2,3}")
# GitHub's limit on an App's name.
_MAX_NAME = 34

router = APIRouter(prefix="/setup")


def setup_link(services: Services, address: str) -> str:
    return f"{address}/setup/start?key={sign_in(services, Way.LINK, OPERATOR)}"


def next_step(services: Services, address: str) -> str | None:
    """What a start prints, until the first repository is known."""
    if not services.settings.is_connected:
        return f"To connect GitHub, open this link within an hour:\n\n  {setup_link(services, address)}"
    with services.database.read() as session:
        if session.scalar(sa.select(Repository.id).limit(1)):
            return None
    return f"No repository is known yet. For the next step, run `citriage doctor` or open:\n\n  {address}/status"


@router.get("/start")
def start(view: Anyone, key: str = "") -> Response:
    if not is_setup_link(view.services, key):
        is_done = view.services.settings.is_connected
        advice = "GitHub is already connected." if is_done else "Start citriage again for a new one."
        raise HTTPException(403, f"This set-up link no longer works. {advice}")
    return admit(view, see_other("/setup"), Way.SETTING_UP, OPERATOR)


@router.get("")
def form(view: Operator) -> Response:
    if view.services.settings.is_connected:
        return see_other("/status")
    address = view.services.settings.public_url or _origin(view)
    return _form(view, "" if _address_fault(view, address) else address, "")


@router.post("")
def to_github(view: Operator, fields: Fields) -> Response:
    """A page that passes the manifest on, since only the browser can bring it to GitHub."""
    settings = _unconnected(view).settings
    address = settings.public_url or fields.get("address", "").strip().rstrip("/")
    organisation = fields.get("organisation", "").strip().rstrip("/").rpartition("/")[2].removeprefix("@")
    if fault := _address_fault(view, address) or _organisation_fault(organisation):
        return _form(view, address, organisation, fault)
    query = urlencode({"state": _state(view, address)})
    target = f"{registration.creation_page(settings, organisation)}?{query}"
    manifest = json.dumps(_manifest(address, _origin(view), organisation))
    response = view.page("setup_leaving.html", target=target, manifest=manifest)
    # GitHub may redirect the form to an organisation's identity provider, wherever that is.
    response.headers["Content-Security-Policy"] = content_policy(f"'self' https: {settings.github_web_url}")
    return response


@router.get("/created")
def from_github(view: Operator, code: str = "", state: str = "") -> Response:
    services = _unconnected(view)
    address = _address_in(view, state)
    again = "Delete the App on GitHub and start again."
    try:
        app = registration.convert_manifest(services.settings, code)
    except RemoteError as error:
        if error.is_refusal:
            raise HTTPException(410, f"GitHub's code has been used, or is over an hour old. {again}") from None
        raise HTTPException(502, f"{error} when asked for the App's credentials. Reload this page.") from None
    if not app.webhook_secret:
        raise HTTPException(502, f"GitHub created the App without a webhook secret. {again}")
    try:
        store_app(services.settings.data_dir, app, address)
    except OSError as error:
        raise HTTPException(500, f"Cannot write to `CITRIAGE_DATA_DIR`: {error.strerror}. {again}") from None
    services.pick_up_credentials()
    return admit(view, see_other("/status"), Way.OPERATOR, OPERATOR)


def _manifest(address: str, origin: str, organisation: str) -> dict[str, Any]:
    return {
        # Names are unique across GitHub, whose page lets the operator change this one.
        "name": f"citriage-{organisation or secrets.token_hex(3)}"[:_MAX_NAME],
        "description": "Says which line broke a CI job, whose problem it is, and how we know.",
        "url": address,
        "public": False,
        "hook_attributes": {"url": address + registration.WEBHOOK_PATH, "active": True},
        "callback_urls": [address + oauth.CALLBACK_PATH],
        # These two return to where the operator is signed in.
        "redirect_url": f"{origin}/setup/created",
        "setup_url": f"{origin}/status",
        "default_permissions": registration.PERMISSIONS,
        "default_events": registration.EVENTS,
    }


def _form(view: View, address: str, organisation: str, fault: str = "") -> Response:
    fixed = view.services.settings.public_url
    values = {"address": fixed or address, "organisation": organisation, "is_fixed": bool(fixed), "fault": fault}
    return view.page("setup.html", 400 if fault else 200, permissions=registration.PERMISSIONS, **values)


def _unconnected(view: View) -> Services:
    if view.services.settings.is_connected:
        raise HTTPException(409, "GitHub is already connected.")
    return view.services


def _origin(view: View) -> str:
    """The browser's own word comes first, because a proxy may have changed the scheme and host."""
    origin = view.request.headers.get("origin", "")
    return origin if _ADDRESS.fullmatch(origin) else str(view.request.base_url).rstrip("/")


def _address_fault(view: View, address: str) -> str:
    if not _ADDRESS.fullmatch(address):
        return "Give the address as `https://HOST` or `https://HOST:PORT`, without a path."
    if view.services.settings.github_web_url == "https://github.com" and _LOCAL.fullmatch(
        urlsplit(address).hostname or ""
    ):
        return f"GitHub cannot reach `{address}`. Give the address of a proxy or a tunnel that leads here."
    return ""


def _organisation_fault(name: str) -> str:
    return "" if re.fullmatch(r"[\w-]{0,39}", name, re.ASCII) else "Give the organisation as in `github.com/NAME`."


def _state(view: View, address: str) -> str:
    """Brings the address back from GitHub, to this browser alone."""
    return view.visitor.proof(f"setup {address}") + base64.b16encode(address.encode()).decode()


def _address_in(view: View, state: str) -> str:
    try:
        address = base64.b16decode(state[len(view.visitor.proof("")) :]).decode()
    except ValueError:
        address = ""
    if not view.visitor.secret or not is_same(_state(view, address), state):
        raise HTTPException(403, "This App was not asked for from this browser. Start the set-up again.")
    return address
