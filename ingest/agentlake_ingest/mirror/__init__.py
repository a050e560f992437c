"""Mirrors a live SQLite database into source tables.

``live`` opens it, ``catalog`` describes it, ``planning`` decides what is taken, ``following`` learns from its pages
what may have changed, ``rows`` reads that, and ``tables`` writes the segments that did. Importing this package loads no
PyArrow.
"""

from agentlake_ingest.mirror.files import is_database
from agentlake_ingest.mirror.following import Follower
from agentlake_ingest.mirror.live import open_live
from agentlake_ingest.mirror.mirror import (
    erase_log_sessions,
    mirror_database,
    redact_source,
    stamp_database,
    withhold_session_copies,
)
from agentlake_ingest.mirror.withholding import RULES_VERSION

__all__ = [
    "RULES_VERSION",
    "Follower",
    "erase_log_sessions",
    "is_database",
    "mirror_database",
    "open_live",
    "redact_source",
    "stamp_database",
    "withhold_session_copies",
]
