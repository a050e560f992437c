"""Harbor's Agent Trajectory Interchange Format: ``files`` finds the sessions, and ``steps`` maps and counts them."""

from agentlake_ingest.formats.atif.files import Atif

FORMATS = (Atif(),)
