"""The core schema as a sync stores it: the public tables with their hidden columns, and the claims behind them."""

from msgspec.structs import replace

from agentlake_engine.schema import core as core_tables
from agentlake_engine.store.manifest import ROW, Column, Table

#: A hash of a row as it was read. The parts of one message share theirs.
DIGEST = "#digest"
#: A hash of a fact's key, the same in every session that holds a copy of the fact.
KEY = "#key"


def _extend(table: Table, hidden: dict[str, str], without: str = "") -> Table:
    columns = [column for column in table.columns if column.name not in (ROW, without)]
    columns += [Column(name=name, type=kind, hidden=True) for name, kind in {**hidden, ROW: "BIGINT"}.items()]
    return replace(table, columns=tuple(columns))


def _claims(name: str, derived: Table, hidden: dict[str, str]) -> Table:
    standing = {"echo": "BOOLEAN", "created_at": "TIMESTAMP WITH TIME ZONE", KEY: "BIGINT", DIGEST: "BIGINT"}
    return replace(_extend(derived, hidden | standing, without="cost_usd"), name=name, internal=True)


SESSIONS = _extend(core_tables.SESSIONS, {DIGEST: "BIGINT"})
MESSAGES = _extend(core_tables.MESSAGES, {DIGEST: "BIGINT"})
PARTS = _extend(core_tables.PARTS, {DIGEST: "BIGINT"})
#: A row for every session that holds a fact. The derived tables are settled from these.
TOOL_CLAIMS = _claims("#tool_claims", core_tables.TOOL_USES, {})
USAGE_CLAIMS = _claims("#usage_claims", core_tables.TOKEN_USAGE, {"provider": "VARCHAR", "hour_tokens": "BIGINT"})
TOOL_USES = _extend(core_tables.TOOL_USES, {KEY: "BIGINT"})
TOKEN_USAGE = _extend(core_tables.TOKEN_USAGE, {KEY: "BIGINT"})

#: The tables that hold a session's own rows, each with the column that names a row within its session.
SESSION_TABLES = (SESSIONS, MESSAGES, PARTS, TOOL_CLAIMS, USAGE_CLAIMS)
KEY_COLUMNS = ("session_id", "message_id", "message_id", KEY, KEY)
#: Positions in SESSION_TABLES.
SESSION, MESSAGE, PART, TOOL_CLAIM, USAGE_CLAIM = range(len(SESSION_TABLES))

#: Each derived table with its claims.
DERIVED_TABLES = ((TOOL_USES, TOOL_CLAIMS), (TOKEN_USAGE, USAGE_CLAIMS))
STORED_TABLES = (SESSIONS, MESSAGES, PARTS, TOOL_USES, TOKEN_USAGE, TOOL_CLAIMS, USAGE_CLAIMS)
