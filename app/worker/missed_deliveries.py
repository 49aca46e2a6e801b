"""GitHub never retries a webhook, but it keeps an App's deliveries for three days."""

import json
import logging
from datetime import timedelta
from itertools import takewhile

import sqlalchemy as sa

from app.builds.services import Services
from app.core.errors import RemoteError
from app.integrations.github import polling
from app.integrations.github.webhooks import repository_id
from app.worker.deliveries import is_useful, store_delivery
from app.worker.tables import Checkpoint, Delivery

CHECKPOINT = "app deliveries"
# A delivery is listed only once its attempt has ended, so the newest are read twice.
OVERLAP = timedelta(minutes=2)
# At the very first start, backfilling covers what is older.
FIRST_LOOK_BACK = timedelta(minutes=10)
BATCH = 500

log = logging.getLogger(__name__)


def fetch_missed_deliveries(services: Services) -> None:
    if not services.github.is_app:
        return
    app, now = services.github.own, services.clock.now()
    with services.database.read() as session:
        checkpoint = session.get(Checkpoint, CHECKPOINT)
    since = checkpoint.at - OVERLAP if checkpoint else now - FIRST_LOOK_BACK
    recent = takewhile(lambda delivery: delivery.delivered_at >= since, polling.hook_deliveries(app))
    # Oldest first, and a redelivered one once.
    listed = list({delivery.guid: delivery for delivery in recent if is_useful(delivery.event)}.values())[::-1]
    for start in range(0, len(listed), BATCH):
        batch = listed[start : start + BATCH]
        with services.database.read() as session:
            stored = set(session.scalars(sa.select(Delivery.guid).where(Delivery.guid.in_([d.guid for d in batch]))))
        for delivery in batch:
            if delivery.guid not in stored:
                _fetch(services, delivery)
    with services.database.write() as session:
        session.merge(Checkpoint(name=CHECKPOINT, at=now))


def _fetch(services: Services, delivery: polling.HookDelivery) -> None:
    try:
        payload = polling.hook_payload(services.github.own, delivery)
    except RemoteError as error:
        if error.status != 404:
            raise
        return
    if isinstance(payload, dict):
        log.info("Fetched a missed %s delivery", delivery.event, extra={"delivery": delivery.guid})
        store_delivery(services, delivery.guid, delivery.event, repository_id(payload), json.dumps(payload).encode())
