"""A bounded pool of processes for scanning, which in a thread would slow every other thread."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from app.core.errors import Postponed

P = ParamSpec("P")
T = TypeVar("T")


class Processes:
    """Until it is opened, work runs in the calling thread."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._size = 0
        self._is_stopping = False
        self._lock = threading.Lock()

    @contextmanager
    def open(self, size: int) -> Iterator[None]:
        """Processes start when first needed. At the end, scans that have begun are finished and the others dropped."""
        self._size = size
        self._pool = self._new_pool()
        try:
            yield
        finally:
            self._is_stopping = True
            self._pool.shutdown(cancel_futures=True)

    def start_all(self, warm_up: Callable[[], T]) -> list[Future[T]]:
        return [self._pool.submit(warm_up) for _ in range(self._size)] if self._pool else []

    def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        pool = self._pool
        if pool is None:
            return function(*args, **kwargs)
        try:
            return pool.submit(function, *args, **kwargs).result()
        except (RuntimeError, CancelledError) as error:
            if self._is_stopping:
                raise Postponed("this worker is stopping", 0) from None
            with self._lock:
                if isinstance(error, BrokenProcessPool) and self._pool is pool:
                    self._pool = self._new_pool()
            raise

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._size, multiprocessing.get_context("spawn"), follow_parent)


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even when it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
