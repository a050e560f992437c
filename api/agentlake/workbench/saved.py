"""Saved queries: one JSON file in the store, which everyone who serves that store shares."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from agentlake_engine.errors import Error, LimitError, StoreError
from agentlake_engine.limits import MIB
from agentlake_engine.store.folder import PUBLISHED, QUERIES
from agentlake_ingest.commit.files import create_file

MOST_BYTES = 16 * MIB
_WAIT_SECONDS = 10


class ConflictError(Error):
    """Somebody else has saved or removed that query since it was read."""

    code = "conflict"


class ReadOnlyError(Error):
    """The server cannot write where the saved queries are."""

    code = "read_only"


class SavedQuery(msgspec.Struct, frozen=True):
    name: str
    sql: str
    dialect: str = "duckdb"
    source: str | None = None
    params: dict[str, str] = {}
    at: datetime = datetime.fromtimestamp(0, UTC)
    #: New with each save. A change names the one that it replaces, so that nobody overwrites what they have not seen.
    revision: str = "0"


class SavedQueries:
    def __init__(self, folder: Path) -> None:
        self._path = folder / QUERIES

    def read(self) -> list[SavedQuery]:
        """By name. The file is replaced whole, so a reader needs no lock."""
        try:
            queries = msgspec.json.decode(self._path.read_text("utf-8-sig").strip() or "[]", type=list[SavedQuery])
        except FileNotFoundError:
            return []
        except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
            raise StoreError(f"cannot read the saved queries in {self._path}: {error}", "Correct the file.") from error
        return sorted(queries, key=lambda query: query.name.casefold())

    def put(self, query: SavedQuery, replaces: str | None) -> None:
        with self._changing() as queries:
            _remove(queries, query.name, replaces)
            queries.append(_stamped(query, query.name))

    def add(self, query: SavedQuery) -> None:
        """For one that a browser has kept until now. If its name is taken by another statement, it gets a number."""
        with self._changing() as queries:
            taken = {each.name: (each.sql, each.dialect, each.source) for each in queries}
            for name in (f"{query.name} ({n})" if n > 1 else query.name for n in count(1)):
                if name not in taken:
                    queries.append(_stamped(query, name))
                if name not in taken or taken[name] == (query.sql, query.dialect, query.source):
                    break

    def delete(self, name: str, revision: str) -> None:
        with self._changing() as queries:
            _remove(queries, name, revision)

    @contextmanager
    def _changing(self) -> Iterator[list[SavedQuery]]:
        if self._path.with_name(PUBLISHED).exists():
            raise ReadOnlyError(f"{self._path.parent} is a published copy, which is read-only")
        try:
            with FileLock(self._path.with_suffix(".lock"), timeout=_WAIT_SECONDS, mode=0o600):
                queries = self.read()
                yield queries
                self._write(msgspec.json.format(msgspec.json.encode(queries)) + b"\n")
        except Timeout:
            raise StoreError(f"another server is still saving to {self._path}", hint="Try again.") from None
        except OSError as error:
            raise ReadOnlyError(f"cannot save queries in {self._path}: {error.strerror}") from error

    def _write(self, content: bytes) -> None:
        if len(content) > MOST_BYTES:
            raise LimitError(f"the saved queries would take more than {MOST_BYTES // MIB} MiB", hint="Remove some.")
        draft = self._path.with_name(f".{QUERIES}.next")
        draft.unlink(missing_ok=True)
        with create_file(draft) as stream:
            stream.write(content)
        draft.replace(self._path)


def _remove(queries: list[SavedQuery], name: str, revision: str | None) -> None:
    """With no revision, the name must be free."""
    found = next((each for each in queries if each.name == name), None)
    if (found.revision if found else None) != revision:
        raise ConflictError(f"somebody has just changed the saved query {name!r}", hint="Look at it, and try again.")
    if found:
        queries.remove(found)


def _stamped(query: SavedQuery, name: str) -> SavedQuery:
    return msgspec.structs.replace(query, name=name, at=datetime.now(UTC), revision=secrets.token_hex(8))
