"""The conversations in agent-swarm's database."""

from agentlake_ingest.formats.swarm.mirrored import SwarmLogs

FORMATS = (SwarmLogs(),)
