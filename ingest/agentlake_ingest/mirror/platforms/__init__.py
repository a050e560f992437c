"""Applications whose databases agentlake knows. Adding one takes a module and an entry in ``PLATFORMS``."""

from collections.abc import Set

from agentlake_ingest.mirror.platforms.agent_platform import AGENT_PLATFORM
from agentlake_ingest.mirror.platforms.agent_swarm import AGENT_SWARM
from agentlake_ingest.mirror.platforms.base import Platform

__all__ = ["Platform", "recognise"]

PLATFORMS = (AGENT_SWARM, AGENT_PLATFORM)
_UNKNOWN = Platform(name=None, recognises=lambda tables: True)


def recognise(tables: Set[str]) -> Platform:
    """Judges by the tables' names in lower case."""
    return next((platform for platform in PLATFORMS if platform.recognises(tables)), _UNKNOWN)
