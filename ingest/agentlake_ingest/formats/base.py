"""The two shapes that a transcript source can have: files, or tables of a SQLite database."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import ClassVar

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.records import Event


class Format(ABC):
    name: ClassVar[str]
    #: Of two formats that hold the same session, the higher is the fuller record, and is the one stored.
    rank: ClassVar[int]
    #: Sessions stay in the store after the source deletes them.
    outlives_source: ClassVar[bool] = True

    def default_locations(self) -> list[Path]:
        """Where the agent keeps its history on this machine, whether or not it exists."""
        return []


class FileFormat(Format):
    """Transcripts in files."""

    #: One file may hold many sessions. Otherwise its first :class:`Session` is its only one.
    many_sessions: ClassVar[bool] = False

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Whether the file is of this format, judged by its first records."""

    @abstractmethod
    def read(self, path: Path, limits: Limits) -> Iterator[Event]:
        """Streams the file, leaving out a last line that is still being written.

        The first session comes after as little reading as possible: a sync stops there to learn whose file it is.
        """

    def companions(self, path: Path) -> list[Path]:
        """Other files, present or not, that reading this one depends on."""
        return []


class DatabaseFormat(Format):
    """Transcripts in SQLite. Every call gets a connection inside one read transaction."""

    @abstractmethod
    def recognises(self, database: sqlite3.Connection) -> bool: ...

    @abstractmethod
    def consumed_tables(self, database: sqlite3.Connection) -> Collection[str] | None:
        """The tables that do not also become source tables. None means that no table does."""

    @abstractmethod
    def fingerprints(self, database: sqlite3.Connection) -> dict[str, str]:
        """For each session id, a hash that changes whenever anything that :meth:`read` would yield for it does."""

    @abstractmethod
    def read(self, database: sqlite3.Connection, session_ids: Collection[str], limits: Limits) -> Iterator[Event]:
        """Streams those sessions, in order of their ids."""
