"""Fills in the SQL files, so that the outcome is one readable statement that runs as it stands."""

import re
from pathlib import Path

_PLACEHOLDER = re.compile(r"( ?)\{(\w+)\}")


def fill(name: str, /, **pieces: str) -> str:
    """Puts each piece for its ``{name}``, indented like the line that it lands on."""

    def filled(line: str) -> str:
        indent = "\n" + line.removesuffix(line.lstrip())
        return _PLACEHOLDER.sub(lambda at: (at[1] + pieces[at[2]]).rstrip(), line).replace("\n", indent)

    template = Path(__file__).with_name("sql").joinpath(f"{name}.sql").read_text("utf-8")
    return "\n".join(map(filled, template.splitlines()))
