"""The tasks behind pond's two ways to read: a page of a session, and one message in full."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import msgspec

from agentlake.read.sessions import SessionHeader, find_session, session_with_id
from agentlake_engine.errors import NotFoundError, UsageError

if TYPE_CHECKING:
    from agentlake.lake import Lake

Document = dict[str, Any]

#: For the messages of a page, or the parts of a message. The first is always whole.
BUDGET_BYTES = 160_000

# A fork repeats its parent's message ids, and the message is the earliest session's.
_OWNER = """
    SELECT session_id FROM core.messages JOIN core.sessions USING (session_id)
    WHERE message_id = ? ORDER BY created_at, session_id LIMIT 1"""
_OUTLINE = """
    SELECT message_id, search_text IS NOT NULL FROM core.messages WHERE session_id = ? ORDER BY timestamp, message_id"""
_CHOSEN = "session_id = ? AND message_id IN (SELECT unnest(?::VARCHAR[]))"
_MESSAGES = f"""
    SELECT message_id AS id, role, timestamp, search_text AS text, content FROM core.messages
    WHERE {_CHOSEN} ORDER BY timestamp, message_id"""
_SUMMARIES = """
    SELECT session_id, message_id, type AS kind, call_id,
           CASE type WHEN 'tool_call' THEN tool_name
                     WHEN 'tool_result' THEN tool_name || if(is_failure, ' (failed)', '')
                     ELSE coalesce(variant_data ->> 'file_name', variant_data ->> 'media_type',
                                   variant_data ->> 'approval_id') END AS label
    FROM core.parts
    WHERE session_id IN ({}) AND message_id IN (SELECT unnest(?::VARCHAR[])) AND type NOT IN ('text', 'reasoning')
    ORDER BY ordinal, id"""
_PARTS = """
    SELECT id, ordinal, provenance, type, options, variant_data FROM core.parts
    WHERE session_id = ? AND message_id = ? ORDER BY ordinal, id"""


def records(lake: "Lake", sql: str, params: Sequence[Any] | dict[str, Any]) -> list[Document]:
    """Rows as objects without their NULLs, and with times as pond writes them."""
    result = lake.sql(sql, params)
    return [
        {name: _plain(value) for name, value in zip(result.columns, row, strict=True) if value is not None}
        for row in result.fetchall()
    ]


def part_summaries(lake: "Lake", keys: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Document]:
    """For each session and message, its ``parts_summary`` field if it has one."""
    found: dict[tuple[str, str], Document] = defaultdict(dict)
    if listed := list(keys):
        sessions, messages = (sorted(set(ids)) for ids in zip(*listed, strict=True))
        for part in records(lake, _SUMMARIES.format(", ".join("?" * len(sessions))), [*sessions, messages]):
            found[part.pop("session_id"), part.pop("message_id")].setdefault("parts_summary", []).append(part)
    return found


def get_session(
    lake: "Lake", id: str, limit: int, start: str, after_message_id: str | None, before_message_id: str | None
) -> Document:
    session, resolved = _session(lake, id), None
    if session is None:
        session, resolved = _session_of_message(lake, id), id
    if session is None and id:
        session, resolved = _described(find_session(lake, id)), None
    if session is None:
        raise NotFoundError(f"session not found: {id}", hint="It is no message id either. pond_search finds sessions.")
    outline = _Outline(lake, session["id"])
    backwards = bool(before_message_id) or (start == "end" and not after_message_id and not resolved)
    if backwards:
        stop = outline.spoken_before(before_message_id) if before_message_id else len(outline.spoken)
        messages = _within_budget(_views(lake, session, outline.spoken[:stop][-limit:])[::-1])[::-1]
        first = stop - len(messages)
    else:
        first = outline.spoken_before(resolved) if resolved else 0
        first = outline.spoken_up_to(after_message_id) if after_message_id else first
        messages = _within_budget(_views(lake, session, outline.spoken[first:][:limit]))
    return {
        "session": session,
        "scope": "session",
        "messages": messages,
        "before_remaining": first,
        "after_remaining": len(outline.spoken) - first - len(messages),
        **({"resolved_from_message_id": resolved} if resolved else {}),
    }


def get_message(lake: "Lake", id: str, context_before: int, context_after: int) -> Document:
    if (session := _session_of_message(lake, id)) is None:
        if _session(lake, id):
            raise UsageError(f"{id} is a session id, not a message id", hint="Read it with pond_get_session.")
        raise NotFoundError(f"message not found: {id}", hint="pond_search and pond_get_session show message ids.")
    outline = _Outline(lake, session["id"])
    before, after = outline.spoken_before(id), outline.spoken_up_to(id)
    around = [*outline.spoken[max(before - context_before, 0) : before], *outline.spoken[after:][:context_after]]
    views = {view["id"]: view for view in _views(lake, session, [id, *around])}
    parts = [_whole_part(part) for part in records(lake, _PARTS, [session["id"], id])]
    shown = _within_budget(parts)
    return {
        "session": session,
        "scope": "message",
        # Its parts say the rest.
        "target": {key: value for key, value in views.pop(id).items() if key not in ("text", "parts_summary")},
        "target_parts": shown,
        "target_parts_remaining": len(parts) - len(shown),
        "siblings": list(views.values()),
        "context_before": context_before,
        "context_after": context_after,
    }


class _Outline:
    """A session's messages in order. Pages are made of those in which someone speaks, but any can anchor one."""

    def __init__(self, lake: "Lake", session_id: str) -> None:
        self._session_id = session_id
        self._speaks: dict[str, bool] = dict(lake.sql(_OUTLINE, [session_id]).fetchall())
        self._spoken_so_far = dict(zip(self._speaks, accumulate(map(int, self._speaks.values())), strict=True))
        self.spoken = [message_id for message_id, speaks in self._speaks.items() if speaks]

    def spoken_up_to(self, message_id: str) -> int:
        if message_id not in self._speaks:
            raise UsageError(
                f"the session {self._session_id} has no message {message_id}", hint="Page with an id from this session."
            )
        return self._spoken_so_far[message_id]

    def spoken_before(self, message_id: str) -> int:
        return self.spoken_up_to(message_id) - self._speaks[message_id]


def _session(lake: "Lake", session_id: str) -> Document | None:
    return _described(session_with_id(lake, session_id))


def _described(session: SessionHeader | None) -> Document | None:
    if session is None:
        return None
    facts = {"source_agent": session.source_agent, "project": session.project, "created_at": _plain(session.created_at)}
    return {"id": session.session_id, **facts}


def _session_of_message(lake: "Lake", message_id: str) -> Document | None:
    owners = lake.sql(_OWNER, [message_id]).fetchall()
    return _session(lake, owners[0][0]) if owners else None


def _views(lake: "Lake", session: Document, ids: list[str]) -> list[Document]:
    summaries = part_summaries(lake, ((session["id"], each) for each in ids))
    return [view | summaries[session["id"], view["id"]] for view in records(lake, _MESSAGES, [session["id"], ids])]


def _whole_part(part: Document) -> Document:
    options, variant = (msgspec.json.decode(part.pop(name, "{}")) for name in ("options", "variant_data"))
    return {**(variant if isinstance(variant, dict) else {}), **part, **({"options": options} if options else {})}


def _within_budget(items: list[Document]) -> list[Document]:
    sizes = accumulate(len(msgspec.json.encode({**item, "options": None})) for item in items)
    return items[: max(sum(size <= BUDGET_BYTES for size in sizes), 1)]


def _plain(value: Any) -> Any:
    if not isinstance(value, datetime):
        return value
    digits = "microseconds" if value.microsecond % 1000 else "milliseconds" if value.microsecond else "seconds"
    return value.astimezone(UTC).isoformat(timespec=digits).replace("+00:00", "Z")
