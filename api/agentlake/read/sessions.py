"""What every surface must agree on about sessions: which one an id means, its kind, and the order of its messages."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from agentlake.read import Reader
from agentlake.read.filters import valid_text
from agentlake_engine.errors import NotFoundError
from agentlake_engine.store.manifest import CORE, Manifest

#: Stands for the characters that a table had no room for. An id that is copied with it still finds its session.
ELLIPSIS = "…"


@dataclass(frozen=True)
class SessionHeader:
    session_id: str
    source_agent: str
    project: str
    created_at: datetime
    parent_session_id: str | None
    #: ``main``, ``fork`` or ``subagent``.
    kind: str


def has_column(manifest: Manifest, table: str, name: str) -> bool:
    """A store that was last synced by an earlier release lacks the newer columns."""
    found = manifest.table(CORE, table)
    return found is not None and any(column.name == name for column in found.nameable_columns)


def is_subagent(manifest: Manifest) -> str:
    """A condition on a row of ``sessions`` or ``messages``."""
    if has_column(manifest, "session_stats", "kind"):
        return "session_id IN (SELECT session_id FROM core.session_stats WHERE kind = 'subagent')"
    return "contains(source_agent, '/')"


def message_order(manifest: Manifest) -> str:
    """An ``ORDER BY`` that gives one session's messages as they were written."""
    if has_column(manifest, "messages", "seq"):
        return "seq, message_id"
    position = "coalesce(json_get_int(options, 'source', 'line'), json_get_int(options, 'source', 'seq'))"
    return f"timestamp, {position}, message_id"


def session_with_id(lake: Reader, session_id: str, timeout: float | None = None) -> SessionHeader | None:
    return next(iter(_headers(lake, "session_id = ?", valid_text(session_id), timeout)), None)


def find_session(lake: Reader, wanted: str, timeout: float | None = None) -> SessionHeader | None:
    """By its id, or by the start of it. Raises if that could mean several."""
    if exact := session_with_id(lake, wanted, timeout):
        return exact
    begun = _headers(lake, "starts_with(session_id, ?)", wanted.partition(ELLIPSIS)[0], timeout)
    found = {header.session_id: header for header in begun if _abbreviates(wanted, header.session_id)}
    # A subagent's id begins with its parent's, and does not make that ambiguous.
    meant = only_one(wanted, (key for key in found if "/" not in key or key.partition("/")[0] not in found), "sessions")
    return None if meant is None else found[meant]


def children_of(lake: Reader, session_id: str, timeout: float | None = None) -> list[SessionHeader]:
    """Its subagents and forks, the earliest first."""
    return _headers(lake, "parent_session_id = ?", session_id, timeout)


def only_one(wanted: str, ids: Iterable[str], plural: str) -> str | None:
    """The id that is wanted, or else the one that it abbreviates."""
    found = sorted((each for each in ids if _abbreviates(wanted, each)), key=lambda each: (len(each), each))
    if len(found) > 1 and found[0] != wanted:
        raise NotFoundError(f"{len(found):,} {plural} begin with {wanted!r}", f"Among them: {', '.join(found[:5])}.")
    return found[0] if found else None


def _abbreviates(wanted: str, whole: str) -> bool:
    head, _, tail = wanted.partition(ELLIPSIS)
    return whole.startswith(head) and whole.endswith(tail)


def _headers(lake: Reader, condition: str, value: str, timeout: float | None) -> list[SessionHeader]:
    sql = f"""
        SELECT session_id, source_agent, project, created_at, parent_session_id,
               CASE WHEN {is_subagent(lake.manifest)} THEN 'subagent'
                    WHEN parent_session_id IS NOT NULL THEN 'fork' ELSE 'main' END
        FROM core.sessions WHERE {condition} ORDER BY created_at, session_id"""
    return [SessionHeader(*row) for row in lake.sql(sql, [value], timeout=timeout).fetchall()]
