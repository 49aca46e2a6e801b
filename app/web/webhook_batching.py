"""Deliveries that arrive while one is being stored share the next transaction, and its wait for the disk."""

import asyncio

from fastapi.concurrency import run_in_threadpool

from app.builds.services import Services
from app.worker.deliveries import Arrival, store_deliveries

MAX_BATCH = 100


class Batches:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._waiting: list[tuple[Arrival, asyncio.Future[bool]]] = []
        self._storing: asyncio.Task[None] | None = None

    async def store(self, arrival: Arrival) -> bool:
        """Returns once it is committed: False if it was already there."""
        outcome: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((arrival, outcome))
        if self._storing is None or self._storing.done():
            self._storing = asyncio.create_task(self._store_waiting())
        return await asyncio.shield(outcome)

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
