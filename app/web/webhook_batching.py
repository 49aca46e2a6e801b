"""Deliveries that arrive while one is being stored share the next transaction, and its wait for the disk."""

import asyncio
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from fastapi.concurrency import run_in_threadpool

from app.builds.services import Services
from app.worker.deliveries import Arrival, store_deliveries
from app.worker.delivery_spool import spool
from app.worker.tables import Delivery

MAX_BATCH = 100
# A delivery that the database has not taken by then is spooled.
PATIENCE_SECONDS = 0.02
_STORED_BEFORE = sa.select(Delivery.id).where(
    Delivery.guid == sa.bindparam("guid"), Delivery.received_at < sa.bindparam("before")
)


class Batches:
    def __init__(self, services: Services, spool_folder: Path | None = None) -> None:
        self._services, self._spool_folder = services, spool_folder
        self._waiting: list[tuple[Arrival, asyncio.Future[bool]]] = []
        self._storing: asyncio.Task[None] | None = None

    async def store(self, arrival: Arrival) -> bool:
        """Returns once it is on the disk: False if it was already there."""
        received_at = self._services.clock.now()
        outcome: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((arrival, outcome))
        if self._storing is None or self._storing.done():
            self._storing = asyncio.create_task(self._store_waiting())
        if self._spool_folder is None or (await asyncio.wait([outcome], timeout=PATIENCE_SECONDS))[0]:
            return await asyncio.shield(outcome)
        path, is_new = await run_in_threadpool(self._spool, self._spool_folder, arrival, received_at)
        outcome.add_done_callback(lambda stored: None if stored.exception() else path.unlink(missing_ok=True))
        return is_new

    def _spool(self, folder: Path, arrival: Arrival, received_at: datetime) -> tuple[Path, bool]:
        with self._services.database.engine.connect() as connection:
            earlier = connection.scalar(_STORED_BEFORE, {"guid": arrival.guid, "before": received_at})
        return spool(folder, arrival), earlier is None

    async def _store_waiting(self) -> None:
        while batch := self._waiting[:MAX_BATCH]:
            del self._waiting[: len(batch)]
            try:
                results = await run_in_threadpool(store_deliveries, self._services, [arrival for arrival, _ in batch])
            except Exception as error:
                for _, outcome in batch:
                    outcome.set_exception(error)
            else:
                for (_, outcome), is_new in zip(batch, results, strict=True):
                    outcome.set_result(is_new)
