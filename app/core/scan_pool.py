"""A bounded pool of processes for scanning, which in a thread would slow the API's replies."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import ParamSpec, TypeVar

from app.core.errors import Postponed

P = ParamSpec("P")
T = TypeVar("T")


class Processes:
    """Until it is started, work runs in the calling thread."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._size = 0
        self._is_stopping = False
        self._lock = threading.Lock()

    def start(self, size: int, warm_up: Callable[[], object]) -> Future[object]:
        self._size = size
        self._pool = self._new_pool()
        return self._pool.submit(warm_up)

    def stop(self) -> None:
        """Scans that have begun are finished; the others are left to the next worker."""
        self._is_stopping = True
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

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
        return ProcessPoolExecutor(self._size, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even when it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
