"""What stands in a secret's place: ``[redacted:KIND:ID]``. The id is a keyed hash of the secret."""

import re

OPENING = "[redacted:"
ID_BYTES = 6
KIND = re.compile(r"[a-z0-9][a-z0-9-]{0,59}")
#: Python and DuckDB read it alike. Its groups are the kind and the id.
PLACEHOLDER = re.compile(rf"\[redacted:({KIND.pattern}):([0-9a-f]{{{2 * ID_BYTES}}})\]")

_OPENING, _PLACEHOLDER = OPENING.encode(), re.compile(PLACEHOLDER.pattern.encode())


def without_ids(data: bytes) -> bytes:
    """For a hash by which a record is known again, though another machine has redacted it with another key."""
    return _PLACEHOLDER.sub(_OPENING + rb"\1]", data) if _OPENING in data else data
