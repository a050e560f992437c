"""Publishes a snapshot without the damaged files, with what they held rebuilt or read again where that can be done."""

from collections import Counter
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from agentlake_engine.limits import Limits
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CORE, Manifest, Source, Table
from agentlake_ingest.commit.draft import open_draft
from agentlake_ingest.commit.layout import may_hold
from agentlake_ingest.commit.segments import read_segment
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.scan import scan_source
from agentlake_ingest.pipeline.absorb import best_copies
from agentlake_ingest.progress import Progress
from agentlake_ingest.sync import complete
from agentlake_ingest.tables import SESSION_TABLES
from agentlake_ingest.upkeep.damage import without_damage

_ROW_NAMES = ("session rows", "messages", "parts", "tool calls", "model responses")


def repair(
    store: Store, manifest: Manifest, damaged: Collection[str], progress: Progress
) -> tuple[Manifest, list[str]]:
    """Also returns what is lost. The caller has the writer's lock."""
    gone = [
        replace(table, segments=segments)
        for table in manifest.tables
        if (segments := tuple(segment for segment in table.segments if segment.file.path in damaged))
    ]
    ledger_lost = manifest.ledger is None or manifest.ledger.path in damaged
    base = replace(
        manifest,
        tables=tuple(without_damage(table, damaged) for table in manifest.tables),
        ledger=None if ledger_lost else manifest.ledger,
    )
    with open_draft(store, base, progress) as draft:
        changes, lost = Changes(draft, Limits.from_environment()), []
        for source in manifest.sources:
            tables = [table for table in gone if table.schema == source.name]
            schema_lost = bool(source.schema and source.schema.path in damaged)
            if tables or schema_lost or ledger_lost:
                lost += _read_source_again(changes, source, tables, schema_lost=schema_lost)
        core = [table for table in gone if table.schema == CORE]
        own = [table for table in core if any(table.name == each.name for each in SESSION_TABLES)]
        for holdings in draft.ledger.sources.values():
            changes.dirty.update(each for each in holdings.session_ids() if any(may_hold(t, [each]) for t in own))
        complete(changes, settle_anew=bool(core), keep_stored=ledger_lost)
        lost += _unknown_losses(own) if ledger_lost else _session_losses(changes, own)
        return draft.publish(always=True), lost


def _read_source_again(changes: Changes, source: Source, gone: list[Table], *, schema_lost: bool) -> list[str]:
    for origin in changes.holdings(source.name).origins.values():
        origin.read_again(())
    if schema_lost:
        source = changes.draft.sources[source.name] = replace(source, schema=None)
    if not (error := scan_source(changes, source).error):
        return []
    lost = [f"{table.rows:,} rows of {table.qualified_name}" for table in gone]
    lost += [f"the SQLite schema of {source.name}"] if schema_lost else []
    return [f"{what}, until the source can be synced: {error}" for what in lost]


def _session_losses(changes: Changes, gone: list[Table]) -> Iterator[str]:
    """The ledger knows how many rows each copy of a session gave."""
    draft, found = changes.draft, Counter[tuple[int, str]]()
    positions = [at for at, table in enumerate(SESSION_TABLES) if any(table.name == each.name for each in gone)]
    for position in positions:
        table = draft.table(SESSION_TABLES[position])
        for segment in may_hold(table, sorted(changes.dirty)):
            session_ids = read_segment(draft.store, table, segment, ["session_id"])["session_id"]
            found.update((position, session_id) for session_id in session_ids.to_pylist())
    for session_id, copies in sorted(best_copies(changes).items()):
        had = {at: max((copy.rows[at] for copy in copies.values() if copy.rows), default=0) for at in positions}
        short = [
            f"{count - found[at, session_id]:,} of {count:,} {_ROW_NAMES[at]}"
            for at, count in had.items()
            if found[at, session_id] < count
        ]
        if short:
            yield f"session {session_id}, which its source no longer holds: {', '.join(short)}"


def _unknown_losses(gone: list[Table]) -> Iterator[str]:
    for table in gone:
        for segment in table.segments:
            least, greatest = segment.ranges["session_id"]
            yield (
                f"those of {segment.rows:,} rows of {table.name}, in sessions {least} to {greatest}, that no source"
                " holds any more (without the ledger they cannot be named)"
            )
