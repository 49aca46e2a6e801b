"""Stores deliveries, and later reads a repository's in batches: most are too small to deserve a task each."""

import json
import logging
import zlib
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.record_runs import load_rows
from app.builds.repositories import is_served, record_repository
from app.builds.services import Services
from app.builds.tables import Repository
from app.core.database import Database
from app.core.tasks import Task, Work
from app.integrations.github.payloads import describe
from app.integrations.providers.interface import JobReport
from app.worker.tables import Delivery
from app.worker.webhook_events import HANDLERS, JOB_EVENT, Envelope, JobEvent, workflow_job
from classifiers.masking import mask_text

# Small, because the transaction holds up other writers.
BATCH = 50
FAILED = "failed: "
_INSTALLATION_EVENTS = ("installation", "installation_repositories")


log = logging.getLogger(__name__)


class Content(NamedTuple):
    envelope: Envelope
    payload: dict[str, Any]
    # Most deliveries are about a job. It is read before the transaction, which holds up other writers.
    job: JobReport | None = None


class Arrival(NamedTuple):
    guid: str
    event: str
    repository_id: int
    payload: bytes


def store_delivery(services: Services, guid: str, event: str, repository_id: int, payload: bytes) -> bool:
    """Return False for a delivery that is already stored."""
    return store_deliveries(services, [Arrival(guid, event, repository_id, payload)])[0]


def store_deliveries(services: Services, arrivals: list[Arrival]) -> list[bool]:
    now = services.clock.now()
    rows = [{**item._asdict(), "payload": zlib.compress(item.payload, 1), "received_at": now} for item in arrivals]
    with services.database.write() as session:
        stored = {
            row.guid: row.repository_id for row in session.connection().execute(_insert_if_new(services.database), rows)
        }
        # In order, so that two processes never wait for each other in a circle.
        for repository_id in sorted(set(stored.values())):
            services.queue.schedule(session, Task(Work.READ_DELIVERIES, repository_id))
    return [stored.pop(item.guid, None) is not None for item in arrivals]


@lru_cache(maxsize=1)
def _insert_if_new(database: Database) -> sa.Insert:
    """Building a statement takes longer than running it."""
    return database.insert(Delivery).on_conflict_do_nothing().returning(Delivery.guid, Delivery.repository_id)


def is_useful(event: str) -> bool:
    return event in HANDLERS or event == JOB_EVENT or event in _INSTALLATION_EVENTS


def read_deliveries(services: Services, repository_id: int) -> None:
    unread = sa.select(Delivery).filter_by(repository_id=repository_id, read_at=None).order_by(Delivery.id)
    while True:
        with services.database.read() as session:
            deliveries = list(session.scalars(unread.limit(BATCH)))
        if not deliveries:
            return
        # Opening may ask GitHub who owns the App, so it comes before the transaction.
        _read(services, repository_id, [(delivery, _open(services, delivery)) for delivery in deliveries])
        if len(deliveries) < BATCH:
            # Whatever has come since has asked for another run, and is read in one batch then.
            return


def _read(services: Services, repository_id: int, opened: list[tuple[Delivery, Content | str]]) -> None:
    """One delivery that we cannot handle must not hold up the others. It stays stored, with its error."""
    try:
        with services.database.write(repository_id) as session:
            _apply(services, session, [(delivery, what) for delivery, what in opened if not isinstance(what, str)])
            now = services.clock.now()
            done = [{"id": d.id, "read_at": now, "note": what if isinstance(what, str) else None} for d, what in opened]
            session.execute(sa.update(Delivery), done)
    except sa.exc.OperationalError:
        raise
    except Exception as error:
        if len(opened) > 1:
            for one in opened:
                _read(services, repository_id, [one])
        elif isinstance(opened[0][1], str):
            raise
        else:
            _read(services, repository_id, [(opened[0][0], _fault(opened[0][0], error))])
    else:
        for delivery, what in opened:
            log.info("Read %s: %s", delivery.event, _about(what), extra={"delivery": delivery.guid})


def _about(content: Content | str) -> str:
    """With the commit, which leads from a delivery's id to the tasks that followed from it."""
    if isinstance(content, str):
        return content
    envelope, payload, _ = content
    shas = [part["head_sha"] for part in payload.values() if isinstance(part, dict) and "head_sha" in part]
    return " ".join(map(str, (envelope.action, envelope.repository.full_name, *shas)))


def _open(services: Services, delivery: Delivery) -> Content | str:
    """The delivery's content, or why it is ignored."""
    if delivery.event in _INSTALLATION_EVENTS:
        # They may come in any order, so GitHub is asked how things stand.
        with services.database.write() as session:
            services.queue.schedule(session, Task(Work.FIND_REPOSITORIES, 0))
        return "the installations are read afresh"
    if not is_useful(delivery.event):
        return "citriage has no use for this event"
    payload = json.loads(zlib.decompress(delivery.payload))
    try:
        envelope = (JobEvent if delivery.event == JOB_EVENT else Envelope).model_validate(payload)
    except ValidationError as error:
        return _fault(delivery, error)
    if not is_served(services, envelope.repository.full_name):
        log.warning("Ignoring %s, whose owner is not in CITRIAGE_ALLOWED_OWNERS", envelope.repository.full_name)
        with services.database.write(envelope.repository.id) as session:
            # It may have been ours until a transfer.
            if session.get(Repository, envelope.repository.id):
                record_repository(session, envelope.repository, None)
        return "the owner is not served"
    return Content(envelope, payload, envelope.report if isinstance(envelope, JobEvent) else None)


def _apply(services: Services, session: Session, events: list[tuple[Delivery, Content]]) -> None:
    for (details, installation), alike in groupby(
        events, lambda e: (e[1].envelope.repository, e[1].envelope.installation)
    ):
        project = Project(services, record_repository(session, details, installation.id if installation else None))
        batch = list(alike)
        load_rows(project, session, [content.job for _, content in batch if content.job])
        for delivery, (envelope, payload, job) in batch:
            if job:
                workflow_job(project, session, job)
            elif handler := HANDLERS.get(delivery.event):
                handler(project, session, payload, delivery)
            if (delivery.event, envelope.action) == ("repository", "deleted"):
                project.repository.is_gone = True


def _fault(delivery: Delivery, error: Exception) -> str:
    if isinstance(error, ValidationError):
        return f"malformed: {describe(error)}"
    log.error("Could not read the delivery", exc_info=error, extra={"delivery": delivery.guid})
    return mask_text(f"{FAILED}{type(error).__name__}: {error}")[:2000]
