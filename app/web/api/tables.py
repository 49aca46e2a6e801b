from datetime import datetime
from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import Table


class Way(StrEnum):
    """How someone signed in."""

    GITHUB = "github"
    API_TOKEN = "api_token"
    # The printed set-up link itself, which no cookie can be.
    LINK = "link"
    # By that link. It ends once credentials exist.
    SETTING_UP = "setting_up"
    # The browser that finished the set-up.
    OPERATOR = "operator"


class SignIn(Table):
    __tablename__ = "sign_ins"

    # Of the cookie, so that a copy of the database signs nobody in.
    digest: Mapped[str] = mapped_column(primary_key=True)
    way: Mapped[Way]
    login: Mapped[str]
    # GitHub's id, because a login can pass to someone else.
    account_id: Mapped[int | None]
    # Ties the sign-in to the API token of its time, so that changing the token ends it.
    token_proof: Mapped[str | None]
    expires_at: Mapped[datetime]


class PersonalToken(Table):
    """It holds no rights of its own: GitHub is asked what its owner may do."""

    __tablename__ = "personal_tokens"

    digest: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    login: Mapped[str]
    account_id: Mapped[int]
    # Whether it may rerun jobs and start probes.
    may_act: Mapped[bool]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
