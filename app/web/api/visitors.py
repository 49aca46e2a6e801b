"""Who is asking: sign-ins, and the secrets that stand for them."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field
from datetime import timedelta

import sqlalchemy as sa

from app.builds.services import Services
from app.web.api.tables import SignIn, Way

COOKIE = "citriage_session"
LIFETIMES = {
    Way.GITHUB: timedelta(days=14),
    Way.API_TOKEN: timedelta(days=14),
    Way.LINK: timedelta(hours=1),
    Way.SETTING_UP: timedelta(hours=12),
    Way.OPERATOR: timedelta(hours=12),
}
# No GitHub login has a space, so neither can be taken for a pull request's author.
TOKEN_HOLDER, OPERATOR = "API token", "the operator"


@dataclass(frozen=True)
class Visitor:
    login: str | None = None
    account_id: int | None = None
    is_admin: bool = False
    # The cookie's value.
    secret: str = field(default="", repr=False)
    # False for the holder of a read-only personal token.
    may_act: bool = True

    def proof(self, purpose: str) -> str:
        """A value that only this visitor's pages can hold."""
        return _sign(self.secret, purpose)


STRANGER = Visitor()


def is_api_token(services: Services, given: str) -> bool:
    token = services.settings.api_token
    return token is not None and is_same(token.get_secret_value(), given)


def is_same(secret: str, given: str) -> bool:
    return hmac.compare_digest(digest(secret), digest(given))


def sign_in(services: Services, way: Way, login: str, account_id: int | None = None) -> str:
    """Return the secret that stands for the new sign-in."""
    secret, now = secrets.token_urlsafe(32), services.clock.now()
    proof = _token_proof(services, secret) if way == Way.API_TOKEN else None
    who = {"login": login, "account_id": account_id, "token_proof": proof}
    with services.database.write() as session:
        session.execute(sa.delete(SignIn).where(SignIn.expires_at <= now))
        session.add(SignIn(digest=digest(secret), way=way, expires_at=now + LIFETIMES[way], **who))
    return secret


def sign_out(services: Services, secret: str) -> None:
    with services.database.write() as session:
        session.execute(sa.delete(SignIn).filter_by(digest=digest(secret)))


def find_visitor(services: Services, secret: str) -> Visitor:
    found = _find(services, secret) if secret else None
    if found is None or found.way == Way.LINK:
        return STRANGER
    return Visitor(found.login, found.account_id, found.way != Way.GITHUB, secret)


def is_setup_link(services: Services, secret: str) -> bool:
    found = _find(services, secret)
    return found is not None and found.way == Way.LINK


def _find(services: Services, secret: str) -> SignIn | None:
    with services.database.read() as session:
        found = session.get(SignIn, digest(secret))
    if found is None or found.expires_at <= services.clock.now():
        return None
    if found.way in (Way.LINK, Way.SETTING_UP) and services.settings.is_connected:
        return None
    if found.way == Way.API_TOKEN and found.token_proof != _token_proof(services, secret):
        return None
    return found


def _token_proof(services: Services, secret: str) -> str | None:
    token = services.settings.api_token
    return _sign(secret, token.get_secret_value()) if token else None


def _sign(secret: str, text: str) -> str:
    return hmac.new(secret.encode(errors="replace"), text.encode(), hashlib.sha256).hexdigest()


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
