"""The stand-in's pages for a browser: creating and installing an App, and signing in."""

import base64
import hashlib
import json
import re
from html import escape
from urllib.parse import urlencode
from uuid import uuid4

from app.cli.demo.github.hub import AppSettings
from app.cli.demo.github.routing import Reply, Request

# Whom a visitor can be, besides those with a role in a repository.
_ACCOUNTS = {"maintainer": "can write", "contributor": "opened a pull request", "visitor": "has no rights"}
_STYLE = "body{font:16px/1.5 system-ui;max-width:26em;margin:12vh auto;padding:1em}li{margin:.6em 0}"


def answer_page(request: Request) -> Reply | None:
    line = f"{request.method} {request.path}"
    if creation := re.fullmatch(r"POST (?:/organizations/([^/]+))?/settings/apps/new", line):
        return _review_manifest(request, creation[1])
    pages = {
        "GET /apps/citriage/installations/new": _offer_installation,
        "POST /apps/citriage/installations": _install,
        "GET /login/oauth/authorize": _authorize,
        "POST /login/oauth/access_token": _grant_token,
    }
    return pages[line](request) if line in pages else None


def _review_manifest(request: Request, organisation: str | None) -> Reply:
    hub, manifest, code = request.hub, json.loads(request.body["manifest"]), uuid4().hex
    hub.app_owner = organisation or hub.app_owner
    hub.app = AppSettings(
        permissions=manifest["default_permissions"],
        events=manifest["default_events"],
        hook_url=manifest["hook_attributes"]["url"],
        callback_urls=manifest["callback_urls"],
        setup_url=manifest["setup_url"],
        is_public=manifest["public"],
        is_installed=False,
    )
    hub.codes[code] = {"manifest": manifest["name"]}
    back = f"{manifest['redirect_url']}?{urlencode({'code': code, 'state': request.query['state']})}"
    return _page(manifest["name"], f'<a href="{escape(back)}">Create GitHub App for {escape(hub.app_owner)}</a>')


def _offer_installation(_request: Request) -> Reply:
    return _page("Install", '<form method="post" action="../installations"><button>Install</button></form>')


def _install(request: Request) -> Reply:
    request.hub.app.is_installed = True
    return Reply(302, b"", {"Location": f"{request.hub.app.setup_url}?setup_action=install"})


def _authorize(request: Request) -> Reply:
    """With `login` it signs that account in; without, it offers some."""
    hub, query = request.hub, request.query
    if query.get("client_id") != hub.app.client_id or query.get("redirect_uri") not in hub.app.callback_urls:
        return Reply(404, b"The redirect_uri is not associated with this application.")
    if "login" not in query:
        links = (
            f'<li><a href="?{escape(urlencode({**query, "login": login}))}">{login}</a>, who {about}'
            for login, about in _ACCOUNTS.items()
        )
        return _page("Sign in as", f"<ul>{''.join(links)}</ul>")
    hub.codes[code := uuid4().hex] = query
    back = f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
    return Reply(302, b"", {"Location": back})


def _grant_token(request: Request) -> Reply:
    hub, form = request.hub, request.body
    if (form.get("client_id"), form.get("client_secret")) != (hub.app.client_id, hub.app.client_secret):
        return Reply(200, {"error": "incorrect_client_credentials"})
    asked, digest = hub.codes.pop(form.get("code"), {}), hashlib.sha256(form.get("code_verifier", "").encode())
    if asked.get("code_challenge") != base64.urlsafe_b64encode(digest.digest()).decode().rstrip("="):
        return Reply(200, {"error": "bad_verification_code"})
    hub.tokens[token := f"ghu_{uuid4().hex}"] = (asked["login"], None)
    return Reply(200, {"access_token": token, "token_type": "bearer", "scope": ""})


def _page(heading: str, content: str) -> Reply:
    head = f'<!doctype html><meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
    html = f"{head}<title>GitHub stand-in</title><p>This stands in for GitHub.<h1>{escape(heading)}</h1>{content}"
    return Reply(200, html.encode(), {"Content-Type": "text/html; charset=utf-8"})
