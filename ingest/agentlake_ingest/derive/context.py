"""Works out ``#context``: what is true of a session because of its source, or because of other sessions.

Each row also holds all that it was worked out from. So a session that only grew costs one comparison, and for any
other change only the rows of its family and its repository are made again.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from agentlake_engine.schema.core import CONTEXT, SESSION_DETAILS, SESSIONS
from agentlake_engine.schema.declaring import DIGEST
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import digest_of, plain_rows, read_table, rows_of
from agentlake_ingest.commit.removal import replace_rows
from agentlake_ingest.commit.segments import arrow_schema
from agentlake_ingest.derive import repos
from agentlake_ingest.discover.changes import Changes, standing

Values = dict[str, Any]
_SCHEMA = arrow_schema(CONTEXT.columns)
#: What the name of a repository depends on.
_PLACE = ("project", "shared_folder", "remote")


class Holder(NamedTuple):
    """A source, with its own labels or those that a session has brought from another store."""

    name: str
    user: str | None
    machine: str | None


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
    wanted = None if CONTEXT.name in changes.unmade else sorted(changes.dirty | changes.touched)
    rows = _given(draft, wanted)
    others = _SCHEMA.empty_table()
    if wanted is not None:
        stored = _by_session(rows_of(draft.store, draft.table(CONTEXT), wanted))
        same = {each for each, row in rows.items() if row.items() <= stored.get(each, {}).items()}
        rows = {each: row for each, row in rows.items() if each not in same}
        if not (moved := (rows.keys() | stored.keys()) - same):
            return
        others = read_table(draft.store, draft.table(CONTEXT), _SCHEMA.names)
        parents = {row["parent"] for row in rows.values() if row["parent"]}
        family, others = _split(others, "session_id", relatives(others, moved | parents))
        rows |= {each: row for each, row in _by_session(family).items() if each not in moved}
    for session_id, row in rows.items():
        row["root_session_id"], row["shared_folder"] = _root(session_id, rows), _shared_folder(session_id, rows)
    known = _repositories(pa.concat_tables([others, _as_table(rows.values())]), draft.ledger.repos)
    groups = others.group_by([*_PLACE, "repo", "checkout"]).aggregate([]).to_pylist()
    renamed = {row["shared_folder"] for row in groups if _place(known, row) != (row["repo"], row["checkout"])}
    rows |= _by_session(_split(others, "shared_folder", renamed)[0])
    for row in rows.values():
        row["repo"], row["checkout"] = _place(known, row)
        row[DIGEST] = digest_of([tuple(row[name] for name in _SCHEMA.names if name != DIGEST)])[0]
    session_ids = None if wanted is None else sorted(rows.keys() | moved)
    changes.touched |= replace_rows(draft, CONTEXT, session_ids, _as_table(rows.values()).to_batches())


def relatives(contexts: pa.Table, session_ids: Collection[str]) -> set[str]:
    """Those sessions, and all that share a root with one of them or have one as their root."""
    roots = {*_split(contexts, "session_id", session_ids)[0]["root_session_id"].to_pylist(), *session_ids}
    return {*_split(contexts, "root_session_id", roots)[0]["session_id"].to_pylist(), *session_ids}


def _given(draft: Draft, session_ids: list[str] | None) -> dict[str, Values]:
    """For each of those sessions that is stored, the columns that depend on no other session."""
    columns = ["parent_session_id", "project", "created_at"]
    sessions = _by_session(rows_of(draft.store, draft.table(SESSIONS), session_ids, columns))
    recorded = ["branch", "remote", "root", "worktree"]
    details = _by_session(rows_of(draft.store, draft.table(SESSION_DETAILS), session_ids, ["subagent", *recorded]))
    holders, rows = holders_of(draft, sessions), {}
    for session_id, session in sessions.items():
        source, own = holders.get(session_id), details.get(session_id, {})
        rows[session_id] = {
            "session_id": session_id,
            "source_name": source and source.name,
            "user_name": source and source.user,
            "machine": source and source.machine,
            "branch": own.get("branch"),
            "parent": session["parent_session_id"],
            "subagent": own.get("subagent"),
            "project": session["project"],
            "created_at": session["created_at"],
            **repos.site_of(session["project"], *map(own.get, recorded))._asdict(),
        }
    return rows


def holders_of(draft: Draft, session_ids: Collection[str]) -> dict[str, Holder]:
    """Of several that hold a session in its best format, the first by name, whichever was synced first."""
    found = [
        (standing(copy), Holder(source.name, labels.user, labels.machine), place.session_id)
        for place, copy in draft.ledger.copies(session_ids)
        if (source := draft.sources.get(place.source))
        for labels in [copy.relay or source]
    ]
    found.sort(key=lambda each: [(label is None, label) for label in each[1]], reverse=True)
    found.sort(key=lambda each: each[0])
    return {session_id: holder for _, holder, session_id in found}


def _root(session_id: str, rows: Mapping[str, Values]) -> str:
    """A parent that is not stored is still the root. Parents that go round in a circle have the least of them."""
    chain = {session_id: 0}
    while session_id in rows and (parent := rows[session_id]["parent"]):
        if parent in chain:
            return min(each for each, position in chain.items() if position >= chain[parent])
        chain[session_id := parent] = len(chain)
    return session_id


def _shared_folder(session_id: str, rows: Mapping[str, Values]) -> str:
    """A subagent starts wherever its parent has gone to, and belongs with it if that is below where it began."""
    row, seen = rows[session_id], {session_id}
    while row["subagent"] and not row["remote"] and row["parent"] not in seen and (parent := rows.get(row["parent"])):
        if not repos.is_within(row["folder"], parent["folder"]):
            break
        seen.add(row["parent"])
        row = parent
    return str(row["folder"])


def _repositories(rows: pa.Table, mapping: repos.Mapping) -> repos.Repositories:
    names = ["folder", "remote", "standing"]
    sites = rows.group_by(names).aggregate([("created_at", "max")])
    sites = sites.sort_by([("created_at_max", "ascending"), ("remote", "ascending")])
    return repos.Repositories(zip(*(sites[name].to_pylist() for name in names), strict=True), mapping)


def _place(known: repos.Repositories, row: Values) -> tuple[str | None, str | None]:
    return known.place(*(row[name] for name in _PLACE))


def _split(rows: pa.Table, column: str, values: Collection[str]) -> tuple[pa.Table, pa.Table]:
    """The rows that have one of the values, and the rest."""
    chosen = pc.is_in(rows[column], pa.array(list(values), pa.large_string()))
    return rows.filter(chosen), rows.filter(pc.invert(chosen))


def _by_session(rows: pa.Table) -> dict[str, Values]:
    return {row["session_id"]: row for row in plain_rows(CONTEXT, rows)}


def _as_table(rows: Collection[Values]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), schema=_SCHEMA)
