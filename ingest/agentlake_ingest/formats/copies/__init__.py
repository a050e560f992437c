"""Sources that hold the core tables themselves: pond's JSONL copy, and a SQLite file. ``rows`` maps both."""

from agentlake_ingest.formats.copies.pond import PondCopy
from agentlake_ingest.formats.copies.sqlite import CoreSqlite

FORMATS = (
    PondCopy(),
    CoreSqlite(),
)
