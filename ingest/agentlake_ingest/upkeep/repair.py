"""Commits a snapshot without the damaged files, with what they held saved, rebuilt or read again."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.schema.core import CONTEXT, MESSAGES, PARTS, RAW_RECORD, SESSION_DETAILS, SESSIONS
from agentlake_engine.schema.declaring import DIGEST
from agentlake_engine.store.folder import DAMAGED, Store, make_folder
from agentlake_engine.store.manifest import CORE, Manifest, Source, Table
from agentlake_ingest.commit.damage import whole_model, without_damage, without_damaged_pages
from agentlake_ingest.commit.draft import Draft, open_draft
from agentlake_ingest.commit.files import create_file
from agentlake_ingest.commit.layout import may_hold, read_table
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.scan import scan_source
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.pipeline.absorb import all_copies, best_of
from agentlake_ingest.pipeline.complete import complete
from agentlake_ingest.pipeline.upgrade import adopt_strays, begin
from agentlake_ingest.progress import Progress
from agentlake_ingest.upkeep.salvage import UNSURE, salvage

#: The tables whose rows the ledger counts.
_COUNTED = {SESSIONS.name: "session rows", MESSAGES.name: "messages", PARTS.name: "parts"}

#: By table, session and column: how many values could not be saved.
Blanks = Counter[tuple[str, str, str]]


def set_aside(store: Store, path: Path) -> Path:
    """A copy, since the current snapshot lists the file until the repair has finished."""
    target = store.path(DAMAGED) / path.name
    make_folder(target.parent)
    target.unlink(missing_ok=True)
    with path.open("rb") as source, create_file(target) as stream:
        shutil.copyfileobj(source, stream)
    return target


def repair(
    store: Store, manifest: Manifest, damaged: Collection[str], progress: Progress
) -> tuple[Manifest, list[str], list[Path]]:
    """Also returns what is lost, and the files that are set aside. The caller has the writer's lock."""
    gone = [
        replace(table, segments=segments)
        for table in manifest.tables
        if (segments := tuple(segment for segment in table.segments if segment.file.path in damaged))
    ]
    ledger_lost = manifest.ledger is None or manifest.ledger.path in damaged
    data = [segment for table in gone for segment in table.segments if store.path(segment.file.path).exists()]
    saved = [set_aside(store, store.path(segment.file.path)) for segment in data]
    base = replace(
        manifest,
        tables=tuple(without_damage(table, damaged) for table in manifest.tables),
        sources=tuple(without_damaged_pages(source, damaged) for source in manifest.sources),
        model=whole_model(manifest, damaged),
        ledger=None if ledger_lost else manifest.ledger,
        erasures=tuple(file for file in manifest.erasures if file.path not in damaged),
    )
    with open_draft(store, base, progress) as draft:
        for segment, path in zip(data, saved, strict=True):
            if bounds := segment.ranges.get("session_id"):
                draft.set_aside[path.name] = str(bounds[0]), str(bounds[1])
        core = [table for table in gone if table.schema == CORE]
        own = [table for table in core if _is_read_from_sessions(table)]
        earlier, blanks = _salvaged(draft, own)
        changes, lost = begin(draft, earlier), []
        if manifest.erasures and not base.erasures:
            lost.append("the rules of `forget` and the excluded projects, which must be given again")
        for source in manifest.sources:
            tables = [table for table in gone if table.schema == source.name]
            schema_lost = bool(source.schema and source.schema.path in damaged)
            if tables or schema_lost or ledger_lost or draft.sources[source.name].pages != source.pages:
                lost += _read_source_again(changes, draft.sources[source.name], tables, schema_lost=schema_lost)
        if ledger_lost:
            changes.stored_formats |= _column(draft, SESSION_DETAILS, "format")
            contexts = read_table(store, draft.table(CONTEXT), ["session_id", "source_name", "user_name", "machine"])
            adopt_strays(changes, {row["session_id"]: row for row in contexts.to_pylist()})
        session_ids = {place.session_id for place, _ in draft.ledger.copies()}
        changes.outdated |= {each for each in session_ids if ledger_lost or any(may_hold(t, [each]) for t in own)}
        # Without the ledger, nothing tells kept history from lines that were taken out.
        changes.keep_removed = ledger_lost
        changes.unmade |= {table.name for table in draft.core_tables() if table.derivation and (core or ledger_lost)}
        complete(changes)
        lost += _unknown_losses(own) if ledger_lost else _missing_rows(changes, own)
        lost += _missing_values(changes, blanks)
        return draft.commit(always=True), lost, saved


def _is_read_from_sessions(table: Table) -> bool:
    """Format 1 declares no derivations, and gives only these tables a digest."""
    return table.derivation is None and any(column.name == DIGEST for column in table.columns)


def _salvaged(draft: Draft, gone: list[Table]) -> tuple[dict[str, Table], Blanks]:
    """Each of those tables with what could be saved of its damaged segments."""
    earlier, blanks = {}, Blanks()
    for table in gone:
        segments = list(draft.table(table).segments)
        for segment in table.segments:
            if draft.store.path(segment.file.path).exists():
                draft.progress(f"Saving what reads of {table.name.lstrip('#')}", 0, None)
                found = salvage(draft.store, table, segment, draft.scratch())
                segments += found.segments
                blanks.update({(table.name, *key): count for key, count in found.lost.items() if count and key[0]})
        earlier[table.name] = replace(table, segments=tuple(segments))
    return earlier, blanks


def _column(draft: Draft, like: Table, name: str) -> dict[str, str]:
    rows = read_table(draft.store, draft.table(like), ["session_id", name]).drop_null().to_pydict()
    return dict(zip(rows["session_id"], rows[name], strict=True))


def _read_source_again(changes: Changes, source: Source, gone: list[Table], *, schema_lost: bool) -> list[str]:
    for path in (holdings := changes.holdings(source.name)).origins:
        holdings.read_again(path)
    if schema_lost:
        source = changes.draft.sources[source.name] = replace(source, schema=None)
    if not (error := scan_source(changes, source).error):
        return []
    lost = [f"{table.rows:,} rows of {table.qualified_name}" for table in gone]
    lost += [f"the SQLite schema of {source.name}"] if schema_lost else []
    return [f"{what}, until the source can be synced: {error}" for what in lost]


def _missing_rows(changes: Changes, gone: list[Table]) -> Iterator[str]:
    """A session has fewer rows than a copy of it once gave, or the damaged files more than have come back."""
    draft, short = changes.draft, dict[str, list[str]]()
    copies = all_copies(changes, sorted(changes.outdated))
    for table in gone:
        if (noun := _COUNTED.get(table.name)) is None:
            continue
        at, now = list(_COUNTED).index(table.name), draft.table(table)
        found = Counter(read_table(draft.store, now, ["session_id"])["session_id"].to_pylist())
        unexplained = table.rows + _rows_in(draft.base, table) - now.rows
        for session_id, held in copies.items():
            had = max((copy.rows[at] for copy in best_of(held).values() if copy.rows), default=0)
            if found[session_id] < had:
                short.setdefault(session_id, []).append(f"{had - found[session_id]:,} of {had:,} {noun}")
                unexplained -= had - found[session_id]
        if unexplained > 0:
            yield f"{unexplained:,} {noun} that their transcripts no longer had"
    for session_id, rows in short.items():
        yield f"session {session_id}, which its source no longer holds: {', '.join(rows)}"


def _rows_in(manifest: Manifest, like: Table) -> int:
    return sum(table.rows for table in manifest.tables if (table.schema, table.name) == (CORE, like.name))


def _missing_values(changes: Changes, blanks: Blanks) -> Iterator[str]:
    """What a reader makes again from the raw record is not lost, nor what a transcript still has."""
    for (name, session_id, column), count in sorted(blanks.items()):
        copies = best_of(all_copies(changes, [session_id])[session_id])
        own = installed_formats().get(next((copy.format for copy in copies.values()), ""))
        remade = own and own.reader and name != SESSIONS.name and column not in (RAW_RECORD, UNSURE)
        if name in _COUNTED and not remade and session_id not in changes.whole:
            what = "an unknown value, which is still there and may be wrong," if column == UNSURE else f"the {column}"
            yield f"session {session_id}: {what} of {count:,} {_COUNTED[name]}"


def _unknown_losses(gone: list[Table]) -> Iterator[str]:
    for table in gone:
        if table.name in _COUNTED:
            bounds = [str(each) for segment in table.segments for each in segment.ranges["session_id"]]
            yield (
                f"those of {table.rows:,} rows of {table.name}, in sessions {min(bounds)} to {max(bounds)}, that could"
                " not be saved and that no source holds any more (without the ledger they cannot be named)"
            )
