"""opencode's database: ``database`` walks the tables of both generations, and ``messages`` maps their rows."""

from agentlake_ingest.formats.opencode.database import Opencode

FORMATS = (Opencode(),)
