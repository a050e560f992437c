"""Keeps the state in which the reading of a long transcript stopped, so that the next sync reads only what is new.

A checkpoint belongs to no snapshot and is never published. Losing one costs one reading of the whole transcript. It is
a SQLite file of pickles, and only the shards of a ``Memo`` that a sync uses are read or written.
"""

import io
import os
import pickle
import sqlite3
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from agentlake_engine.store.folder import CHECKPOINTS, Store, make_folder
from agentlake_ingest.formats.memo import Memo, SavedMemo

#: Only so many transcripts have one, those that were written last.
MOST_CHECKPOINTS = 64

_PACKAGE = Path(__file__).parents[1]
_HEAD = (0, 0)
#: A store may come from anywhere, so a pickle can make only the classes of the formats, and these.
_STATE_PACKAGE = "agentlake_ingest.formats."
_OTHERS = {
    "agentlake_engine.limits.Limits",
    "collections.Counter",
    "collections.deque",
    "msgspec._utils.rebuild",
}


def path_of(store: Store, session_id: str) -> Path:
    return store.path(f"{CHECKPOINTS}/{xxh3_128_hexdigest(session_id.encode())}")


def drop_checkpoints(store: Store, session_ids: Iterable[str]) -> None:
    """A checkpoint holds some of its session's text, such as the calls that have not ended."""
    if present := {path.name for path in store.path(CHECKPOINTS).glob("*")}:
        for path in (path_of(store, session_id) for session_id in session_ids):
            if path.name in present:
                path.unlink()


def prune_checkpoints(store: Store) -> None:
    for path in sorted(store.path(CHECKPOINTS).glob("*"), key=os.path.getmtime)[:-MOST_CHECKPOINTS]:
        path.unlink()


@cache
def code_stamp() -> str:
    """Other code may mean something else by the same state."""
    files = sorted((*_PACKAGE.glob("formats/**/*.py"), *_PACKAGE.glob("pipeline/*.py")))
    return xxh3_64_hexdigest(repr([(found.st_size, found.st_mtime_ns) for found in map(os.stat, files)]).encode())


class CheckpointFile:
    """What is written stands only once :meth:`finish` has been called."""

    def __init__(self, path: Path) -> None:
        make_folder(path.parent)
        path.touch(0o600)
        self._database = sqlite3.connect(path)

    def head(self) -> bytes:
        return self._piece(*_HEAD)

    def dumps(self, state: object) -> bytes:
        """Its memos go into the file, and the rest is returned."""
        self._database.execute("CREATE TABLE IF NOT EXISTS pieces (memo, shard, checksum, data, UNIQUE (memo, shard))")
        pickler = pickle.Pickler(stream := io.BytesIO())
        pickler.persistent_id = self._saved  # type: ignore[method-assign]
        pickler.dump(state)
        return stream.getvalue()

    def loads(self, data: bytes) -> Any:
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.persistent_load = lambda number: SavedMemo(number, self._load)  # type: ignore[method-assign]
        return unpickler.load()

    def finish(self, head: bytes) -> None:
        self._put([(*_HEAD, head)])
        self._database.commit()

    def close(self) -> None:
        self._database.close()

    def _saved(self, value: object) -> int | None:
        if not isinstance(value, Memo):
            return None
        if isinstance(value, SavedMemo):
            number = value.number
        else:
            number = self._database.execute("SELECT coalesce(max(memo), 0) + 1 FROM pieces").fetchone()[0]
        self._put((number, shard, pickle.dumps(entries)) for shard, entries in value.shards().items())
        return number

    def _put(self, pieces: Iterable[tuple[int, int, bytes]]) -> None:
        rows = ((memo, shard, xxh3_64_hexdigest(data), data) for memo, shard, data in pieces)
        self._database.executemany("REPLACE INTO pieces VALUES (?, ?, ?, ?)", rows)

    def _load(self, memo: int, shard: int) -> Any:
        return self.loads(self._piece(memo, shard))

    def _piece(self, memo: int, shard: int) -> bytes:
        found = self._database.execute("SELECT checksum, data FROM pieces WHERE (memo, shard) = (?, ?)", (memo, shard))
        data: bytes
        checksum, data = found.fetchone() or ("", b"")
        if xxh3_64_hexdigest(data) != checksum:
            raise pickle.UnpicklingError("the checkpoint is damaged")
        return data


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" in _OTHERS:
            return super().find_class(module, name)
        if module.startswith(_STATE_PACKAGE):
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"a checkpoint cannot hold {module}.{name}")
