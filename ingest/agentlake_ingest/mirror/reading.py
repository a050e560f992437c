"""What to read for one stored table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from xxhash import xxh3_128_hexdigest

if TYPE_CHECKING:
    from agentlake_ingest.redact import Redactor

FIRST_KEY, LAST_KEY = -(1 << 63), (1 << 63) - 1
#: Keys from the first to the last, both included. A key is a rowid, or else a position from 1.
Range = tuple[int, int]
EVERYTHING = ((FIRST_KEY, LAST_KEY),)


@dataclass(frozen=True)
class Field:
    """One stored column, and the SQLite expression that gives it."""

    name: str
    expression: str
    declared: str = ""
    collation: str = ""
    #: Applied to each value that is not NULL.
    convert: Callable[[object], object] | None = None
    #: DuckDB's type for what ``convert`` returns. Without one, the values decide.
    type: str | None = None


@dataclass(frozen=True)
class Reading:
    name: str
    kind: Literal["table", "view", "virtual", "helper", "file"]
    fields: tuple[Field, ...]
    #: What follows FROM.
    origin: str
    condition: str = "1"
    #: The expression for the rowid, if ranges of it can be read in order. It is then also the last field.
    key: str | None = None
    #: Collations of the application's that SQLite asks for before it scans the table, and never calls.
    missing_collations: tuple[str, ...] = ()
    copies_sessions: bool = False
    #: The tables on which its rows depend, or None if there is more, such as the clock. With a key, it is one table
    #: that has the same rowids.
    inputs: tuple[str, ...] | None = None
    #: The DDL on which its rows depend.
    definitions: str = ""
    redactor: "Redactor | None" = None

    @cached_property
    def identity(self) -> str:
        """A hash of all that its rows depend on, besides those of its inputs."""
        fields = [(field.name, field.type, field.convert and field.convert.__name__) for field in self.fields]
        policy = self.redactor and self.redactor.version
        return xxh3_128_hexdigest(ascii([self.name, self.select, self.key, self.definitions, fields, policy]).encode())

    @property
    def select(self) -> str:
        return (
            f"SELECT {', '.join(field.expression for field in self.fields)} FROM {self.origin} WHERE {self.condition}"
        )
