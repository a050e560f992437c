"""A cache that is bounded by the size of what it holds, and not by its count."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """Lets go of what was used longest ago. Any number of threads may share it."""

    def __init__(self, most: int) -> None:
        self._room = self._most = most
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: T, size: int) -> None:
        """One that would push out more than a quarter of the others is not kept."""
        if size * 4 > self._most:
            return
        with self._lock:
            self._room += self._entries.pop(key, (value, 0))[1] - size
            self._entries[key] = value, size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]
