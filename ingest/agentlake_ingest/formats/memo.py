"""What a reader or tally remembers of every message, in a form that a checkpoint need not load whole."""

import zlib
from collections.abc import Callable
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

SHARDS = 256


class Memo(dict[Key, Value]):
    """A dict that grows with its session.

    Only look into it by key, and keep nothing in it that is also held elsewhere and changes. After a checkpoint,
    ``values`` gives those that have been used since, and only some of the others.
    """

    def shards(self) -> dict[int, dict[Key, Value]]:
        found: dict[int, dict[Key, Value]] = {shard: {} for shard in range(SHARDS)}
        for key, value in self.items():
            found[_shard_of(key)][key] = value
        return found


class SavedMemo(Memo[Any, Any]):
    """Loads a shard when one of its keys is first used."""

    def __init__(self, number: int, load: Callable[[int, int], dict[Any, Any]]) -> None:
        self.number, self._load = number, load
        self._loaded: dict[int, dict[Any, Any]] = {}

    def shards(self) -> dict[int, dict[Any, Any]]:
        return self._loaded

    def values(self) -> Any:
        return (value for shard in self._loaded.values() for value in shard.values())

    def _near(self, key: object) -> dict[Any, Any]:
        if (shard := _shard_of(key)) not in self._loaded:
            self._loaded[shard] = self._load(self.number, shard)
        return self._loaded[shard]


def _shard_of(key: object) -> int:
    return zlib.crc32(repr(key).encode()) % SHARDS


def _by_key(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, key, *more: method(self._near(key), key, *more)


for _name in ("__contains__", "__getitem__", "__setitem__", "__delitem__", "get", "pop", "setdefault"):
    setattr(SavedMemo, _name, _by_key(getattr(dict, _name)))
