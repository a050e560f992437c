"""Erases sessions from a draft for good, and finds their relatives."""

from collections.abc import Collection, Iterable

import pyarrow as pa

from agentlake_engine.schema import SESSION_TABLES
from agentlake_engine.schema.core import MESSAGES, SESSIONS, TOOL_CLAIMS, USAGE_CLAIMS
from agentlake_engine.schema.declaring import KEY
from agentlake_engine.store.manifest import CORE
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import may_hold, read_table
from agentlake_ingest.commit.removal import remove_rows
from agentlake_ingest.commit.scratch_sql import add_view, scratch_database
from agentlake_ingest.derive.context import lineage
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.formats.values import RANDOM_ID
from agentlake_ingest.mirror import erase_log_sessions, withhold_session_copies
from agentlake_ingest.pipeline.checkpoints import drop_checkpoints
from agentlake_ingest.pipeline.leaving import Chooser
from agentlake_ingest.pipeline.team.namesakes import base_of, stored_likenesses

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
    drop_checkpoints(draft.store, ordered)
    likenesses = stored_likenesses(draft, [each for each in ordered if not RANDOM_ID.search(base_of(each))])
    for table in map(draft.table, SESSION_TABLES):
        remove_rows(draft, table, may_hold(table, ordered), "session_id", pa.array(ordered, pa.large_string()))
    for name in draft.sources:
        draft.set_source_tables(name, erase_log_sessions(draft.store, draft.source_tables(name), ordered))
    if draft.tables == before:
        return False
    draft.forgotten.update(ordered)
    draft.erasures.openings |= {session_id: each.opening for session_id, each in likenesses.items()}
    changes.touched.update(ordered)
    for place, _ in list(draft.ledger.copies(session_ids)):
        draft.ledger.drop(place)
    for name, source in draft.sources.items():
        draft.sources[name], tables = withhold_session_copies(source, draft.source_tables(name))
        draft.set_source_tables(name, tables)
    return True


def leave_out(changes: Changes) -> tuple[set[str], set[str]]:
    """Erases what the store has been told to leave out. Returns the sessions that went, and those that never came."""
    draft, erasures, chooser = changes.draft, changes.draft.erasures, Chooser(changes.draft, changes.redactor)
    among = (
        None if changes.new_patterns or changes.is_relabelled() else changes.dirty | changes.outdated | changes.touched
    )

    def joining(members: set[str], chosen: Iterable[set[str]] = ()) -> set[str]:
        return chooser.with_subagents(members).union(*chosen) - draft.forgotten

    named = joining(draft.forgotten - erasures.chosen - erasures.excluded)
    chosen = joining(erasures.chosen, (chooser.by_rule(rule, among) for rule in erasures.rules)) - named
    matches = {pattern: chooser.by_pattern(pattern, among) for pattern in erasures.patterns}
    excluded = joining(erasures.excluded, matches.values()) - named - chosen
    erase_sessions(changes, going := named | chosen | excluded)
    erasures.chosen |= chosen
    erasures.excluded |= excluded
    for found, why in ((chosen, "that an earlier `forget` covers"), (excluded, "of excluded projects")):
        if found:
            draft.warnings.append(f"left out {len(found):,} session{'s' * (len(found) != 1)} {why}")
    for pattern in changes.new_patterns:
        if not matches[pattern]:
            draft.warnings.append(f"no project matches {pattern!r} so far")
    before = draft.base.table(CORE, SESSIONS.name) if going else None
    new = going.difference(read_table(draft.store, before, ["session_id"])["session_id"].to_pylist() if before else ())
    changes.erased |= going - new
    return going - new, new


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
