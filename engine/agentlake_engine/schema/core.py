"""The core tables, which hold every transcript, and the two that count its calls and responses once."""

from agentlake_engine.schema.declaring import (
    BIGINT,
    BLOB,
    BOOLEAN,
    DIGEST_COLUMN,
    DOUBLE,
    INTEGER,
    JSON,
    KEY,
    KEY_COLUMN,
    TEXT,
    TIME,
    by_name,
    claims_of,
    column,
    derived_table,
    hidden,
    looked_up,
    table,
)
from agentlake_engine.store.manifest import CORE, Column, Derivation, Table

#: Hidden: ``options.source.raw_record`` as JSON text, or NULL. It is most of a row's bytes and rarely read.
RAW_RECORD = "raw_record"
#: What the stored ``options`` holds in its place. A query that selects ``options`` gets the record spliced back.
RAW_RECORD_PLACEHOLDER = "@raw_record"
RAW_RECORD_MARKER = f'"{RAW_RECORD}":"{RAW_RECORD_PLACEHOLDER}"'

SESSION_ID = column("session_id", TEXT, "The session's id.")
MESSAGE_ID = column("message_id", TEXT, "The message's id, which is unique only within its session.")
PROJECT = column("project", TEXT, "The folder in which the session began.")
SOURCE_AGENT = column("source_agent", TEXT, "The agent, such as claude-code. A subagent adds its kind after a slash.")
_RAW_RECORD = hidden(RAW_RECORD, JSON, "The agent's own record, which a query finds at options.source.raw_record.")
CALL_ID = column("call_id", TEXT, "The call's id, as in parts.")
BRANCH = column("branch", TEXT, "The git branch, where the agent records it.")
SPAN = hidden("span", BIGINT, "The row of #prompts that it follows in its session, or 0.")
BY_TIME = ("session_id", "timestamp", "message_id")
#: Hidden columns of ``messages``.
MARK, KEPT, SENIORITY = "#mark", "#kept", "#seniority"

SESSION_DETAILS = table(
    "#session_details",
    "One row per session, with what a sync learned from reading all of it.",
    SESSION_ID,
    column("format", TEXT, "The format whose reader understands its raw records."),
    column("subagent", BOOLEAN, "Whether another session started it."),
    column("usage_coverage", TEXT, "How its usage is recorded: complete, totals, lower_bound or not_recorded."),
    column("forked", BOOLEAN, "Whether it has a parent, or history that is known to be copied."),
    column("title", TEXT, "The name that its own records give it."),
    column("opening", TEXT, "The first 200 characters that it was told, by a person or by its parent."),
    column("branch", TEXT, "The first git branch that it was on."),
    column("remote", TEXT, "The git remote, as host/owner/name."),
    column("root", TEXT, "The top folder of the main checkout, where the agent records it."),
    column("worktree", TEXT, "The top folder of its own checkout, where the agent records it."),
    column("messages", BIGINT, "How many messages it has."),
    column("ended_at", TIME, "When the latest was written."),
    column("fingerprint", BIGINT, "A hash of all its rows."),
    column("synced_at", TIME, "When the store last changed it."),
    DIGEST_COLUMN,
    key=("session_id",),
    internal=True,
)
CONTEXT = table(
    "#context",
    "One row per session, with what can change while its transcript does not.",
    SESSION_ID,
    column("source_name", TEXT, "The source that holds the session."),
    column("user_name", TEXT, "The person whose source it is: `sync --user`, or else the login name."),
    column("machine", TEXT, "The machine that it was synced on: `sync --machine`, or else the host name."),
    column("repo", TEXT, "The repository: its name in repos.toml, or else its remote, or else its top folder."),
    column("branch", TEXT, "The first git branch that the session was on, where the agent records it."),
    column("root_session_id", TEXT, "The session at the top of its chain of parents, or its own id if it has none."),
    column("checkout", TEXT, "The top folder of the main checkout."),
    column("shared_folder", TEXT, "Its folder, or that of the parent below which a subagent works."),
    column("parent", TEXT, "Its parent session."),
    column("subagent", BOOLEAN, "Whether the parent started it."),
    PROJECT,
    column("created_at", TIME, "When it began."),
    column("folder", TEXT, "Its project, or the main checkout if that is known."),
    column("worktree", TEXT, "The top folder of its worktree."),
    column("remote", TEXT, "Its own remote."),
    column("standing", INTEGER, "0, or 1 if the folder is known to be in a checkout, or 2 if it is the top of one."),
    DIGEST_COLUMN,
    key=("session_id",),
    derivation=Derivation(scope="store"),
    internal=True,
)


def context_columns(branch: Column) -> list[Column]:
    """The branch can change within a session, so most tables have one of their own."""
    labels = looked_up(CONTEXT, "source_name", "user_name", "machine", "repo")
    return [*labels, branch, *looked_up(CONTEXT, "root_session_id")]


SUMMARIES = table(
    "#summaries",
    "One row per summary that a session has of another, which it knows only by the key of a message.",
    SESSION_ID,
    column("timestamp", TIME, "When it was written."),
    column("summary", TEXT, "Its text."),
    KEY_COLUMN,
    DIGEST_COLUMN,
    key=("session_id", KEY),
    internal=True,
)
MESSAGE_NOTES = table(
    "#message_notes",
    "One row per message that is a copy, or at which a summary ends.",
    SESSION_ID,
    MESSAGE_ID,
    column("seq", BIGINT, "As in messages."),
    column("is_copy", BOOLEAN, "Whether a fork or resume copied it from another session of the store."),
    column("summary", TEXT, "What another session calls this one, up to here."),
    KEY_COLUMN,
    key=("session_id", "message_id"),
    derivation=Derivation(scope="store"),
    internal=True,
)
PROMPTS = table(
    "#prompts",
    "One row per message that may begin a turn, in every session that holds it.",
    SESSION_ID,
    MESSAGE_ID,
    column("timestamp", TIME, "When it was written."),
    column("ended_at", TIME, "The latest sign of work before the next row."),
    column("prompt", TEXT, "What was typed."),
    column("interrupted", BOOLEAN, "Whether an interruption comes before the next row."),
    PROJECT,
    SOURCE_AGENT,
    BRANCH,
    SPAN,
    KEY_COLUMN,
    DIGEST_COLUMN,
    key=("session_id", KEY),
    order=("session_id", "span"),
    internal=True,
)
SPANS = derived_table(
    "#spans",
    "One row per row of #prompts, from the session's first own turn on.",
    SESSION_ID,
    SPAN,
    column("turn", BIGINT, "The number of its turn in the session. NULL before the first prompt."),
    sql="""
        SELECT session_id, span,
            count(*) FILTER (is_copy IS NOT true) OVER (PARTITION BY session_id ORDER BY span) AS turn
        FROM "#prompts" LEFT JOIN "#message_notes" USING (session_id, message_id)
        QUALIFY turn > 0
    """,
    key=("session_id", "span"),
    order=("session_id", "span"),
    internal=True,
)
#: Those of a session, which any table with a ``session_id`` can have.
CONTEXT_COLUMNS = context_columns(*looked_up(CONTEXT, "branch"))
_CONTEXT_BY_NAME = by_name(*context_columns(BRANCH))

SESSIONS = table(
    "sessions",
    "One row per session.",
    SESSION_ID,
    column("parent_session_id", TEXT, "The session that started this subagent, or that this fork continues."),
    column("parent_message_id", TEXT, "The parent's message at which a fork begins, where the agent records it."),
    SOURCE_AGENT,
    column("created_at", TIME, "When the session began."),
    PROJECT,
    column("options", JSON, "What else the agent recorded about the session."),
    *by_name(*looked_up(SESSION_DETAILS, "usage_coverage"), *CONTEXT_COLUMNS),
    _RAW_RECORD,
    DIGEST_COLUMN,
    key=("session_id",),
    notes=(
        "A subagent is a session of its own, with a parent_session_id and a source_agent like 'claude-code/Explore'."
        " A fork has a parent too, but keeps the bare agent name.",
    ),
)
MESSAGES = table(
    "messages",
    "One row per message.",
    SESSION_ID,
    MESSAGE_ID,
    column("timestamp", TIME, "When it was written, or the session's start if the agent does not say."),
    column("role", TEXT, "user, assistant, tool or system."),
    SOURCE_AGENT,
    PROJECT,
    column("content", TEXT, "A system message's text or kind. NULL for the other roles."),
    column("search_text", TEXT, "What a person or the assistant said. NULL for tool, system and injected messages."),
    column("embedding_model", TEXT, "Always NULL. It is here for queries that were written for pond."),
    column("options", JSON, "What else the agent recorded. Its whole record is at $.source.raw_record."),
    *by_name(
        column("seq", BIGINT, "The order in which it was written within its session, from 1."),
        *looked_up(MESSAGE_NOTES, "is_copy"),
    ),
    *_CONTEXT_BY_NAME,
    _RAW_RECORD,
    hidden(MARK, BIGINT, "A hash of the raw record, by which a message is known again on another line."),
    hidden(KEPT, BOOLEAN, "The session's transcript no longer has it."),
    KEY_COLUMN,
    hidden(SENIORITY, BIGINT, "Of the sessions that hold a key, it belongs to the one with the least."),
    DIGEST_COLUMN,
    key=("session_id", "message_id"),
    order=BY_TIME,
    indexed=("search_text",),
    notes=(
        "Order a session's messages by seq. Timestamps can tie, and can run backwards.",
        "message_id is unique only within its session: join on session_id and message_id.",
        "A fork repeats its parent's messages. WHERE NOT is_copy gives each once.",
        "Usage in options repeats on each line of a response and in each fork. Sum token_usage instead.",
    ),
)
PARTS = table(
    "parts",
    "One row per piece of a message.",
    SESSION_ID,
    MESSAGE_ID,
    column("id", TEXT, "The part's id, which is unique within its message."),
    column("ordinal", INTEGER, "Its position in the message, from 0."),
    column("type", TEXT, "text, reasoning, file, tool_call or tool_result."),
    column("provenance", TEXT, "conversational, or injected for tool results and text that a program added."),
    column("tool_name", TEXT, "The tool of a call or result."),
    column("call_id", TEXT, "The id that a call shares with its result."),
    column("is_failure", BOOLEAN, "Whether the agent marked a result as an error. NULL for other parts."),
    column("variant_data", JSON, "The content: $.text, a call's $.params, or a result's $.result."),
    column("options", JSON, "What else the agent recorded about the part."),
    *_CONTEXT_BY_NAME,
    _RAW_RECORD,
    hidden("data", BLOB, "A file part's payload."),
    DIGEST_COLUMN,
    key=("session_id", "message_id", "id"),
    order=("type", "tool_name", "session_id", "message_id", "ordinal"),
    indexed=("variant_data",),
    notes=(
        "It has no timestamp or project: join messages on session_id and message_id.",
        "A call's arguments are at $.params of variant_data, and a result is at $.result. json_extract keeps a"
        " string's quotes, and json_get_string does not.",
        "Forks repeat their parent's calls here. Count in tool_uses instead.",
    ),
)
TOOL_USES = table(
    "tool_uses",
    "One row per tool call, counted once however many sessions copied it.",
    SESSION_ID,
    MESSAGE_ID,
    CALL_ID,
    column("timestamp", TIME, "When the call was made."),
    PROJECT,
    SOURCE_AGENT,
    column("tool_name", TEXT, "The tool, by the agent's name for it."),
    column("command", TEXT, "The shell command that it ran."),
    column("file_path", TEXT, "The path that it names. For a patch, that of the first file."),
    column("outcome", TEXT, "ok, error, declined or unfinished. A non-zero exit is an error, and a denial is not."),
    column("exit_code", BIGINT, "The command's exit code, where the agent records it."),
    column("error_signature", TEXT, "The error's main line, with paths, numbers and ids masked so that it groups."),
    column("duration_ms", BIGINT, "How long the call took, in milliseconds."),
    *by_name(
        *looked_up(SPANS, "turn"),
        column("program", TEXT, "The program that the command runs first, after any cd, env or sudo."),
        column("mcp_server", TEXT, "The MCP server whose tool it is, where the agent records that."),
        column("tests_failed", BOOLEAN, "A test runner's output says that tests failed, whatever the exit code."),
    ),
    *_CONTEXT_BY_NAME,
    SPAN,
    KEY_COLUMN,
    derivation=Derivation(claims="#tool_claims", fullest="outcome = 'unfinished'"),
    order=BY_TIME,
)
TOKEN_USAGE = table(
    "token_usage",
    "One row per model response, counted once however many sessions copied it.",
    SESSION_ID,
    MESSAGE_ID,
    column("timestamp", TIME, "When the response came."),
    PROJECT,
    SOURCE_AGENT,
    column("model", TEXT, "The model, by the agent's name for it."),
    column("input_tokens", BIGINT, "Input that was neither read from the cache nor written to it."),
    column("cache_read_tokens", BIGINT, "Input that was read from the cache."),
    column("cache_write_tokens", BIGINT, "Input that was written to the cache."),
    column("output_tokens", BIGINT, "Output, without what is in reasoning_tokens."),
    column("reasoning_tokens", BIGINT, "Reasoning, where the agent counts it apart from the output."),
    column("total_tokens", BIGINT, "The sum of the five token columns, which do not overlap."),
    column("cost_usd", DOUBLE, "An estimate in US dollars. NULL for an unknown model."),
    *by_name(
        *looked_up(SPANS, "turn"),
        column("cost_source", TEXT, "Whose price it is: 'list', 'override' (yours) or 'recorded' (the agent's)."),
        column("coverage", TEXT, "What it covers: one 'response', a 'total' of several, or a 'lower_bound'."),
    ),
    *_CONTEXT_BY_NAME,
    SPAN,
    KEY_COLUMN,
    derivation=Derivation(claims="#usage_claims", fullest="total_tokens DESC"),
    order=BY_TIME,
    notes=(
        "A sum of cost_usd leaves out the responses whose cost is unknown.",
        "A count that the agent does not record is NULL. sessions.usage_coverage tells which sessions have gaps.",
    ),
)
TOOL_CLAIMS = claims_of(TOOL_USES)
USAGE_CLAIMS = claims_of(
    TOKEN_USAGE,
    hidden("provider", TEXT, "Who served the model."),
    hidden("hour_tokens", BIGINT, "The share of the cache writes that is kept for an hour."),
    hidden("web_searches", BIGINT, "The searches of the web that the provider ran."),
    hidden("file_searches", BIGINT, "The searches of stored files that the provider ran."),
    hidden("speed", TEXT, "The speed that was paid for."),
    hidden("service_tier", TEXT, "The tier of service that was paid for."),
    hidden("recorded_cost", DOUBLE, "The agent's own figure, in US dollars."),
    without=["cost_usd", "cost_source"],
)

CORE_TABLES = (SESSIONS, MESSAGES, PARTS, TOOL_USES, TOKEN_USAGE)


def holds_tool_bodies(table: Table) -> bool:
    return (table.schema, table.name) == (CORE, PARTS.name)
