"""The words in which a table is declared, here or in another package."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from agentlake_engine.store.manifest import CORE, ROW, Column, Derivation, Scope, Table

TEXT, TIME, JSON, BLOB = "VARCHAR", "TIMESTAMP WITH TIME ZONE", "JSON", "BLOB"
BIGINT, INTEGER, DOUBLE, BOOLEAN = "BIGINT", "INTEGER", "DOUBLE", "BOOLEAN"
KEY, DIGEST = "#key", "#digest"


def column(name: str, kind: str, description: str) -> Column:
    return Column(name=name, type=kind, description=description)


def hidden(name: str, kind: str, description: str) -> Column:
    """A column that no query can name."""
    return replace(column(name, kind, description), hidden=True)


KEY_COLUMN = hidden(KEY, BIGINT, "A hash that is equal for every copy of one fact.")
DIGEST_COLUMN = hidden(DIGEST, BIGINT, "A hash of the row, by which a sync sees a change.")


def looked_up(holder: Table, *names: str) -> list[Column]:
    """Columns of another table, which a query joins on that table's key."""
    return [replace(each, lookup=holder.name) for each in holder.columns if each.name in names]


def by_name(*columns: Column) -> list[Column]:
    """The same columns, there when a query names them and absent from ``SELECT *``."""
    return [replace(each, hidden=True, by_name=True) for each in columns]


def claims_of(facts: Table, *more: Column, without: Collection[str] = ()) -> Table:
    """The table from which ``facts`` is settled. ``more`` is what settling needs, and ``without`` what it adds."""
    assert facts.derivation
    return table(
        facts.derivation.claims,
        f"A row for every session that holds a copy of a row of {facts.name}.",
        *(each for each in facts.stored_columns if each.name not in (*without, KEY, ROW)),
        *more,
        hidden("echo", BOOLEAN, "The session is known to have copied it."),
        hidden("created_at", TIME, "When the session began."),
        KEY_COLUMN,
        DIGEST_COLUMN,
        key=("session_id", KEY),
        order=facts.order,
        internal=True,
    )


def derived_table(
    name: str, description: str, *columns: Column, sql: str, scope: Scope = "session", **traits: Any
) -> Table:
    """A table that ``sql`` selects from those declared before it. A sync runs it on the sessions that changed."""
    derivation = Derivation(sql=sql, scope=scope)
    return table(name, description, *columns, DIGEST_COLUMN, derivation=derivation, **{"yields": True, **traits})


def table(name: str, description: str, *columns: Column, **traits: Any) -> Table:
    """``traits`` are further fields of :class:`Table`. Every table has a ``session_id``, by which it is kept."""
    row = hidden(ROW, BIGINT, "The row's id, by which an index proposes it.")
    traits = {"order": ("session_id",), "ranges": ("session_id",), **traits}
    return Table(schema=CORE, name=name, description=description, columns=(*columns, row), **traits)
