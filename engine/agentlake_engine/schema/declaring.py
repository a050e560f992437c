"""The words in which a table is declared, here or in another package."""

from typing import Any

from msgspec.structs import replace

from agentlake_engine.store.manifest import CORE, ROW, Column, Table

TEXT, TIME, JSON, BLOB = "VARCHAR", "TIMESTAMP WITH TIME ZONE", "JSON", "BLOB"
BIGINT, INTEGER, DOUBLE, BOOLEAN = "BIGINT", "INTEGER", "DOUBLE", "BOOLEAN"


def column(name: str, kind: str, description: str) -> Column:
    return Column(name=name, type=kind, description=description)


def hidden(name: str, kind: str, description: str) -> Column:
    """A column that no query can name."""
    return replace(column(name, kind, description), hidden=True)


def by_name(*columns: Column) -> list[Column]:
    """The same columns, there when a query names them and absent from ``SELECT *``."""
    return [replace(each, hidden=True, by_name=True) for each in columns]


def table(name: str, description: str, *columns: Column, **traits: Any) -> Table:
    """``traits`` are further fields of :class:`Table`. Every table has a ``session_id``, by which it is kept."""
    row = hidden(ROW, BIGINT, "The row's id, by which an index proposes it.")
    traits = {"order": ("session_id",), "ranges": ("session_id",), **traits}
    return Table(schema=CORE, name=name, description=description, columns=(*columns, row), **traits)
