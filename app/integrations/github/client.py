"""Who we are to GitHub: an App with a token per installation, or a plain token."""

import threading
import time
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from app.core.clock import Clock
from app.core.database import Database
from app.core.errors import RemoteError, UserError
from app.core.http_client import http_client
from app.core.settings import Settings
from app.integrations.github.connection import Connection, TokenSource
from app.integrations.github.etags import PageCache
from app.integrations.github.ledger import Ledger
from app.integrations.github.limits import Allowance
from app.integrations.github.payloads import App, Installation, InstallationToken, User, parse
from app.integrations.github.repository import RepositoryApi

# GitHub allows 10 minutes, and asks for a minute's allowance for clocks that differ.
JWT_SECONDS = 540
CLOCK_DRIFT_SECONDS = 60
RENEW_EARLY = timedelta(minutes=5)
# The one plain token that may not ask who it is: a workflow's own.
ACTIONS_BOT = "github-actions[bot]"


class GitHub:
    def __init__(self, settings: Settings, clock: Clock, database: Database | None = None) -> None:
        self._clock, self._database = clock, database
        self._http = http_client(settings.ca_file)
        self._cache = PageCache()
        self._token_lock = threading.Lock()
        self.use(settings)

    def use(self, settings: Settings) -> None:
        """Take on the identity in these settings."""
        key = _read_key(settings.github_private_key_file) if settings.github_private_key_file else None
        self._settings, self._key = settings, key
        # As the App itself, or with the plain token.
        self.own = self._connect(self._app_token, None) if key else self._connect(self._plain_token, "token")
        self._installations: dict[int, Connection] = {}
        self._tokens: dict[int, tuple[str, datetime]] = {}
        self._app: App | None = None
        self._login: str | None = None

    @property
    def is_app(self) -> bool:
        return self._key is not None

    @property
    def is_fine_grained(self) -> bool:
        """Such a personal token has no permission for the Checks API."""
        token = self._settings.github_token
        return token is not None and token.get_secret_value().strip().startswith("github_pat_")

    def app(self) -> App:
        self._app = self._app or parse(App, self.own.get("/app"))
        return self._app

    def login(self) -> str:
        """The account that our comments appear under."""
        self._login = self._login or (f"{self.app().slug}[bot]" if self.is_app else self._token_owner())
        return self._login

    def installation_of(self, full_name: str) -> int | None:
        if not self.is_app:
            return None
        return parse(Installation, self.own.get(f"/repos/{quote(full_name)}/installation")).id

    def repository(self, full_name: str, installation_id: int | None) -> RepositoryApi:
        installation_id = (installation_id or self.installation_of(full_name)) if self.is_app else None
        return RepositoryApi(self.own if installation_id is None else self.installation(installation_id), full_name)

    def installation(self, installation_id: int) -> Connection:
        connection = self._connect(
            partial(self._installation_token, installation_id), f"installation {installation_id}"
        )
        return self._installations.setdefault(installation_id, connection)

    def close(self) -> None:
        self._http.close()

    def _connect(self, token: TokenSource, account: str | None) -> Connection:
        ledger = Ledger(self._database, account) if self._database and account else None
        allowance = Allowance(self._clock, ledger, self._settings.writes_per_minute)
        return Connection(self._http, self._settings.github_api_url, token, self._clock, self._cache, allowance)

    def _token_owner(self) -> str:
        try:
            return parse(User, self.own.get("/user")).login
        except RemoteError as error:
            if error.status == 403:
                return ACTIONS_BOT
            raise

    def _plain_token(self, _refused: str | None) -> str:
        if self._settings.github_token is None:
            raise RemoteError("Set CITRIAGE_GITHUB_TOKEN, or CITRIAGE_GITHUB_APP_ID with its private key")
        return self._settings.github_token.get_secret_value().strip()

    def _app_token(self, _refused: str | None) -> str:
        now = int(time.time())
        claims = {"iss": self._settings.github_app_id, "iat": now - CLOCK_DRIFT_SECONDS, "exp": now + JWT_SECONDS}
        return jwt.encode(claims, self._key or "", algorithm="RS256")

    def _installation_token(self, installation_id: int, refused: str | None) -> str:
        with self._token_lock:
            token, expires_at = self._tokens.get(installation_id, (None, self._clock.now()))
            if token is None or token == refused or expires_at - RENEW_EARLY <= self._clock.now():
                # A spare token does no harm, so this POST may be repeated.
                reply = self.own.send("POST", f"/app/installations/{installation_id}/access_tokens", repeatable=True)
                fresh = parse(InstallationToken, reply)
                token = fresh.token
                self._tokens[installation_id] = (token, fresh.expires_at)
            return token


def _read_key(path: Path) -> RSAPrivateKey:
    try:
        return _parse_key(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read CITRIAGE_GITHUB_PRIVATE_KEY_FILE ({path}): {error.strerror}") from None
    except (ValueError, TypeError):
        raise UserError(f"CITRIAGE_GITHUB_PRIVATE_KEY_FILE ({path}) is not the App's private key in PEM form") from None


@cache
def _parse_key(text: str) -> RSAPrivateKey:
    """Once, because checking a key takes far longer than signing with it."""
    key = load_pem_private_key(text.encode(), password=None)
    if not isinstance(key, RSAPrivateKey):
        raise TypeError("not an RSA key")
    return key
