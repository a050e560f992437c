"""The core and derived tables, which every snapshot has."""

from agentlake_engine.store.manifest import CORE, ROW, Column, Table

#: Hidden: ``options.source.raw_record`` as JSON text, or NULL. It is most of a row's bytes and rarely read.
RAW_RECORD = "raw_record"
#: What the stored ``options`` holds in its place. A query that selects ``options`` gets the record spliced back.
RAW_RECORD_PLACEHOLDER = "@raw_record"
RAW_RECORD_MARKER = f'"{RAW_RECORD}":"{RAW_RECORD_PLACEHOLDER}"'

_TYPES = {"text": "VARCHAR", "time": "TIMESTAMP WITH TIME ZONE"}


def _table(name: str, visible: str, hidden: str = "", indexed: tuple[str, ...] = ()) -> Table:
    def columns(listing: str, *, hide: bool) -> list[Column]:
        pairs = (entry.split() for entry in listing.split(",") if entry.strip())
        return [Column(name=column, type=_TYPES.get(kind, kind.upper()), hidden=hide) for column, kind in pairs]

    return Table(
        schema=CORE,
        name=name,
        columns=(*columns(visible, hide=False), *columns(f"{hidden}, {ROW} bigint", hide=True)),
        indexed=indexed,
    )


SESSIONS = _table(
    "sessions",
    "session_id text, parent_session_id text, parent_message_id text, source_agent text, created_at time,"
    " project text, options json",
    hidden=f"{RAW_RECORD} json",
)
MESSAGES = _table(
    "messages",
    "session_id text, message_id text, timestamp time, role text, source_agent text, project text, content text,"
    " search_text text, embedding_model text, options json",
    hidden=f"{RAW_RECORD} json",
    indexed=("search_text",),
)
PARTS = _table(
    "parts",
    "session_id text, message_id text, id text, ordinal integer, type text, provenance text, tool_name text,"
    " call_id text, is_failure boolean, variant_data json, options json",
    hidden=f"{RAW_RECORD} json, data blob",
    indexed=("variant_data",),
)
TOOL_USES = _table(
    "tool_uses",
    "session_id text, message_id text, call_id text, timestamp time, project text, source_agent text,"
    " tool_name text, command text, file_path text, outcome text, exit_code bigint, error_signature text,"
    " duration_ms bigint",
)
TOKEN_USAGE = _table(
    "token_usage",
    "session_id text, message_id text, timestamp time, project text, source_agent text, model text,"
    " input_tokens bigint, cache_read_tokens bigint, cache_write_tokens bigint, output_tokens bigint,"
    " reasoning_tokens bigint, total_tokens bigint, cost_usd double",
)

CORE_TABLES = (SESSIONS, MESSAGES, PARTS, TOOL_USES, TOKEN_USAGE)


def holds_tool_bodies(table: Table) -> bool:
    return (table.schema, table.name) == (CORE, PARTS.name)
