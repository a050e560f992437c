"""Brings a draft's derived tables up to date, in the order of their declaration, loading nothing heavy if they are."""

import msgspec

from agentlake_engine.schema.core import CONTEXT, TOKEN_USAGE
from agentlake_engine.store.manifest import CORE, Table
from agentlake_ingest.derive.prices import PriceBook, current_book
from agentlake_ingest.discover.changes import Changes


def refresh_derived(changes: Changes) -> None:
    draft = changes.draft
    try:
        known = msgspec.msgpack.decode(draft.ledger.prices, type=PriceBook)
    except msgspec.ValidationError:
        known = PriceBook()  # An earlier release wrote it.
    if (book := current_book(known, draft.store.root)) is not known:
        changes.unmade.add(TOKEN_USAGE.name)
    for table in draft.core_tables():
        if table.derivation and _is_behind(changes, table):
            draft.progress(f"Deriving {table.name.lstrip('#')}", 0, None)
            _derive(changes, table, book)
    draft.ledger.prices = msgspec.Raw(msgspec.msgpack.encode(book))


def _is_behind(changes: Changes, table: Table) -> bool:
    draft = changes.draft
    assert table.derivation
    if table.name in changes.unmade:
        return any(each.segments for each in draft.core_tables())
    if claims := table.derivation.claims:
        return draft.tables[CORE, claims].segments != changes.before[claims].segments
    if table.name == CONTEXT.name:
        labels = [{(s.name, s.user, s.machine) for s in each} for each in (draft.base.sources, draft.sources.values())]
        return bool(changes.dirty or changes.touched or (table.segments and labels[0] != labels[1]))
    return bool(changes.touched)


def _derive(changes: Changes, table: Table, book: PriceBook) -> None:
    assert table.derivation
    if table.derivation.claims:
        from agentlake_ingest.derive.settle import settle

        settle(changes, table, book)
    elif table.derivation.sql:
        from agentlake_ingest.derive.selecting import select

        select(changes, table)
    else:
        from agentlake_ingest.derive.context import place_sessions

        place_sessions(changes)
