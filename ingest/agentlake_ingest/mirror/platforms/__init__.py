"""Applications whose databases agentlake knows. Adding one takes a module and an entry in ``PLATFORMS``."""

from collections.abc import Iterable, Set

from agentlake_engine.sql.text import folded_name
from agentlake_ingest.mirror.platforms.agent_platform import AGENT_PLATFORM
from agentlake_ingest.mirror.platforms.agent_swarm import AGENT_SWARM
from agentlake_ingest.mirror.platforms.base import Platform

__all__ = ["Platform", "recognise", "session_column"]

PLATFORMS = (AGENT_SWARM, AGENT_PLATFORM)
_UNKNOWN = Platform(name=None, recognises=lambda tables: True)


def recognise(tables: Set[str]) -> Platform:
    """Judges by the tables' names in lower case."""
    return next((platform for platform in PLATFORMS if platform.recognises(tables)), _UNKNOWN)


def session_column(table: str, columns: Iterable[str]) -> str | None:
    """The column that says which session a row belongs to, if any platform has declared one for such a table.

    The database need not be recognised: a session must also be erased from an extract that has this table alone.
    """
    declared = {platform.session_columns.get(folded_name(table)) for platform in PLATFORMS}
    return next((column for column in columns if folded_name(column) in declared), None)
