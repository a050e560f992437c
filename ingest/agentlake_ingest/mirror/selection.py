"""Matches a user's patterns against tables and columns."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from agentlake_engine.store.manifest import Notice, Selection


class Patterns:
    """Each is ``table`` or ``table.column``, in any case, with ``*`` for any text. A name may itself hold a dot."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._tables = [_compile(pattern) for pattern in patterns]
        self._columns = [
            (_compile(pattern[:at]), _compile(pattern[at + 1 :]))
            for pattern in patterns
            for at, character in enumerate(pattern)
            if character == "."
        ]

    def table(self, table: str) -> bool:
        return any(pattern.fullmatch(table) for pattern in self._tables)

    def column(self, table: str, column: str) -> bool:
        """Whether the column is named, by itself or with its whole table."""
        return self.table(table) or any(
            left.fullmatch(table) and right.fullmatch(column) for left, right in self._columns
        )

    def touches(self, table: str, columns: Iterable[str]) -> bool:
        return self.table(table) or any(self.column(table, column) for column in columns)


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE | re.DOTALL)


def unmatched(selection: Selection, tables: Mapping[str, Sequence[str]]) -> Iterator[Notice]:
    """A mistyped pattern must not pass for one that worked."""
    for option in Selection.__struct_fields__:
        for pattern in getattr(selection, option) or ():
            patterns = Patterns([pattern])
            if not any(patterns.touches(table, columns) for table, columns in tables.items()):
                yield Notice(place=pattern, message=f"this {option} pattern matches no table or column")
