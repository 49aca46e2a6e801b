"""Remembers replies, because asking again with their ETag costs no quota."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class Page:
    content: bytes
    next_url: str | None
    etag: str | None


class PageCache:
    def __init__(self) -> None:
        self._pages: OrderedDict[Hashable, Page] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Page | None:
        with self._lock:
            if key in self._pages:
                self._pages.move_to_end(key)
            return self._pages.get(key)

    def put(self, key: Hashable, page: Page) -> None:
        with self._lock:
            self._remove(key)
            self._pages[key] = page
            self._bytes += len(page.content)
            while self._bytes > MAX_BYTES:
                self._bytes -= len(self._pages.popitem(last=False)[1].content)

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._remove(key)

    def _remove(self, key: Hashable) -> None:
        if old := self._pages.pop(key, None):
            self._bytes -= len(old.content)
