"""Every kind of transcript that a ledger can name."""

from agentlake_ingest.formats import DATABASE_FORMATS, FILE_FORMATS
from agentlake_ingest.formats.base import Format


class SwarmLogs(Format):
    """The conversations in agent-swarm's ``session_logs``. A harness's own transcript of one is fuller."""

    name = "agent-swarm"
    rank = -1
    outlives_source = False


FORMATS: dict[str, Format] = {each.name: each for each in (*FILE_FORMATS, *DATABASE_FORMATS, SwarmLogs())}
