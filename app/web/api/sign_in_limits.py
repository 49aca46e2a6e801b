"""Limits how often one address may guess the API token. A sign-in that exists already is never affected."""

import ipaddress
import math
import threading
import time

from fastapi import HTTPException, Request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

LIMIT = RateLimitItemPerMinute(10, 5)


class SignInLimits:
    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        # Otherwise guesses that arrive together would all be tried before any was counted.
        self._lock = threading.Lock()

    def attempt(self, request: Request, is_right: bool) -> bool:
        """Count a wrong attempt. Past the limit a right one gets 429 too, or the answer would still tell them apart."""
        key = _network(request)
        with self._lock:
            if not self._limiter.test(LIMIT, key):
                seconds = max(1, math.ceil(self._limiter.get_window_stats(LIMIT, key).reset_time - time.time()))
                message = f"Too many wrong tokens from this address. Try again in {seconds} seconds."
                raise HTTPException(429, message, {"Retry-After": str(seconds)})
            if not is_right:
                self._limiter.hit(LIMIT, key)
        return is_right


def _network(request: Request) -> str:
    """One IPv6 customer has a whole /64 to choose addresses from."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
