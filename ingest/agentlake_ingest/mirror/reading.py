"""What to read for one stored table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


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
    kind: Literal["table", "view", "virtual", "helper"]
    fields: tuple[Field, ...]
    #: What follows FROM.
    origin: str
    condition: str = "1"
    #: The expression for the rowid, if ranges of it can be read in order. It is then also the last field.
    key: str | None = None
    #: Collations of the application's that SQLite asks for before it scans the table, and never calls.
    missing_collations: tuple[str, ...] = ()
    copies_sessions: bool = False

    @property
    def select(self) -> str:
        return (
            f"SELECT {', '.join(field.expression for field in self.fields)} FROM {self.origin} WHERE {self.condition}"
        )
