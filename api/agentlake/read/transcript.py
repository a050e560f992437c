"""Reads a session as a conversation, a page at a time."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import msgspec

from agentlake_engine.errors import NotFoundError

if TYPE_CHECKING:
    from agentlake.lake import Lake

_SESSION = "SELECT session_id, source_agent, project, created_at, parent_session_id FROM core.sessions"
# Messages of the same instant keep the order of their source.
_MESSAGES = """
    SELECT message_id, timestamp, role, content FROM core.messages
    WHERE session_id = ? AND (? OR role <> 'system' OR message_id = ?)
    ORDER BY timestamp, coalesce(json_get_int(options, 'source', 'line'), json_get_int(options, 'source', 'seq')),
             message_id"""
_PARTS = """
    SELECT message_id, id, type, provenance, tool_name, call_id, is_failure, variant_data::VARCHAR FROM core.parts
    WHERE session_id = ? AND message_id IN (SELECT unnest(?::VARCHAR[]))
    ORDER BY ordinal, id"""


@dataclass(frozen=True)
class SessionHeader:
    session_id: str
    source_agent: str
    project: str
    created_at: datetime
    parent_session_id: str | None


@dataclass(frozen=True)
class TranscriptPart:
    id: str
    type: str
    provenance: str
    tool_name: str | None
    call_id: str | None
    is_failure: bool | None
    #: What it says, as plain text: the words, the call's arguments, or the tool's output.
    text: str


@dataclass(frozen=True)
class TranscriptMessage:
    message_id: str
    timestamp: datetime
    role: str
    content: str | None
    parts: list[TranscriptPart]


@dataclass(frozen=True)
class Transcript:
    session: SessionHeader
    #: Its subagents and forks.
    children: list[SessionHeader]
    #: ``messages`` are those from ``offset`` on, of ``total``.
    total: int
    offset: int
    messages: list[TranscriptMessage]
    snapshot: str


def read_transcript(
    lake: "Lake",
    session: str,
    *,
    offset: int = 0,
    limit: int | None = None,
    around: str | None = None,
    with_system: bool = False,
    timeout: float | None = None,
) -> Transcript:
    """``session`` is an id, or the start of one. ``around`` centres the page on that message."""
    lake = lake.pinned()

    def rows(sql: str, *params: object) -> list[tuple[Any, ...]]:
        return lake.sql(sql, params, timeout=timeout).fetchall()

    header = _choose(
        session,
        rows(f"{_SESSION} WHERE session_id = ?", session)
        or rows(f"{_SESSION} WHERE starts_with(session_id, ?) ORDER BY length(session_id), session_id", session),
    )
    listed = rows(_MESSAGES, header.session_id, with_system, around or "")
    if around is not None:
        position = next((n for n, row in enumerate(listed) if row[0] == around), None)
        if position is None:
            raise NotFoundError(f"the session {header.session_id} has no message {around}")
        offset = 0 if limit is None else position - limit // 2
    offset = max(offset, 0)
    page = listed[offset:][:limit]
    parts = defaultdict(list)
    for message_id, part_id, kind, *facts, variant in rows(_PARTS, header.session_id, [row[0] for row in page]):
        provenance, tool_name, call_id, is_failure = facts
        text = part_text(kind, msgspec.json.decode(variant))
        parts[message_id].append(TranscriptPart(part_id, kind, provenance, tool_name, call_id, is_failure, text))
    children = rows(f"{_SESSION} WHERE parent_session_id = ? ORDER BY created_at, session_id", header.session_id)
    messages = [TranscriptMessage(key, time, role, content, parts[key]) for key, time, role, content in page]
    return Transcript(
        header, [SessionHeader(*row) for row in children], len(listed), offset, messages, lake.manifest.id
    )


def part_text(kind: str, variant: Any) -> str:
    match kind, variant:
        case "text" | "reasoning", dict():
            return _plain(variant.get("text"))
        case "tool_call", {"params": dict(params)}:
            return "\n".join(f"{name}: {_plain(value)}" for name, value in params.items())
        case "tool_call", {"params": params}:
            return _plain(params)
        case "tool_result", {"result": list(blocks)}:
            return "\n".join(map(_block, blocks))
        case "tool_result", dict():
            return _plain(variant.get("result"))
        case "file", dict():
            return " ".join(str(variant[key]) for key in ("file_name", "media_type") if variant.get(key))
    return _plain(variant)


def _block(block: Any) -> str:
    match block:
        case {"text": str(text)}:
            return text
        case {"type": "image" | "input_image" | "document" as kind}:
            return f"[{kind}]"
    return _plain(block)


def _plain(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _choose(wanted: str, rows: list[tuple[Any, ...]]) -> SessionHeader:
    """The session that was meant. A subagent's id begins with its parent's, and does not make that ambiguous."""
    ids = {row[0] for row in rows}
    found = [SessionHeader(*row) for row in rows if "/" not in row[0] or row[0].partition("/")[0] not in ids]
    if len(found) == 1:
        return found[0]
    if found:
        listed = ", ".join(header.session_id for header in found[:5])
        raise NotFoundError(f"{len(found):,} sessions begin with {wanted!r}", hint=f"Among them: {listed}.")
    raise NotFoundError(f"no such session: {wanted}", hint="`agentlake search WORDS` finds sessions by their text.")
