"""What a format reads and makes, whatever the agent.

Times are microseconds since 1970, in UTC. All text, also inside JSON values, is valid Unicode, and every JSON value
can be written by orjson.
"""

from typing import Any, ClassVar, Literal

import msgspec

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.commands import program_of

Json = dict[str, Any]
Outcome = Literal["ok", "error", "declined", "unfinished"]
Operation = Literal["add", "update", "delete", "move"]
EventKind = Literal["api_error", "rate_limit", "compaction", "interruption", "permission_denied", "model_change"]
SessionCoverage = Literal["complete", "totals", "lower_bound", "not_recorded"]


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
    #: The whole of a result was in a file that is gone. A sync then keeps what it has stored.
    abridged: bool = False
    #: Set by a sync: the store has it, and its transcript no longer does.
    kept: bool = False
    #: Set by its tally: its git branch, what it shares with its copies, and whether it is known to be one.
    branch: str | None = None
    origin: str | None = None
    echo: bool = False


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
    #: Set by its tally: the git branch, and the number of the :class:`Prompt` that it follows.
    branch: str | None = None
    span: int = 0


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
    mcp_server: str | None = None
    tests_failed: bool = False

    @property
    def program(self) -> str | None:
        return program_of(self.command) if self.command else None


class Usage(Fact, kw_only=True):
    """What one model response spent, or several that the agent has summed. The five counts do not overlap.

    A count that the agent does not record is None. Without its input or its output, the whole is a lower bound.
    """

    table = "token_usage"
    model: str | None
    provider: str | None = None
    #: A ``total`` sums several responses, so the price of a long prompt does not apply to it.
    coverage: Literal["response", "total", "lower_bound"] = "response"
    input_tokens: int | None = 0
    cache_read_tokens: int | None = 0
    cache_write_tokens: int | None = 0
    output_tokens: int | None = 0
    reasoning_tokens: int | None = 0
    #: The share of ``cache_write_tokens`` that is kept for an hour, at a higher price.
    hour_tokens: int = 0
    #: Searches that the provider ran, each for a fee.
    web_searches: int = 0
    file_searches: int = 0
    #: In the provider's words, such as ``fast``, and ``priority``, ``flex`` or ``batch``.
    speed: str | None = None
    service_tier: str | None = None
    #: The agent's own figure, in US dollars. It stands in where no price is known, unless it is 0.
    recorded_cost: float | None = None

    @property
    def total_tokens(self) -> int | None:
        sent = (self.input_tokens, self.cache_read_tokens, self.cache_write_tokens)
        known = [count for count in (*sent, self.output_tokens, self.reasoning_tokens) if count is not None]
        return sum(known) if known else None


class Prompt(Fact, kw_only=True):
    """It counts where its message is no copy, so its key need only be unique in its session."""

    table = "#prompts"
    prompt: str
    ended_at: int = 0
    interrupted: bool = False


class SessionEvent(Fact, kw_only=True):
    table = "session_events"
    kind: EventKind
    detail: str | None = None


class InjectedText(Fact, kw_only=True):
    table = "injected_texts"
    text: str


class FileEdit(Fact, kw_only=True):
    table = "#edits"
    call_id: str | None
    path: str
    op: Operation
    lines_added: int | None
    lines_removed: int | None
    recorded: bool


class GitEvent(Fact, kw_only=True):
    table = "git_events"
    call_id: str | None
    kind: str
    sha: str | None
    url: str | None
    detail: str | None


class Summary(Fact, kw_only=True):
    """A title for another session. Its key is the origin of a message there."""

    table = "#summaries"
    summary: str


#: A :class:`Session` is followed by its records, or by its messages where the source has those ready made.
Event = Session | Record | Message | Notice
