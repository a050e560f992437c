"""Limits on input, each declared once with its default and meaning."""

import os
from dataclasses import dataclass, field, fields

from agentlake_engine.errors import LimitError, UsageError

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    """Each field can be set by the environment variable that :func:`variable_of` names."""

    max_sql_bytes: int = field(default=MIB, metadata={"meaning": "SQL text of one statement"})
    max_body_bytes: int = field(default=8 * MIB, metadata={"meaning": "body of one HTTP request"})
    max_json_depth: int = field(default=200, metadata={"meaning": "nesting of JSON in a record or a request"})
    max_line_bytes: int = field(default=128 * MIB, metadata={"meaning": "one line of a transcript"})
    max_archive_bytes: int = field(
        default=16384 * MIB, metadata={"meaning": "what one archive or compressed file unpacks to"}
    )
    max_archive_members: int = field(default=200_000, metadata={"meaning": "files and folders in one archive"})
    max_cache_bytes: int = field(default=4096 * MIB, metadata={"meaning": "local cache of all stores in S3"})

    @classmethod
    def from_environment(cls) -> "Limits":
        chosen = {}
        for limit in fields(cls):
            text = os.environ.get(variable_of(limit.name), "").strip()
            if not text:
                continue
            if not (text.isascii() and text.isdigit() and int(text) > 0):
                raise UsageError(f"{variable_of(limit.name)} must be a whole number above zero, not {text!r}")
            chosen[limit.name] = int(text)
        return cls(**chosen)

    def exceeded(self, name: str, what: str) -> LimitError:
        """The error for ``what`` being past the limit called ``name``."""
        return LimitError(
            f"{what} is past the limit {name} = {getattr(self, name):,}", hint=f"{variable_of(name)} raises it."
        )


def variable_of(name: str) -> str:
    return f"AGENTLAKE_{name.upper()}"
