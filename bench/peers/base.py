"""What a peer is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, ClassVar

from bench.queries import Query
from bench.workspace import Workspace

Rows = Sequence[Sequence[Any]]


class Peer(ABC):
    """An instance lives in a process of its own, and stays warm from one query to the next."""

    name: ClassVar[str]
    #: The command that the process is started under.
    wrapper: ClassVar[Sequence[str]] = ()

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @classmethod
    def absence(cls) -> str | None:
        """Why it cannot run on this machine."""
        return None

    @classmethod
    @abstractmethod
    def answers(cls, query: Query) -> bool: ...

    @abstractmethod
    def prepare(self, query: Query) -> None:
        """Builds and opens whatever the query needs. This is not timed."""

    @abstractmethod
    def run(self, query: Query, limit: int | None) -> Rows: ...


def limited(sql: str | None, limit: int | None) -> str:
    assert sql, "a peer is only asked the queries that it answers"
    return f"{sql} LIMIT {limit}" if limit else sql


def plain(value: object) -> object:
    """A value as SQLite holds it, which is the form that answers are compared in. Times are in UTC."""
    if isinstance(value, datetime):
        return f"{value.replace(tzinfo=None).isoformat(timespec='milliseconds')}Z"
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value
