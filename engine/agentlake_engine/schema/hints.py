"""Errors about names, each with the next thing to try."""

import re
from collections.abc import Iterable, Sequence

from agentlake_engine.errors import Error, RefusedError, UnknownColumnError, UnknownTableError, WithheldError
from agentlake_engine.schema import TABLES
from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import CORE, Manifest, Table, Withheld

_FILE_NAME = re.compile(r"[/\\]|\.(csv|db|duckdb|gz|json|jsonl|ndjson|parquet|sqlite3?|tsv|txt|xlsx)$", re.I)
_MAX_LISTED = 40
_SYNC_HINT = "An earlier release wrote this store. Run `agentlake sync`, and `agentlake publish` for a published copy."


def unknown_table(schema: str | None, name: str, tables: Sequence[Table]) -> Error:
    written = f"{schema}.{name}" if schema else name
    if _FILE_NAME.search(written):
        return RefusedError(
            f"{written} is no table, and a query cannot read files", hint="Add a source with `agentlake sync PATH`."
        )
    if folded_name(schema or CORE) == CORE and any(t.name == folded_name(name) and not t.internal for t in TABLES):
        return UnknownTableError(f"no such table: {written}; the next sync adds it to this store", hint=_SYNC_HINT)
    near = _nearest(name, {table.name for table in tables})
    suggested = [table.qualified_name for found in near for table in tables if table.name == found]
    core = ", ".join(table.name for table in tables if table.schema == CORE)
    sources = ", ".join(sorted({table.schema for table in tables} - {CORE}))
    listing = f"The core tables are {core}." + (f" These sources have tables too: {sources}." if sources else "")
    guess = f"Did you mean {' or '.join(suggested)}? " if suggested else ""
    return UnknownTableError(f"no such table: {written}", hint=f"{guess}{listing} `agentlake schema` lists them all.")


def withheld_table(manifest: Manifest, schema: str | None, name: str) -> Error | None:
    for source in manifest.sources:
        if schema is None or folded_name(schema) == folded_name(source.name):
            for entry in source.withheld:
                if entry.column is None and folded_name(entry.table) == folded_name(name):
                    return _withheld(source.name, entry)
    return None


def unknown_column(name: str, tables: Sequence[Table], manifest: Manifest) -> Error:
    """The error for a column, perhaps qualified, that none of a query's tables has."""
    column = name.rpartition(".")[2]
    tables = list({table.qualified_name: table for table in tables}.values())
    advice = []
    for table in tables:
        if folded_name(column) in _missing_columns(table):
            return UnknownColumnError(f"no such column: {name}; the next sync adds it to {table.name}", hint=_SYNC_HINT)
        if source := manifest.source(table.schema):
            for entry in source.withheld:
                if entry.table == table.name and folded_name(entry.column or "") == folded_name(column):
                    return _withheld(source.name, entry)
            advice += [
                note.text
                for note in source.notes
                if note.table == table.name and folded_name(column) in map(folded_name, note.guesses)
            ]
    others = [table for table in manifest.tables if not table.internal and all(table is not used for used in tables)]
    shadowed = [other for other in others if any(folded_name(other.name) == folded_name(t.name) for t in tables)]
    advice += [
        f"{other.schema}.{other.name} is another table of that name, and has this column."
        for other in shadowed
        if folded_name(column) in (folded_name(found.name) for found in other.nameable_columns)
    ]
    if near := _columns_like(column, tables):
        advice.append(f"Did you mean {' or '.join(near)}?")
    if elsewhere := _columns_like(column, others):
        advice.append(f"Other tables have {', '.join(elsewhere)}.")
    advice += map(_column_listing, tables[:4])
    return UnknownColumnError(f"no such column: {name}", hint=" ".join(advice) or None)


def _missing_columns(stored: Table) -> set[str]:
    declared = (table for table in TABLES if (table.schema, table.name) == (stored.schema, stored.name))
    return {column.name for table in declared for column in table.nameable_columns} - {c.name for c in stored.columns}


def _withheld(source: str, entry: Withheld) -> Error:
    place = f"{entry.table}.{entry.column}" if entry.column else entry.table
    return WithheldError(
        f"{source}.{place} is withheld from the store: {entry.reason}",
        hint="`agentlake status` lists all that is withheld, and `agentlake sync --help` says how to opt in.",
    )


def _columns_like(name: str, tables: Sequence[Table]) -> list[str]:
    columns = [(table, column.name) for table in tables for column in table.nameable_columns]
    near = _nearest(name, {column for _, column in columns})
    return [f"{table.qualified_name}.{column}" for found in near for table, column in columns if column == found][:5]


def _column_listing(table: Table) -> str:
    names = [column.name for column in table.visible_columns]
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    by_name = ", ".join(column.name for column in table.columns if column.by_name)
    more += f", and by name {by_name}" if by_name else ""
    return f"The columns of {table.qualified_name} are {', '.join(names[:_MAX_LISTED])}{more}."


def _nearest(name: str, known: Iterable[str]) -> list[str]:
    from difflib import SequenceMatcher

    def likeness(candidate: str) -> float:
        wanted, found = (text.lower().replace("_", "")[:100] for text in (name, candidate))
        return max(SequenceMatcher(None, wanted, found).ratio(), 0.75 * (len(wanted) > 2 and wanted in found))

    scored = sorted((-likeness(candidate), candidate) for candidate in known)[:3]
    return [candidate for score, candidate in scored if -score >= max(0.7, -scored[0][0] - 0.15)]
