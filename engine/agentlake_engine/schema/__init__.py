"""The tables that agentlake itself fills, each declared once."""

from msgspec.structs import replace

from agentlake_engine.schema import activity, core
from agentlake_engine.store.manifest import Table

#: A table comes after those from which it is derived.
TABLES = (
    core.SESSIONS,
    core.MESSAGES,
    core.PARTS,
    core.SESSION_DETAILS,
    core.TOOL_CLAIMS,
    core.USAGE_CLAIMS,
    activity.EVENT_CLAIMS,
    activity.EDIT_CLAIMS,
    activity.GIT_CLAIMS,
    activity.INJECTED_CLAIMS,
    core.PROMPTS,
    core.SUMMARIES,
    core.CONTEXT,
    core.MESSAGE_NOTES,
    core.SPANS,
    core.TOOL_USES,
    core.TOKEN_USAGE,
    activity.TURNS,
    activity.SESSION_EVENTS,
    activity.EDITS,
    activity.FILE_EDITS,
    activity.GIT_EVENTS,
    activity.SESSION_STATS,
    activity.INJECTED_TEXTS,
)
#: Those whose rows come from reading a session.
SESSION_TABLES = tuple(table for table in TABLES if table.derivation is None)
_BY_NAME = {(table.schema, table.name): table for table in TABLES}


def declared(stored: Table) -> Table:
    """A snapshot's table in this release's words, which an older store lacks."""
    if (table := _BY_NAME.get((stored.schema, stored.name))) is None:
        return stored
    words = {column.name: column.description for column in table.columns}
    columns = tuple(replace(column, description=words.get(column.name, "")) for column in stored.columns)
    return replace(stored, columns=columns, description=table.description, notes=table.notes)
