"""Erases sessions from a draft for good, and finds their relatives."""

from collections import defaultdict
from collections.abc import Collection

import pyarrow as pa

from agentlake_engine.schema import SESSION_TABLES
from agentlake_engine.schema.core import MESSAGES, TOOL_CLAIMS, USAGE_CLAIMS
from agentlake_engine.schema.declaring import KEY
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import may_hold
from agentlake_ingest.commit.removal import remove_rows
from agentlake_ingest.commit.scratch_sql import add_view, scratch_database
from agentlake_ingest.derive.context import lineage
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.mirror import erase_log_sessions, withhold_session_copies

_SAME_FACT = f'other."{KEY}" = own."{KEY}"'
#: When a row of another session is a copy of one of ours. A fork may give its copies new ids.
_COPY_CONDITIONS = (
    (MESSAGES, "other.timestamp = own.timestamp AND other.message_id = own.message_id"),
    (MESSAGES, "other.timestamp = own.timestamp AND other.search_text = own.search_text"),
    (TOOL_CLAIMS, _SAME_FACT),
    (USAGE_CLAIMS, _SAME_FACT),
)


def erase_sessions(changes: Changes, session_ids: Collection[str]) -> bool:
    """Takes them out of the session tables, the ledger and the source tables. The derived tables follow later.

    Returns whether any row was theirs.
    """
    draft, ordered = changes.draft, sorted(session_ids)
    if not ordered:
        return False
    before = dict(draft.tables)
    for table in map(draft.table, SESSION_TABLES):
        remove_rows(draft, table, may_hold(table, ordered), "session_id", pa.array(ordered, pa.large_string()))
    for name in draft.sources:
        draft.set_source_tables(name, erase_log_sessions(draft.store, draft.source_tables(name), ordered))
    if draft.tables == before:
        return False
    draft.forgotten.update(ordered)
    changes.touched.update(ordered)
    for place, _ in list(draft.ledger.copies(session_ids)):
        draft.ledger.drop(place)
    for name, source in draft.sources.items():
        draft.sources[name], tables = withhold_session_copies(source, draft.source_tables(name))
        draft.set_source_tables(name, tables)
    return True


def subagents_of(draft: Draft, session_ids: Collection[str]) -> set[str]:
    """The stored subagents at any depth."""
    children = defaultdict(list)
    for session_id, kin in lineage(draft).items():
        if kin.subagent:
            children[kin.parent].append(session_id)
    found: set[str] = set()
    waiting = list(session_ids)
    while waiting:
        new = children.pop(waiting.pop(), [])
        found.update(new)
        waiting += new
    return found


def forks_of(draft: Draft, session_ids: Collection[str]) -> set[str]:
    """The other sessions that continue one of these, or hold a copy of one of its messages, calls or responses."""
    found = {session_id for session_id, kin in lineage(draft).items() if kin.parent in session_ids}
    with scratch_database(draft.scratch()) as database:
        for table, condition in _COPY_CONDITIONS:
            if segments := draft.table(table).segments:
                add_view(database, "held", draft.files(segments))
                holders = database.execute(
                    "SELECT DISTINCT other.session_id FROM held AS other"
                    f" JOIN (FROM held WHERE session_id IN (SELECT unnest(?))) AS own ON {condition}",
                    [list(session_ids)],
                )
                found.update(session_id for (session_id,) in holders.fetchall())
    return found - set(session_ids)
