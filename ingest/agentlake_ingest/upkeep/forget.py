"""Takes a session or a whole source out of a store."""

import shutil
from dataclasses import dataclass

from agentlake_engine.errors import NotFoundError
from agentlake_engine.limits import Limits
from agentlake_engine.store.folder import CHECKED, EXPORTS, Store
from agentlake_ingest.commit.draft import open_draft
from agentlake_ingest.commit.ledger import valid_text
from agentlake_ingest.commit.lock import writer_lock
from agentlake_ingest.commit.manifests import current_manifest
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.naming import find_source
from agentlake_ingest.progress import Progress, silent
from agentlake_ingest.sync import complete
from agentlake_ingest.tables import SESSIONS
from agentlake_ingest.upkeep.damage import require_whole
from agentlake_ingest.upkeep.erase import erase_sessions, forks_of, subagents_of


@dataclass(frozen=True)
class ForgetReport:
    #: The session and its subagents.
    sessions: tuple[str, ...]
    #: Other sessions that may still hold copies of its history.
    forks: tuple[str, ...]
    #: Older snapshots that a running reader holds. Their files go with the first sync after it lets go.
    held_snapshots: int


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
            require_whole(draft)
            before = dict(draft.tables)
            family = {session_id, *subagents_of(draft, [session_id])}
            forks = forks_of(draft, family)
            erase_sessions(draft, family)
            if draft.tables == before and session_id not in draft.base.forgotten:
                raise NotFoundError(
                    f"there is no session {session_id}",
                    hint="Give the whole id, as `agentlake search` or the table sessions shows it.",
                )
            complete(Changes(draft, Limits.from_environment()))
            draft.publish()
        if store.path(EXPORTS).exists():
            shutil.rmtree(store.path(EXPORTS))
    return ForgetReport(tuple(sorted(family)), tuple(sorted(forks)), draft.held_snapshots)


def remove_source(store: Store, name_or_path: str, progress: Progress = silent) -> RemoveReport:
    with writer_lock(store), open_draft(store, current_manifest(store), progress) as draft:
        require_whole(draft)
        name = find_source(draft, name_or_path).name
        changes = Changes(draft, Limits.from_environment())
        changes.dirty = changes.holdings(name).session_ids()
        tables, sessions = len(draft.source_tables(name)), draft.table(SESSIONS).rows
        del draft.sources[name], draft.ledger.sources[name]
        draft.set_source_tables(name, [])
        complete(changes)
        draft.publish()
        store.path(f"{CHECKED}/{name}").unlink(missing_ok=True)
    return RemoveReport(name, tables, sessions - draft.table(SESSIONS).rows, draft.held_snapshots)
