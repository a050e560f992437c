"""What a transcript reader yields, whatever its format.

A reader yields a :class:`Session`, then that session's messages and facts in any order, then perhaps the next
session. A notice may come at any point. Times are microseconds since 1970, in UTC. All text, also inside JSON
values, is valid Unicode, and every JSON value can be written by orjson.
"""

from typing import Any, Literal

import msgspec

from agentlake_engine.store.manifest import Notice

Json = dict[str, Any]
Outcome = Literal["ok", "error", "declined", "unfinished"]


class Session(msgspec.Struct, kw_only=True):
    id: str
    source_agent: str
    created_at: int
    project: str
    parent_session_id: str | None = None
    parent_message_id: str | None = None
    #: Here and below, ``options["source"]["raw_record"]`` is where the source's own record goes.
    options: Json = {}


class Part(msgspec.Struct, kw_only=True):
    """Its ordinal is its position in the message, unless the source states one."""

    id: str
    type: str
    provenance: str
    #: The ``variant_data`` column.
    variant: Json
    tool_name: str | None = None
    call_id: str | None = None
    is_failure: bool | None = None
    options: Json = {}
    #: A file part's payload, which is never indexed.
    data: bytes | None = None
    ordinal: int | None = None


class Message(msgspec.Struct, kw_only=True):
    """Its id is unique in its session."""

    id: str
    timestamp: int
    role: str
    parts: list[Part] = []
    content: str | None = None
    search_text: str | None = None
    options: Json = {}
    #: Only where the source gives a message others than its session's.
    source_agent: str | None = None
    project: str | None = None


class Fact(msgspec.Struct, kw_only=True):
    """Something that happened once, however many sessions hold a copy of it. A session yields each key once."""

    #: Equal for all copies, in every session and format, and different for anything else.
    key: str
    message_id: str
    timestamp: int
    #: The reader knows this to be copied history: it counts only if no session holds the original.
    echo: bool = False


class ToolUse(Fact, kw_only=True):
    call_id: str | None
    tool_name: str | None
    outcome: Outcome
    command: str | None = None
    file_path: str | None = None
    exit_code: int | None = None
    error_signature: str | None = None
    duration_ms: int | None = None


class Usage(Fact, kw_only=True):
    """One model response. The five counts do not overlap."""

    model: str | None
    provider: str | None = None
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    #: The share of ``cache_write_tokens`` that is kept for an hour, at a higher price.
    cache_write_hour_tokens: int = 0


Event = Session | Message | ToolUse | Usage | Notice
