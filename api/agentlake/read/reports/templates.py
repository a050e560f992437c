"""Fills in the SQL files, so that the outcome is one readable statement that runs as it stands."""

import re
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from agentlake_engine.sql.text import literal

_PLACEHOLDER = re.compile(r"( ?)\{(\w+)\}")


def fill(name: str, /, **pieces: str) -> str:
    """Puts each piece for its ``{name}``, indented like the line that it lands on."""

    def filled(line: str) -> str:
        indent = "\n" + line.removesuffix(line.lstrip())
        return _PLACEHOLDER.sub(lambda at: (at[1] + pieces[at[2]]).rstrip(), line).replace("\n", indent)

    template = Path(__file__).with_name("sql").joinpath(f"{name}.sql").read_text("utf-8")
    return "\n".join(map(filled, template.splitlines()))


def constant(value: str | int | datetime | None) -> str:
    """Text has its control characters as ``chr()``, which neither indenting nor a terminal can alter."""
    if isinstance(value, datetime):
        return f"TIMESTAMPTZ '{value.astimezone(UTC).isoformat(' ')}'"
    if not isinstance(value, str):
        return "NULL" if value is None else str(value)
    runs = [
        literal("".join(run)) if printable else " || ".join(f"chr({ord(character)})" for character in run)
        for printable, run in groupby(value, str.isprintable)
    ]
    return literal(value) if value.isprintable() else f"({' || '.join(runs)})"
