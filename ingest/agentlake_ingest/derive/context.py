"""Works out ``#context``: what is true of a session because of its source, or because of other sessions."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from agentlake_engine.schema.core import CONTEXT, SESSION_DETAILS, SESSIONS
from agentlake_engine.store.manifest import Source
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import digest_of, read_table
from agentlake_ingest.commit.removal import replace_rows
from agentlake_ingest.commit.segments import arrow_schema
from agentlake_ingest.discover.changes import Changes, standing


class Kin(NamedTuple):
    parent: str | None
    subagent: bool


def lineage(draft: Draft) -> dict[str, Kin]:
    """Of every stored session."""
    sessions = read_table(draft.store, draft.table(SESSIONS), ["session_id", "parent_session_id"]).to_pydict()
    details = read_table(draft.store, draft.table(SESSION_DETAILS), ["session_id", "subagent"])
    subagents = set(details["session_id"].filter(details["subagent"]).to_pylist())
    pairs = zip(sessions["session_id"], sessions["parent_session_id"], strict=True)
    return {session_id: Kin(parent, session_id in subagents) for session_id, parent in pairs}


def place_sessions(changes: Changes) -> None:
    draft = changes.draft
    kin, holders, rows = lineage(draft), _holders(draft), []
    for session_id in sorted(kin):
        source = holders.get(session_id)
        labels = (source.name, source.user, source.machine) if source else (None, None, None)
        row = (session_id, *labels, _root(session_id, kin))
        rows.append((*row, digest_of([row])[0]))
    batches = [pa.record_batch(list(zip(*rows, strict=True)), schema=arrow_schema(CONTEXT.columns))] if rows else []
    changes.touched |= replace_rows(draft, CONTEXT, None, batches)


def _holders(draft: Draft) -> dict[str, Source]:
    """Of several sources that hold a session in its best format, the first by name, whichever was synced first."""
    copies = sorted(draft.ledger.copies(), key=lambda pair: pair[0].source, reverse=True)
    copies.sort(key=lambda pair: standing(pair[1]))
    return {place.session_id: draft.sources[place.source] for place, _ in copies if place.source in draft.sources}


def _root(session_id: str, kin: Mapping[str, Kin]) -> str:
    """A parent that is not stored is still the root. Parents that go round in a circle have the least of them."""
    chain = {session_id: 0}
    while session_id in kin and (parent := kin[session_id].parent):
        if parent in chain:
            return min(each for each, position in chain.items() if position >= chain[parent])
        chain[session_id := parent] = len(chain)
    return session_id
