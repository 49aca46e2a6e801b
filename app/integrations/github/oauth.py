"""Signing in with GitHub. A person's token is used once, to learn who they are, and is not kept."""

import base64
import hashlib
from urllib.parse import urlencode

from app.core.errors import RemoteError
from app.core.settings import Settings
from app.integrations.github.connection import HEADERS
from app.integrations.github.payloads import Id, Payload, parse
from app.integrations.github.registration import ask_once

CALLBACK_PATH = "/signin/github/callback"


class Account(Payload):
    id: Id
    login: str


class _Grant(Payload):
    access_token: str = ""
    error: str = "no token"


def is_available(settings: Settings) -> bool:
    return bool(settings.public_url and settings.github_client_id and settings.github_client_secret)


def authorization_page(settings: Settings, state: str, verifier: str) -> str:
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    query = {**_client(settings), "state": state, "code_challenge": challenge, "code_challenge_method": "S256"}
    return f"{settings.github_web_url}/login/oauth/authorize?{urlencode(query)}"


def identify(settings: Settings, code: str, verifier: str) -> Account:
    secret = settings.github_client_secret.get_secret_value() if settings.github_client_secret else ""
    form = {**_client(settings), "client_secret": secret, "code": code, "code_verifier": verifier}
    url = f"{settings.github_web_url}/login/oauth/access_token"
    # A refusal comes with status 200.
    grant = parse(_Grant, ask_once(settings, "POST", url, {"Accept": "application/json"}, data=form))
    if not grant.access_token:
        raise RemoteError(f"GitHub refused the sign-in ({grant.error})", 401)
    headers = {**HEADERS, "Authorization": f"Bearer {grant.access_token}"}
    return parse(Account, ask_once(settings, "GET", f"{settings.github_api_url}/user", headers))


def _client(settings: Settings) -> dict[str, str]:
    return {"client_id": settings.github_client_id or "", "redirect_uri": f"{settings.public_url}{CALLBACK_PATH}"}
