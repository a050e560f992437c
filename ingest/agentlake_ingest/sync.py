"""One sync: scan the sources, absorb what changed, settle, compact, index, publish."""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from agentlake_engine.errors import NoStoreError
from agentlake_engine.limits import Limits
from agentlake_engine.store.folder import CHECKED, Store, make_folder
from agentlake_engine.store.manifest import Manifest
from agentlake_ingest.commit.compaction import build_indexes, compact
from agentlake_ingest.commit.draft import EMPTY, open_draft
from agentlake_ingest.commit.lock import writer_lock
from agentlake_ingest.commit.manifests import current_manifest
from agentlake_ingest.derive.prices import read_overrides
from agentlake_ingest.derive.refresh import refresh_derived
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.naming import Request
from agentlake_ingest.discover.scan import Choices, scan_sources
from agentlake_ingest.discover.summary import summarise
from agentlake_ingest.progress import Progress
from agentlake_ingest.report import SyncReport
from agentlake_ingest.upkeep.damage import require_whole


def sync_store(store: Store, requests: Sequence[Request], choices: Choices, progress: Progress) -> SyncReport:
    """A source that fails does not stop the others, and has an ``error`` in the report."""
    started, limits = time.monotonic(), Limits.from_environment()
    with writer_lock(store, create=True), open_draft(store, _base(store), progress) as draft:
        read_overrides(store.root)  # A slip in them shows now, and not after an hour of reading.
        warnings = require_whole(draft)
        changes = Changes(draft, limits)
        scanned = scan_sources(changes, requests, choices)
        sessions_changed = complete(changes)
        sources = tuple(source if source.error else draft.sources[source.name] for source in scanned)
        _mark_checked(store, (source.name for source in sources if not source.error))
        manifest = draft.publish()
    return SyncReport(
        snapshot=manifest.id or None,
        changed=manifest.id != draft.base.id,
        sessions_changed=sessions_changed,
        sources=sources,
        rows={table.qualified_name: table.rows for table in manifest.tables if not table.internal},
        bytes=sum(file.bytes for file in manifest.files()),
        seconds=time.monotonic() - started,
        warnings=tuple(warnings),
    )


def complete(changes: Changes, *, settle_anew: bool = False, keep_stored: bool = False) -> int:
    """Everything between a scan and publishing. Returns how many sessions changed."""
    draft, sessions_changed = changes.draft, 0
    if changes.dirty:
        from agentlake_ingest.pipeline.absorb import absorb

        sessions_changed = absorb(changes, keep_stored=keep_stored)
        if draft.forgotten:
            from agentlake_ingest.upkeep.erase import erase_sessions, subagents_of

            erase_sessions(draft, subagents_of(draft, draft.forgotten))
    refresh_derived(draft, anew=settle_anew)
    compact(draft)
    build_indexes(draft)
    for name, source in draft.sources.items():
        if failures := changes.failures.get(name):
            more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
            source = replace(source, error=failures[0] + more)
        draft.sources[name] = summarise(source, changes.holdings(name))
    return sessions_changed


def _base(store: Store) -> Manifest:
    try:
        return current_manifest(store)
    except NoStoreError:
        return EMPTY


def _mark_checked(store: Store, names: Iterable[str]) -> None:
    """An empty file's time, so that a sync which finds nothing new changes no byte of the store."""
    for name in names:
        make_folder(store.path(CHECKED))
        store.path(f"{CHECKED}/{name}").touch(0o600)
