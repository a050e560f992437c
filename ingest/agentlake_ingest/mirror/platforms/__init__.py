"""Applications whose databases agentlake knows. Adding one takes a module and an entry in ``PLATFORMS``."""

import re
from collections.abc import Iterable, Set

from agentlake_engine.sql.text import folded_name
from agentlake_ingest.mirror.platforms.agent_platform import AGENT_PLATFORM
from agentlake_ingest.mirror.platforms.agent_swarm import AGENT_SWARM
from agentlake_ingest.mirror.platforms.base import Platform

__all__ = ["Platform", "recognise", "row_ids", "session_column"]

PLATFORMS = (AGENT_SWARM, AGENT_PLATFORM)
_UNKNOWN = Platform(name=None, recognises=lambda tables: True)
#: Goose's and Hermes's, whose names are too common to go by: each with its column of session ids and a telling one.
_AGENTS_TABLES = (
    ("sessions", "id", "accumulated_input_tokens"),
    ("messages", "session_id", "content_json"),
    ("usage_ledger", "session_id", "cost_source"),
    ("sessions", "id", "model_config"),
    ("messages", "session_id", "compacted"),
    ("messages", "session_id", "codex_reasoning_items"),
    ("session_model_usage", "session_id", "task"),
    ("async_delegations", "origin_session", "delegation_id"),
)


def recognise(tables: Set[str]) -> Platform:
    """Judges by the tables' names in lower case."""
    return next((platform for platform in PLATFORMS if platform.recognises(tables)), _UNKNOWN)


def session_column(table: str, columns: Iterable[str]) -> str | None:
    """The column that says which session a row belongs to, if any platform has declared one for such a table.

    The database need not be recognised: a session must also be erased from an extract that has this table alone.
    """
    names = {folded_name(column): column for column in columns}
    declared = [platform.session_columns.get(folded_name(table)) for platform in PLATFORMS]
    declared += (column for own, column, telling in _AGENTS_TABLES if own == folded_name(table) and telling in names)
    return next((names[column] for column in declared if column and column in names), None)


def row_ids(session_ids: Iterable[str]) -> list[str]:
    """The values that stand for those sessions in such a column. The store adds a time to Goose's own ids."""
    return sorted({each for key in session_ids for each in (key, re.sub(r"^(\d{8}_\d+)-\d+$", r"\1", key))})
