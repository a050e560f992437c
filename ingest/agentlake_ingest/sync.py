"""One sync: see what an upgrade has outdated, scan the sources, complete what changed, and commit."""

import time
from collections.abc import Collection, Iterable, Sequence

from agentlake_engine.errors import NoStoreError, NotFoundError
from agentlake_engine.schema.core import KEPT, MESSAGES
from agentlake_engine.search.vectors import unembedded
from agentlake_engine.store.folder import CHECKED, Store, make_folder
from agentlake_engine.store.manifest import Manifest
from agentlake_ingest.commit.damage import require_whole
from agentlake_ingest.commit.draft import EMPTY, now, open_draft
from agentlake_ingest.commit.erasures import remove_leftovers, unsafe_files
from agentlake_ingest.commit.files import make_key
from agentlake_ingest.commit.lock import writer_lock
from agentlake_ingest.commit.manifests import current_manifest
from agentlake_ingest.derive.prices import read_overrides
from agentlake_ingest.derive.repos import read_mapping
from agentlake_ingest.discover.agents import absent_agents
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.scan import Options, scan_sources
from agentlake_ingest.discover.stores import empty_caches
from agentlake_ingest.pipeline.complete import complete
from agentlake_ingest.pipeline.upgrade import begin
from agentlake_ingest.progress import Progress
from agentlake_ingest.report import SyncReport

#: As a session to ``drop_kept``: every session of the sources that are synced.
ALL = "all"
_HELD = "a reader still holds a snapshot from before this redaction; its files go with the first sync after it lets go"


def sync_store(store: Store, options: Options, progress: Progress) -> SyncReport:
    """A source that fails does not stop the others, and has an ``error`` in the report."""
    started = time.monotonic()
    with writer_lock(store, create=True), open_draft(store, _base(store), progress) as draft:
        # A slip in the user's own files shows now, and not after an hour of reading.
        read_overrides(store.root)
        read_mapping(store.root)
        require_whole(draft)
        changes = begin(draft, redact=options.redact)
        if options.exclude_project is not None:
            _exclude(changes, options.exclude_project)
        scanned = scan_sources(changes, options)
        draft.extracts = draft.extracts if options.extracts is None else options.extracts
        changes.keep_removed = options.keep_removed
        if options.drop_kept:
            changes.unkept = _unkept(changes, options.drop_kept, [source.name for source in scanned])
            changes.dirty |= changes.unkept
        sessions_changed = complete(changes)
        sources = tuple(source if source.error else draft.sources[source.name] for source in scanned)
        _mark_checked(store, (source.name for source in sources if not source.error))
        unsafe = unsafe_files(store, draft.set_aside, changes.erased) if changes.erased else []
        draft.warnings += [f"deleted {path}, which may have held a session that is now erased" for path in unsafe]
        if draft.sources:
            # So that a secret has one id in every report and export, and once it is redacted.
            make_key(store)
        manifest = draft.commit()
        if changes.erased:
            remove_leftovers(store, unsafe)
        if changes.redactor and (changes.dirty or changes.outdated):
            empty_caches(draft.ledger)
    if draft.held_snapshots and manifest.redaction != draft.base.redaction:
        draft.warnings.append(_HELD)
    return SyncReport(
        snapshot=manifest.id or None,
        changed=manifest.id != draft.base.id,
        sessions_changed=sessions_changed,
        sources=sources,
        rows={table.qualified_name: table.rows for table in manifest.tables if not table.internal},
        bytes=sum(file.bytes for file in manifest.files()),
        seconds=time.monotonic() - started,
        warnings=tuple(draft.warnings),
        excluded_projects=tuple(draft.erasures.patterns),
        redacted=bool(manifest.redaction),
        absent_agents=() if options.watching else absent_agents(source.path for source in draft.sources.values()),
        forget_rules=tuple(map(str, draft.erasures.rules)),
        unembedded=unembedded(manifest),
    )


def _exclude(changes: Changes, patterns: Sequence[str]) -> None:
    """The store does not know the project of a session that it has left out, so lifting one pattern reads all again."""
    draft, erasures = changes.draft, changes.draft.erasures
    changes.new_patterns = [each for each in patterns if each not in erasures.patterns]
    if not set(erasures.patterns) <= set(patterns):
        # A store that reads this one may not have heard of them yet.
        erasures.dropped |= dict.fromkeys(erasures.excluded, now())
        draft.forgotten -= erasures.excluded
        for session_id in erasures.excluded:
            erasures.openings.pop(session_id, None)
        erasures.excluded = set()
        for holdings, path, origin in draft.ledger.origins():
            if not origin.copies or any(copy.fingerprint for copy in origin.copies.values()):
                holdings.read_again(path)
    erasures.patterns = list(patterns)


def _unkept(changes: Changes, wanted: Collection[str], sources: Collection[str]) -> set[str]:
    from agentlake_ingest.commit.layout import read_table

    draft = changes.draft
    live = {place.session_id for place, _ in draft.ledger.copies() if place.path and place.source in sources}
    if unknown := sorted(set(wanted) - live - {ALL}):
        raise NotFoundError(
            f"no transcript of these sources holds the session {unknown[0]}",
            hint="Give the whole id. `agentlake forget` erases a session whose transcript is gone.",
        )
    if ALL not in wanted:
        return set(wanted)
    messages = read_table(draft.store, draft.table(MESSAGES), ["session_id", KEPT])
    return live & (changes.dirty | set(messages["session_id"].filter(messages[KEPT]).unique().to_pylist()))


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
