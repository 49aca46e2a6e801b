"""Tokens that stand for one person, for their terminal and their coding agents."""

import secrets
from datetime import timedelta

import sqlalchemy as sa

from app.builds.services import Services
from app.web.api.tables import PersonalToken
from app.web.api.visitors import Visitor, digest

PREFIX = "citriage_personal_"


def make_token(services: Services, owner: Visitor, name: str, days: int, may_act: bool) -> str:
    """Return the token, which is not stored."""
    token, now = PREFIX + secrets.token_urlsafe(32), services.clock.now()
    who = {"login": owner.login, "account_id": owner.account_id}
    when = {"created_at": now, "expires_at": now + timedelta(days=days)}
    with services.database.write() as session:
        session.execute(sa.delete(PersonalToken).where(PersonalToken.expires_at <= now))
        session.add(PersonalToken(digest=digest(token), name=name, may_act=may_act, **who, **when))
    return token


def tokens_of(services: Services, owner: Visitor) -> list[PersonalToken]:
    query = _unexpired(services).filter_by(account_id=owner.account_id).order_by(PersonalToken.created_at.desc())
    with services.database.read() as session:
        return list(session.scalars(query))


def revoke_token(services: Services, owner: Visitor, token_digest: str) -> None:
    with services.database.write() as session:
        session.execute(sa.delete(PersonalToken).filter_by(digest=token_digest, account_id=owner.account_id))


def find_holder(services: Services, token: str) -> Visitor | None:
    """The visitor has no cookie's secret, so a token can send no form, and so make no further token."""
    with services.database.read() as session:
        found = session.scalar(_unexpired(services).filter_by(digest=digest(token)))
    return Visitor(found.login, found.account_id, may_act=found.may_act) if found else None


def _unexpired(services: Services) -> sa.Select[PersonalToken]:
    return sa.select(PersonalToken).where(PersonalToken.expires_at > services.clock.now())
