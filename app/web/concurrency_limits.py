"""Lets visitors do one costly thing at a time, so that they cannot starve triage."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException


class Turns:
    def __init__(self, wait_seconds: float, refusal: str) -> None:
        self._lock, self._wait_seconds, self._refusal = threading.Lock(), wait_seconds, refusal

    @contextmanager
    def take(self) -> Iterator[None]:
        if not self._lock.acquire(timeout=self._wait_seconds):
            raise HTTPException(503, f"{self._refusal} Try again in a moment.")
        try:
            yield
        finally:
            self._lock.release()


# Visitors get one scanning process between them, and triage keeps the others.
SCANS = Turns(20, "Someone else's log is being scanned.")
# Anyone can search a public log, and a waiting request holds a thread, so the wait is short.
SEARCHES = Turns(3, "Someone else is searching a large log.")
