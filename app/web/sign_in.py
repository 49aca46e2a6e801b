"""Signing in, with GitHub or with the API token, and out."""

import secrets
from typing import Annotated
from urllib.parse import quote, unquote, urlencode

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import RedirectResponse

from app.core.errors import RemoteError
from app.integrations.github import oauth
from app.web.access import SIGN_IN_PATH, Anyone, Fields, View, local_path, see_other
from app.web.api.tables import Way
from app.web.api.visitors import COOKIE, LIFETIMES, TOKEN_HOLDER, is_api_token, is_same, sign_in, sign_out

_PENDING_COOKIE, _PENDING_SECONDS = "citriage_signing_in", 600

router = APIRouter()
Next = Annotated[str, Query(alias="next")]


@router.get(SIGN_IN_PATH)
def sign_in_page(view: Anyone, destination: Next = "/") -> Response:
    return _form(view, destination)


@router.post(SIGN_IN_PATH)
def with_token(view: Anyone, fields: Fields) -> Response:
    destination = fields.get("next", "/")
    is_right = is_api_token(view.services, fields.get("token", "").strip())
    if not view.request.app.state.sign_in_limits.attempt(view.request, is_right):
        return _form(view, destination, "That is not the value of `CITRIAGE_API_TOKEN`.")
    return admit(view, see_other(destination), Way.API_TOKEN, TOKEN_HOLDER)


@router.get("/signin/github")
def to_github(view: Anyone, destination: Next = "/") -> Response:
    settings = view.services.settings
    if not oauth.is_available(settings):
        raise HTTPException(404, "Signing in with GitHub is not set up here.")
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    response = RedirectResponse(oauth.authorization_page(settings, state, verifier), 303)
    pending = f"{state}.{verifier}.{quote(local_path(destination), safe='')}"
    _set_cookie(response, _PENDING_COOKIE, pending, _PENDING_SECONDS, _is_https(view))
    return response


@router.get(oauth.CALLBACK_PATH)
def from_github(view: Anyone, state: str = "", code: str = "") -> Response:
    expected, verifier, destination = [*view.request.cookies.get(_PENDING_COOKIE, "").split(".", 2), "", ""][:3]
    destination = unquote(destination)
    if not expected or not is_same(expected, state):
        return _form(view, destination, "That sign-in took too long, or began in another browser. Try again.")
    if not code:
        return _form(view, destination, "The sign-in was not approved on GitHub.")
    try:
        account = oauth.identify(view.services.settings, code, verifier)
    except RemoteError as error:
        return _form(view, destination, f"{error}. Try again.")
    response = see_other(destination)
    response.delete_cookie(_PENDING_COOKIE)
    return admit(view, response, Way.GITHUB, account.login, account.id)


@router.post("/signout")
def leave(view: Anyone) -> Response:
    sign_out(view.services, view.visitor.secret)
    response = see_other("/")
    response.delete_cookie(COOKIE)
    return response


def admit(view: View, response: Response, way: Way, login: str, account_id: int | None = None) -> Response:
    if view.visitor.secret:
        sign_out(view.services, view.visitor.secret)
    secret = sign_in(view.services, way, login, account_id)
    # The operator may set up over plain HTTP, at another address than the public one.
    is_public_address = f"https://{view.request.url.netloc}" == view.services.settings.public_url
    is_direct = way in (Way.SETTING_UP, Way.OPERATOR) and view.request.url.scheme == "http" and not is_public_address
    _set_cookie(response, COOKIE, secret, int(LIFETIMES[way].total_seconds()), _is_https(view) and not is_direct)
    return response


def _form(view: View, destination: str, fault: str = "") -> Response:
    settings, destination = view.services.settings, local_path(destination)
    # By way of the public address, where GitHub will send the browser back.
    github = f"{settings.public_url}/signin/github?{urlencode({'next': destination})}"
    ways = {"github": github if oauth.is_available(settings) else None, "has_token": settings.api_token is not None}
    status = 400 if fault else 200
    return view.page("signin.html", status, here=destination, fault=fault, is_connected=settings.is_connected, **ways)


def _is_https(view: View) -> bool:
    return view.request.url.scheme == "https" or (view.services.settings.public_url or "").startswith("https:")


def _set_cookie(response: Response, name: str, value: str, seconds: int, secure: bool) -> None:
    response.set_cookie(name, value, max_age=seconds, secure=secure, httponly=True, samesite="lax")
