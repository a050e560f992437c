"""Scans the sources of one sync, and decides which of them the store remembers."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.errors import SourceError, UsageError
from agentlake_engine.store.manifest import Source
from agentlake_ingest.commit.draft import now
from agentlake_ingest.commit.ledger import Holdings, valid_text
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.naming import Request, default_name, default_requests, resolve
from agentlake_ingest.discover.origins import SourceScan
from agentlake_ingest.discover.summary import summarise

#: New values for some fields of a ``Selection``.
Choices = Mapping[str, tuple[str, ...] | None]


def scan_sources(changes: Changes, requests: Sequence[Request], choices: Choices) -> list[Source]:
    """With no requests: the remembered sources, or the default locations if there are none."""
    draft = changes.draft
    _notice_new_limits(changes)
    guessing = not requests and not draft.sources
    sources = resolve(draft, requests or default_requests()) if requests or guessing else list(draft.sources.values())
    scanned = [each for source in sources for each in _scan_any(changes, source, choices, guessing=guessing)]
    if not scanned:
        raise SourceError(
            "found no history of Claude Code, Codex or opencode in their default locations",
            hint="Name a folder or a database: `agentlake sync PATH`.",
        )
    if choices and not any(source.schema or source.error for source in scanned):
        raise UsageError("none of these sources has tables to choose from", hint="Name a database's file.")
    return scanned


def _scan_any(changes: Changes, source: Source, choices: Choices, *, guessing: bool = False) -> list[Source]:
    draft, holdings = changes.draft, changes.holdings(source.name)
    if Path(source.path).is_file():
        source = replace(source, selection=replace(source.selection, **choices))
    scanned = scan_source(changes, source)
    if source.name in draft.sources:
        return [scanned]
    del draft.ledger.sources[source.name]
    if scanned.error:
        return [scanned]
    if guessing:
        # An agent that is installed and has no history yet.
        return []
    databases = [os.fsdecode(path) for path, origin in holdings.origins.items() if origin.database]
    if not databases or source.path in databases:
        return [replace(source, error=_why_nothing(source, holdings))]
    # A folder with databases and no transcripts stands for those databases.
    named = source.name != default_name(Path(source.path)) and len(databases) == 1
    inner = resolve(draft, [Request(path, source.name if named else None) for path in databases])
    return [each for database in inner for each in _scan_any(changes, database, choices)]


def scan_source(changes: Changes, source: Source) -> Source:
    """A remembered source that fails keeps its data. A new one is remembered only if it gives something."""
    draft, recorded = changes.draft, changes.recorded
    known, holdings = draft.sources.get(source.name), changes.holdings(source.name)
    try:
        scanned = replace(SourceScan(changes, source).run(), error=None)
    except SourceError as error:
        cause = valid_text(f"{error.message}. {error.hint}" if error.hint else error.message)
        if known and known.path == source.path:
            draft.sources[source.name] = replace(known, error=cause)
        return replace(source, error=cause)
    if changes.recorded != recorded:
        scanned = replace(scanned, synced_at=now())
    if known or draft.source_tables(source.name) or any(origin.format for origin in holdings.origins.values()):
        draft.sources[source.name] = scanned
    return scanned


def _why_nothing(source: Source, holdings: Holdings) -> str:
    what = "tables" if any(origin.database for origin in holdings.origins.values()) else "transcripts"
    notices = summarise(source, holdings).notices
    detail = f" ({notices[0].place}: {notices[0].message})" if notices else ""
    return f"{source.path} holds no {what}{detail}"


def _notice_new_limits(changes: Changes) -> None:
    """What was skipped under other limits may load under these."""
    ledger = changes.draft.ledger
    limits = f"{changes.limits.max_line_bytes} {changes.limits.max_json_depth}"
    if ledger.limits != limits:
        ledger.limits = limits
        for origin in (origin for holdings in ledger.sources.values() for origin in holdings.origins.values()):
            if origin.notices or any(copy.notices for copy in origin.copies.values()):
                origin.read_again(origin.copies)
