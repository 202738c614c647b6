"""A least-recently-used cache, bounded in bytes and in entries."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class BoundedCache:
    def __init__(self, max_bytes: int, max_entries: int) -> None:
        self.max_bytes, self.max_entries = max_bytes, max_entries
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def drop(self, unwanted: Callable[[Any], bool]) -> None:
        """Removes the entries with such names."""
        with self._lock:
            for name in list(filter(unwanted, self._entries)):
                self._bytes -= self._entries.pop(name)[1]

    def get(self, name: Hashable, build: Callable[[], T], weigh: Callable[[T], int] = lambda _: 0) -> T:
        value: T
        with self._lock:
            if name in self._entries:
                self._entries.move_to_end(name)
                value = self._entries[name][0]
                return value
        value = build()
        size = weigh(value)
        with self._lock:
            if name not in self._entries:
                self._entries[name] = (value, size)
                self._bytes += size
            # The newest entry stays whatever its size: its user holds it anyway.
            while len(self._entries) > 1 and (self._bytes > self.max_bytes or len(self._entries) > self.max_entries):
                self._bytes -= self._entries.popitem(last=False)[1][1]
        return value
