"""Takes a session or a whole source out of a store."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from agentlake_engine.errors import NotFoundError
from agentlake_engine.schema.core import SESSIONS
from agentlake_engine.store.folder import CHECKED, DAMAGED, EXPORTS, Store
from agentlake_ingest.commit.damage import require_whole
from agentlake_ingest.commit.draft import Draft, open_draft
from agentlake_ingest.commit.ledger import valid_text
from agentlake_ingest.commit.lock import writer_lock
from agentlake_ingest.commit.manifests import current_manifest
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.naming import find_source
from agentlake_ingest.pipeline.complete import complete
from agentlake_ingest.pipeline.erase import erase_sessions, forks_of, subagents_of
from agentlake_ingest.pipeline.upgrade import begin
from agentlake_ingest.progress import Progress, silent


@dataclass(frozen=True)
class ForgetReport:
    #: The session and its subagents.
    sessions: tuple[str, ...]
    #: Other sessions that may still hold copies of its history.
    forks: tuple[str, ...]
    #: Older snapshots that a running reader holds. Their files go with the first sync after it lets go.
    held_snapshots: int
    #: Damaged files that a repair had set aside, deleted because they may have held it.
    deleted_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class RemoveReport:
    source: str
    tables: int
    #: Those that no other source holds.
    sessions: int
    held_snapshots: int


def forget_session(store: Store, session_id: str, progress: Progress = silent) -> ForgetReport:
    """Forgetting a session twice is no error, and removes the files that a reader held the first time."""
    session_id = valid_text(session_id)
    with writer_lock(store):
        with open_draft(store, current_manifest(store), progress) as draft:
            changes = _upgraded(draft)
            family = {session_id, *subagents_of(draft, [session_id])}
            forks = forks_of(draft, family)
            if not erase_sessions(changes, family) and session_id not in draft.base.forgotten:
                raise NotFoundError(
                    f"there is no session {session_id}",
                    hint="Give the whole id, as `agentlake search` or the table sessions shows it.",
                )
            complete(changes)
            unsafe = _set_aside_with(draft, family)
            draft.publish()
        for path in unsafe:
            path.unlink()
        if store.path(EXPORTS).exists():
            shutil.rmtree(store.path(EXPORTS))
    return ForgetReport(tuple(sorted(family)), tuple(sorted(forks)), draft.held_snapshots, tuple(map(str, unsafe)))


def remove_source(store: Store, name_or_path: str, progress: Progress = silent) -> RemoveReport:
    with writer_lock(store), open_draft(store, current_manifest(store), progress) as draft:
        name, changes = find_source(draft, name_or_path).name, _upgraded(draft)
        changes.dirty = changes.disowned = changes.holdings(name).session_ids()
        tables, sessions = len(draft.source_tables(name)), draft.table(SESSIONS).rows
        del draft.sources[name], draft.ledger.sources[name]
        draft.set_source_tables(name, [])
        complete(changes)
        draft.publish()
        store.path(f"{CHECKED}/{name}").unlink(missing_ok=True)
    return RemoveReport(name, tables, sessions - draft.table(SESSIONS).rows, draft.held_snapshots)


def _upgraded(draft: Draft) -> Changes:
    """What is out of date is made again first, so that the rest sees only tables of today's format."""
    require_whole(draft)
    complete(begin(draft))
    return Changes(draft, before={table.name: table for table in draft.core_tables()})


def _set_aside_with(draft: Draft, session_ids: Collection[str]) -> list[Path]:
    """A damaged file cannot be rewritten, so all of it goes. One without a range may hold anything."""
    unsafe = []
    for path in sorted(draft.store.path(DAMAGED).glob("*")):
        bounds = draft.set_aside.get(path.name)
        if bounds is None or any(bounds[0] <= each <= bounds[1] for each in session_ids):
            draft.set_aside.pop(path.name, None)
            unsafe.append(path)
    return unsafe
