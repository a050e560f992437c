"""Follows a database from one sync to the next: which rows may have changed, and what was found out about the rest.

What it keeps is a map from keys to bytes, in two files: all of it as it once was, and the entries that have changed
since. Without them, or in any doubt, every row counts as changed.
"""

import sqlite3
import sys
from array import array
from collections.abc import Sequence, Set
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

import msgspec
from xxhash import xxh3_128_hexdigest

from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import File
from agentlake_ingest.commit.files import write_meta
from agentlake_ingest.mirror.btrees import Node, Walk
from agentlake_ingest.mirror.live import LiveDatabase
from agentlake_ingest.mirror.pages import DoubtError, Pages, Position
from agentlake_ingest.mirror.reading import EVERYTHING, Range

Value = TypeVar("Value")
#: None stands for an entry that has gone.
_Entries = dict[str, bytes | None]

#: Raise this with any change to the entries, or to the rows that a reading gives.
VERSION = 1
#: The first file is written anew once the second is this part of its size.
_MOST_CHANGES = 1 / 8


class Follower:
    """An entry lasts only if each sync makes it again, since it says nothing of changes that were never looked at."""

    def __init__(self, database: sqlite3.Connection, store: Store, files: Sequence[File] = (), basis: str = "") -> None:
        """``files`` are what :meth:`save` last returned. They are of no use under another ``basis``."""
        self._database, self._store, self._files = database, store, tuple(files)
        self._pages = database.pages if isinstance(database, LiveDatabase) else None
        self._first: _Entries = {}
        self._old: _Entries = {}
        self._new: _Entries = {}
        self._changed: dict[str, Sequence[Range]] = {}
        self._written: set[int] | None = None
        if self._pages:
            self._load(self._pages, basis)

    def changed(self, table: str) -> Sequence[Range]:
        """The ranges of rowids in which rows may have come, changed or gone, in order. Without rowids: all or none.

        It goes by the table's pages, and so does not tell of a change to its columns.
        """
        name = folded_name(table)
        if name not in self._changed:
            self._changed[name] = EVERYTHING
            if self._pages and (root := self._roots.get(name)):
                with suppress(DoubtError, OSError):
                    self._changed[name] = self._walk(self._pages, name, root)
        return self._changed[name]

    def recall(self, key: str, kind: type[Value]) -> Value | None:
        """What the last sync noted under this key."""
        return _decode(self._old.get(key), kind)

    def noted(self, key: str, kind: type[Value]) -> Value | None:
        return _decode(self._new.get(key), kind)

    def note(self, key: str, value: object) -> None:
        self._new[key] = msgspec.msgpack.encode(value)

    def save(self) -> tuple[File, ...]:
        if not self._pages:
            return ()
        if self._new == self._old:
            return self._files
        changes = {key: data for key, data in self._new.items() if self._first.get(key) != data}
        changes |= dict.fromkeys(self._first.keys() - self._new.keys())
        if self._first and _size(changes) <= _MOST_CHANGES * self._files[0].bytes:
            return self._files[0], self._write(changes)
        return (self._write(self._new),)

    def _write(self, entries: _Entries) -> File:
        return write_meta(self._store, "pages", ".msgpack", msgspec.msgpack.encode(entries))

    def _load(self, pages: Pages, basis: str) -> None:
        encoding = self._database.execute("PRAGMA encoding").fetchone()[0]
        self.note("basis", key_of(VERSION, basis, sqlite3.sqlite_version, sys.byteorder, encoding, pages.usable))
        self.note("position", pages.position)
        if not self._files or any(self._store.damage(file, thorough=True) for file in self._files):
            return
        first, *later = (msgspec.msgpack.decode(self._store.read(file), type=_Entries) for file in self._files)
        if first.get("basis") == self._new["basis"]:
            self._first = first
            self._old = {key: data for key, data in (first | (later[0] if later else {})).items() if data is not None}
            position = self.recall("position", Position)
            self._written = pages.written_since(position) if position else None

    @cached_property
    def _roots(self) -> dict[str, int]:
        found = self._database.execute("SELECT CAST(name AS TEXT), rootpage FROM sqlite_master WHERE type = 'table'")
        return {folded_name(name): root for name, root in found}

    def _walk(self, pages: Pages, table: str, root: int) -> Sequence[Range]:
        walk = Walk(pages, root, lambda page: self.recall(f"{page} {root} {table}", Node), self._differing)
        for page, node in walk.nodes.items():
            self.note(f"{page} {root} {table}", node)
        return walk.changed

    def _differing(self, pages: "array[int]", hashes: "array[int]") -> Set[int]:
        if self._written is not None:
            return self._written.intersection(pages)
        now = self._hashes
        if max(pages) < len(now) and array("Q", map(now.__getitem__, pages)) == hashes:
            return set()
        return {page for page, old in zip(pages, hashes, strict=True) if page >= len(now) or now[page] != old}

    @cached_property
    def _hashes(self) -> "array[int]":
        assert self._pages
        return self._pages.hashes()


def key_of(*parts: object) -> str:
    """A key that differs with any of the parts, and gives none of them away."""
    return xxh3_128_hexdigest(ascii(parts).encode())


def _decode(data: bytes | None, kind: type[Value]) -> Value | None:
    return None if data is None else msgspec.msgpack.decode(data, type=kind)


def _size(entries: _Entries) -> int:
    return sum(len(key) + len(data or b"") for key, data in entries.items())
