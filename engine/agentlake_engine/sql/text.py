"""Writes names and values into SQL, so that they stay names and values."""

from collections.abc import Iterable, Sequence
from functools import lru_cache


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@lru_cache(4096)
def folded_name(name: str) -> str:
    """For comparing names: DuckDB and SQLite both ignore the case of ASCII letters only."""
    return name.encode(errors="replace").lower().decode()


def literal(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


def number_list(numbers: Iterable[float], type_name: str) -> str:
    """Written as one string, which the parser passes over far faster than a list of literals."""
    return f"'[{','.join(map(repr, numbers))}]'::{type_name}[]"


def select_values(columns: Sequence[str], rows: Sequence[Sequence[str | int | None]]) -> str:
    """A query for constant rows."""

    def value(cell: str | int | None) -> str:
        return "NULL::VARCHAR" if cell is None else literal(cell) if isinstance(cell, str) else str(cell)

    listed = ", ".join(f"({', '.join(map(value, row))})" for row in rows or [[None] * len(columns)])
    return f"SELECT * FROM (VALUES {listed}) AS t({', '.join(map(identifier, columns))}){'' if rows else ' LIMIT 0'}"
