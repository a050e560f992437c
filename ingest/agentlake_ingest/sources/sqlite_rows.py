"""What the formats that live in SQLite share."""

from agentlake_engine.limits import Limits
from agentlake_ingest.sources.values import UnreadableError, in_one_line


def check_length(text: str | bytes, limits: Limits) -> None:
    """A cell that holds a record is bound by the limit on a line."""
    if 4 * len(text) > limits.max_line_bytes < len(text.encode() if isinstance(text, str) else text):
        raise UnreadableError(in_one_line(limits.exceeded("max_line_bytes", "its length")))
