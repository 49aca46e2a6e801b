"""GitHub's rate limits: reading its refusals, and spending the budget so as not to earn one."""

import math
import threading
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime

from app.core.clock import Clock
from app.core.errors import RateLimited
from app.integrations.github.ledger import Ledger

# GitHub allows 80 writes a minute. A quarter of them is kept from edits, for new comments and reruns.
WRITES_A_MINUTE = 80
EDITS_SHARE = 0.75
# Of its 500 writes an hour, the last are kept for new comments and reruns.
HOURLY_EDITS = 400
HOURLY_WRITES = 490
# With this share of the requests left, work that can wait does. With half of it, so does the busiest repository.
RESERVE = 0.2
# GitHub's advice when a secondary limit names no time.
DEFAULT_WAIT_SECONDS = 60
LONGEST_WAIT_SECONDS = 3600
# Longer waits free the thread for other work.
LONGEST_SLEEP_SECONDS = 5
_NOTE_SECONDS = 10

_can_wait = ContextVar("can_wait", default=False)


@contextmanager
def background_work(can_wait: bool = True) -> Iterator[None]:
    """Requests made in here give way to new failures when the budget runs low."""
    token = _can_wait.set(can_wait or _can_wait.get())
    try:
        yield
    finally:
        _can_wait.reset(token)


def seconds_to_wait(status: int, headers: Mapping[str, str], message: str, now: datetime, streak: int) -> float | None:
    """How long a reply tells us to wait, or None if it is no rate limit. `streak` counts the refusals before it."""
    if status not in (403, 429):
        return None
    if (retry_after := _number(headers, "retry-after")) is not None:
        return max(retry_after, 1)
    if _number(headers, "x-ratelimit-remaining") == 0 and (reset := _number(headers, "x-ratelimit-reset")):
        return min(max(reset - now.timestamp(), 0), LONGEST_WAIT_SECONDS) + 1
    if status == 429 or "rate limit" in message.lower():
        return min(DEFAULT_WAIT_SECONDS << min(streak, 6), LONGEST_WAIT_SECONDS)
    return None


class Allowance:
    """What one token or installation may still send."""

    def __init__(self, clock: Clock, ledger: Ledger | None = None, writes_a_minute: int = WRITES_A_MINUTE) -> None:
        self._clock, self._ledger, self._writes_a_minute = clock, ledger, writes_a_minute
        # When the latest were sent.
        self._writes: deque[float] = deque(maxlen=writes_a_minute)
        self._lock = threading.Lock()
        self._blocked_until = self._resets_at = self._noted_at = 0.0
        self._streak = 0
        self._share_left = 1.0
        self._spent: Counter[str] = Counter()

    def wait_for_turn(self, method: str, repository: str) -> None:
        writing = method != "GET"
        if writing and self._ledger:
            hourly = HOURLY_EDITS if method == "PATCH" or _can_wait.get() else HOURLY_WRITES
            if self._ledger.writes_in_last_hour(self._clock.now()) >= hourly:
                raise RateLimited("this hour's writes to GitHub are used up", DEFAULT_WAIT_SECONDS)
        with self._lock:
            now = self._clock.now().timestamp()
            wait = max(self._blocked_until, self._resets_at if self._must_give_way(repository) else 0) - now
            allowed = math.ceil(self._writes_a_minute * (EDITS_SHARE if method == "PATCH" else 1))
            if writing and len(self._writes) >= allowed:
                wait = max(wait, self._writes[-allowed] + 60 - now)
            if wait > LONGEST_SLEEP_SECONDS:
                raise RateLimited("GitHub's rate limit is used up", wait)
            if writing:
                self._writes.append(now + max(wait, 0))
            self._spent[repository] += 1
        if wait > 0:
            self._clock.sleep(wait)
        if writing and self._ledger:
            self._ledger.note(self._clock.now(), 1, None)

    def note_reply(self, method: str, status: int, headers: Mapping[str, str], message: str) -> float | None:
        """Return the seconds to wait if the reply is a rate limit."""
        now, remaining = self._clock.now(), _number(headers, "x-ratelimit-remaining")
        limit, reset = _number(headers, "x-ratelimit-limit"), _number(headers, "x-ratelimit-reset")
        with self._lock:
            if remaining is not None and limit and reset:
                if self._resets_at and reset > self._resets_at:
                    self._spent.clear()
                self._share_left, self._resets_at = remaining / limit, reset
            wait = seconds_to_wait(status, headers, message, now, self._streak)
            self._streak = 0 if wait is None else self._streak + 1
            if wait is not None:
                self._blocked_until = max(self._blocked_until, now.timestamp() + wait)
            # After a write, nothing may fail between GitHub's answer and the caller's record of it.
            is_due = method == "GET" and remaining is not None and now.timestamp() - self._noted_at >= _NOTE_SECONDS
            self._noted_at = now.timestamp() if is_due else self._noted_at
        if is_due and self._ledger:
            self._ledger.note(now, 0, remaining)
        return wait

    def _must_give_way(self, repository: str) -> bool:
        if self._share_left >= RESERVE:
            return False
        others = [spent for name, spent in self._spent.items() if name not in (repository, "")]
        is_busiest = bool(repository and others) and self._spent[repository] > sum(others)
        return _can_wait.get() or (is_busiest and self._share_left < RESERVE / 2)


def _number(headers: Mapping[str, str], name: str) -> int | None:
    value = headers.get(name, "")
    return int(value) if value.isdecimal() else None
