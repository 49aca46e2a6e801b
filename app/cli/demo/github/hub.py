"""The stand-in's state, its clock and the webhooks that it owes."""

import itertools
import json
import threading
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from app.cli.demo.github.shapes import Json, Shapes
from app.cli.demo.github.state import INSTALLATION_ID, Machine, Repository
from app.core.clock import Clock
from app.integrations.github.registration import EVENTS, PERMISSIONS
from app.integrations.github.webhooks import sign


@dataclass(frozen=True)
class Delivery:
    guid: str
    event: str
    payload: Json

    def request(self, secret: str) -> dict[str, Any]:
        """The arguments of an HTTP POST."""
        body = json.dumps(self.payload).encode()
        headers = {"X-GitHub-Event": self.event, "X-GitHub-Delivery": self.guid, "Content-Type": "application/json"}
        return {"content": body, "headers": {**headers, "X-Hub-Signature-256": sign(secret, body)}}


@dataclass(frozen=True)
class Attempt:
    delivery: Delivery
    status: int
    at: datetime


@dataclass
class AppSettings:
    """What the App's owner can change on GitHub."""

    permissions: dict[str, str] = field(default_factory=lambda: dict(PERMISSIONS))
    events: list[str] = field(default_factory=lambda: list(EVENTS))
    hook_url: str = ""
    callback_urls: list[str] = field(default_factory=list)
    setup_url: str = ""
    is_public: bool = False
    is_installed: bool = True
    # What the installation's owner has accepted, where that is not all of `permissions`.
    accepted_permissions: dict[str, str] | None = None
    client_id: str = "Iv23liStandIn"
    client_secret: str = field(default_factory=lambda: uuid4().hex)
    webhook_secret: str = field(default_factory=lambda: uuid4().hex)


class Hub:
    def __init__(self, shapes: Shapes, clock: Clock) -> None:
        self.shapes = shapes
        self.clock = clock
        self.lock = threading.RLock()
        self.repositories: list[Repository] = []
        self.machines: dict[int, Machine] = {}
        self.outbox: deque[Delivery] = deque()
        # What signed links lead to, by path.
        self.blobs: dict[str, bytes] = {}
        self.app_owner = "example"
        self.app_public_key: str | None = None
        self.app = AppSettings()
        # Codes that are good once, with what each was given for.
        self.codes: dict[str, dict[str, str]] = {}
        # The App's delivery log, oldest first.
        self.attempts: list[Attempt] = []
        # Token to its login and expiry.
        self.tokens: dict[str, tuple[str, datetime | None]] = {}
        # Larger than 32 bits, as GitHub's are.
        self._ids = itertools.count(5_000_000_000)
        self._last_time = clock.now().replace(microsecond=0)

    def next_id(self) -> int:
        return next(self._ids)

    def tick(self) -> datetime:
        """Whole seconds like GitHub's times, and a later one for each event."""
        self._last_time = max(self.clock.now().replace(microsecond=0), self._last_time + timedelta(seconds=1))
        return self._last_time

    def emit(self, repo: Repository, event: str, action: str, sender: str | None = None, **content: Any) -> None:
        payload = {"action": action, **content, "repository": self.shapes.repository(repo)}
        payload["sender"] = self.shapes.user(sender or repo.owner)
        if self.app_public_key:
            payload["installation"] = {"id": INSTALLATION_ID, "node_id": "N_installation"}
        self.outbox.append(delivery := Delivery(str(uuid4()), event, payload))
        self.attempts.append(Attempt(delivery, 202, self.clock.now()))

    def note_attempt(self, event: str, status: int) -> None:
        """A delivery that ended otherwise than `emit` assumes."""
        self.attempts.append(Attempt(Delivery(str(uuid4()), event, {}), status, self.clock.now()))
