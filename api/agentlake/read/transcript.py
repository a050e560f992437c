"""Reads a session as a conversation, a page at a time."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import msgspec

from agentlake.read import Reader
from agentlake.read.options import About
from agentlake.read.sessions import SessionHeader, children_of, find_session, message_order, only_one
from agentlake_engine.errors import NotFoundError, UsageError

AROUND_MESSAGES = 21

_MESSAGES = "SELECT message_id, timestamp, role, content FROM core.messages WHERE session_id = ? ORDER BY {}"
_PARTS = """
    SELECT message_id, id, type, provenance, tool_name, call_id, is_failure, variant_data::VARCHAR FROM core.parts
    WHERE session_id = ? AND message_id IN (SELECT unnest(?::VARCHAR[]))
    ORDER BY ordinal, id"""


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


def transcript(
    lake: Reader,
    session: Annotated[str, About("A session's id, or the start of one", "SESSION")],
    *,
    around: Annotated[str | None, About("Only the messages near the one with this id", "MESSAGE")] = None,
    offset: Annotated[int, About("Begin after this many messages", "MESSAGES")] = 0,
    limit: Annotated[int | None, About(f"By default all, or {AROUND_MESSAGES} around a message", "MESSAGES")] = None,
    full: Annotated[bool, About("Clip nothing, and show system messages too")] = False,
    timeout: float | None = None,
) -> Transcript:
    """A session's messages in the order in which they were written, with its tool calls and their results."""
    lake = lake.pinned()

    def rows(sql: str, *params: object) -> list[tuple[Any, ...]]:
        return lake.sql(sql, params, timeout=timeout).fetchall()

    if limit is not None and limit < 0:
        raise UsageError(f"the limit must be zero or more, not {limit}")
    if (header := find_session(lake, session, timeout)) is None:
        raise NotFoundError(
            f"no such session: {session}", hint="`agentlake search WORDS` finds sessions by their text."
        )
    every = rows(_MESSAGES.format(message_order(lake.manifest)), header.session_id)
    centre = only_one(around, (row[0] for row in every), "messages") if around else None
    listed = [row for row in every if full or row[2] != "system" or row[0] == centre]
    if around:
        if centre is None:
            raise NotFoundError(f"the session {header.session_id} has no message {around}")
        limit = AROUND_MESSAGES if limit is None else limit
        offset = [row[0] for row in listed].index(centre) - limit // 2
    offset = max(offset, 0)
    page = listed[offset:][:limit]
    parts = defaultdict(list)
    for message_id, part_id, kind, *facts, variant in rows(_PARTS, header.session_id, [row[0] for row in page]):
        provenance, tool_name, call_id, is_failure = facts
        text = part_text(kind, msgspec.json.decode(variant))
        parts[message_id].append(TranscriptPart(part_id, kind, provenance, tool_name, call_id, is_failure, text))
    messages = [TranscriptMessage(key, time, role, content, parts[key]) for key, time, role, content in page]
    children = children_of(lake, header.session_id, timeout)
    return Transcript(header, children, len(listed), offset, messages, lake.manifest.id)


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
