"""The page on which people make and revoke their own tokens."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response

from app.web.access import Fields, SignedIn, View, see_other
from app.web.api.personal_tokens import make_token, revoke_token, tokens_of

PATH = "/tokens"
LIFETIMES_IN_DAYS = ("7", "30", "90")
MAX_TOKENS = 20
MAX_NAME = 60

router = APIRouter(prefix=PATH)


def _owner(view: SignedIn) -> View:
    if view.visitor.account_id is None or not view.visitor.secret:
        raise HTTPException(403, "A personal token has a GitHub account's rights, so sign in with GitHub to make one.")
    return view


Owner = Annotated[View, Depends(_owner)]


@router.get("")
def tokens(view: Owner) -> Response:
    return _page(view)


@router.post("")
def make(view: Owner, fields: Fields) -> Response:
    name, days = " ".join(fields.get("name", "").split()), fields.get("days", "")
    if not 0 < len(name) <= MAX_NAME or days not in LIFETIMES_IN_DAYS:
        return _page(view, fault=f"Give a name of up to {MAX_NAME} characters, and choose when it expires.")
    if len(tokens_of(view.services, view.visitor)) >= MAX_TOKENS:
        return _page(view, fault=f"You have {MAX_TOKENS} tokens, which is the limit. Revoke one first.")
    return _page(view, made=make_token(view.services, view.visitor, name, int(days), fields.get("act") == "yes"))


@router.post("/revoke")
def revoke(view: Owner, fields: Fields) -> Response:
    revoke_token(view.services, view.visitor, fields.get("digest", ""))
    return see_other(PATH)


def _page(view: View, made: str = "", fault: str = "") -> Response:
    return view.page(
        "tokens.html",
        400 if fault else 200,
        here=PATH,
        tokens=tokens_of(view.services, view.visitor),
        made=made,
        fault=fault,
        lifetimes=LIFETIMES_IN_DAYS,
        max_name=MAX_NAME,
        address=view.services.settings.public_url,
    )
