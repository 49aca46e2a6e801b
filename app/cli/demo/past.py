"""Plays the demo's past through the service's own tasks, in this thread and under a clock that was turned back."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial

import sqlalchemy as sa

from app.builds.services import Services, open_services
from app.cli.demo.github.hub import Hub
from app.cli.demo.github.people import Repo
from app.cli.demo.sample_order import PAST
from app.core.clock import Clock
from app.core.settings import Settings
from app.core.tables import OpenTask
from app.integrations.github.webhooks import repository_id
from app.worker.deliveries import store_delivery
from app.worker.handlers import handle

# Long enough for the timers that a finished run sets.
_SOON = timedelta(seconds=20)


class TurnedBack(Clock):
    """Sleeping takes no time until it has caught up."""

    def __init__(self, behind: timedelta) -> None:
        self.behind = behind

    def now(self) -> datetime:
        return datetime.now(UTC) - self.behind

    def sleep(self, seconds: float) -> None:
        self.behind = max(timedelta(), self.behind - timedelta(seconds=seconds))


def play_past(settings: Settings, repo: Repo) -> None:
    with open_services(settings.model_copy(update={"shadow": True}), repo.hub.clock) as services:
        for sample in PAST:
            sample(repo, partial(_settle, repo.hub, services))
        # No worker knows of the timers that are left, and they would hold up newer requests for the same tasks.
        with services.database.write() as session:
            session.execute(sa.delete(OpenTask))


def _settle(hub: Hub, services: Services) -> None:
    while hub.outbox:
        delivery = hub.outbox.popleft()
        # A job's or a run's last event has all that its earlier ones had.
        if not delivery.event.startswith("workflow_") or delivery.payload["action"] == "completed":
            body = json.dumps(delivery.payload).encode()
            store_delivery(services, delivery.guid, delivery.event, repository_id(delivery.payload), body)
    for _ in range(2):
        services.queue.drain(partial(handle, services))
        services.clock.sleep(_SOON.total_seconds())
