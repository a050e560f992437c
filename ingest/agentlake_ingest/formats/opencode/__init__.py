"""opencode and Kilo: ``database`` and ``files`` find the sessions, and ``messages`` maps their records."""

from agentlake_ingest.formats.opencode.database import Kilo, Opencode
from agentlake_ingest.formats.opencode.files import OpencodeFiles

FORMATS = (Opencode(), Kilo(), OpencodeFiles())
