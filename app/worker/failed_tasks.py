"""Work that keeps failing: what it is, why, and another try."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from app.builds.services import Services
from app.core.tables import OpenTask
from app.core.tasks import Task, Work
from app.worker.deliveries import FAILED
from app.worker.tables import Delivery

_DELIVERY = "delivery/"


@dataclass(frozen=True)
class FailedWork:
    key: str
    error: str
    failures: int
    # None once it has been given up on.
    next_try_at: datetime | None


def failed_work(services: Services) -> list[FailedWork]:
    with services.database.read() as session:
        tasks = session.scalars(sa.select(OpenTask).where(OpenTask.error.is_not(None)).order_by(OpenTask.key))
        found = [FailedWork(t.key, str(t.error), t.failures, t.due_at if t.waiting_ticket else None) for t in tasks]
        deliveries = session.execute(sa.select(Delivery.guid, Delivery.note).where(Delivery.note.startswith(FAILED)))
        return found + [FailedWork(_DELIVERY + guid, str(note), 1, None) for guid, note in deliveries]


def retry(services: Services, keys: list[str] | None = None) -> list[str]:
    """All of it, unless `keys` are given. Return the keys of what will be tried again."""
    chosen = [work.key for work in failed_work(services) if not keys or work.key in keys]
    for key in chosen:
        with services.database.write() as session:
            if key.startswith(_DELIVERY):
                again = sa.update(Delivery).filter_by(guid=key.removeprefix(_DELIVERY)).values(read_at=None, note=None)
                task = Task(Work.READ_DELIVERIES, session.scalar(again.returning(Delivery.repository_id)) or 0)
            else:
                session.execute(sa.update(OpenTask).filter_by(key=key).values(failures=0))
                task = Task.from_key(key)
            services.queue.schedule(session, task)
    return chosen
