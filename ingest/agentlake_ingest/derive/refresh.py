"""Brings a draft's derived tables up to date, in the order of their declaration, loading nothing heavy if they are."""

from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from agentlake_engine.schema.core import CONTEXT, MESSAGE_NOTES, MESSAGES, SUMMARIES, TOKEN_USAGE
from agentlake_engine.store.manifest import Table
from agentlake_ingest.derive.prices import PriceBook, current_book
from agentlake_ingest.derive.repos import read_mapping
from agentlake_ingest.discover.changes import Changes

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def refresh_derived(changes: Changes) -> None:
    draft = changes.draft
    try:
        known = msgspec.msgpack.decode(draft.ledger.prices, type=PriceBook)
    except msgspec.ValidationError:
        known = PriceBook()  # An earlier release wrote it.
    if (book := current_book(known, draft.store.root)) is not known:
        changes.unmade.add(TOKEN_USAGE.name)
    if (mapping := read_mapping(draft.store.root)) != draft.ledger.repos or changes.is_relabelled():
        draft.ledger.repos = mapping
        changes.unmade.add(CONTEXT.name)
    with ExitStack() as stack:

        @cache
        def database() -> "DuckDBPyConnection":
            from agentlake_ingest.commit.scratch_sql import scratch_database

            return stack.enter_context(scratch_database(draft.scratch()))

        for table in draft.core_tables():
            if table.derivation and _is_behind(changes, table):
                draft.progress(f"Deriving {table.name.lstrip('#')}", 0, None)
                _derive(changes, database(), table, book)
    draft.ledger.prices = msgspec.Raw(msgspec.msgpack.encode(book))


def _is_behind(changes: Changes, table: Table) -> bool:
    assert table.derivation
    if table.name in changes.unmade:
        return any(each.segments for each in changes.draft.core_tables())
    if table.derivation.claims:
        return changes.has_changed(table.derivation.claims)
    if table.name == MESSAGE_NOTES.name:
        return changes.has_changed(MESSAGES.name) or changes.has_changed(SUMMARIES.name)
    return bool(changes.touched or (table.name == CONTEXT.name and changes.dirty))


def _derive(changes: Changes, database: "DuckDBPyConnection", table: Table, book: PriceBook) -> None:
    from agentlake_ingest.derive import context, copies, selecting, settle

    assert table.derivation
    if table.derivation.claims:
        settle.settle(changes, database, table, book)
    elif table.derivation.sql:
        selecting.select(changes, database, table)
    elif table.name == MESSAGE_NOTES.name:
        copies.note_messages(changes, database)
    else:
        context.place_sessions(changes)
