"""What a format reads and makes, whatever the agent.

Times are microseconds since 1970, in UTC. All text, also inside JSON values, is valid Unicode, and every JSON value
can be written by orjson.
"""

from typing import Any, ClassVar, Literal

import msgspec

from agentlake_engine.store.manifest import Notice

Json = dict[str, Any]
Outcome = Literal["ok", "error", "declined", "unfinished"]


class Record(msgspec.Struct):
    """One line, row or list item, as its agent wrote it."""

    #: Its position in its session. In a file of lines, blank ones do not count, so that an id survives an editor.
    number: int
    data: Json
    #: What else a reader must know of it, such as its row's id. It is stored in ``options.source``.
    source: Json = {}
    #: Where an editor shows it.
    line: int | None = None


class Session(msgspec.Struct, kw_only=True):
    id: str
    source_agent: str
    created_at: int
    project: str
    parent_session_id: str | None = None
    parent_message_id: str | None = None
    #: Another session started it. A fork has a parent too, and is no subagent.
    subagent: bool = False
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
    #: Set by a sync: the store has it, and its transcript no longer does.
    kept: bool = False


class Fact(msgspec.Struct, kw_only=True):
    """Something that happened once, however many sessions hold a copy of it. A session yields each key once."""

    #: The table that counts it. A fact has an attribute for each column of that table's claims.
    table: ClassVar[str]
    #: Equal for all copies, in every session and format, and different for anything else.
    key: str
    message_id: str
    timestamp: int
    #: The reader knows this to be copied history: it counts only if no session holds the original.
    echo: bool = False


class ToolUse(Fact, kw_only=True):
    table = "tool_uses"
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

    table = "token_usage"
    model: str | None
    provider: str | None = None
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    #: The share of ``cache_write_tokens`` that is kept for an hour, at a higher price.
    hour_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        sent = self.input_tokens + self.cache_read_tokens + self.cache_write_tokens
        return sent + self.output_tokens + self.reasoning_tokens


#: A :class:`Session` is followed by its records, or by its messages where the source has those ready made.
Event = Session | Record | Message | Notice
