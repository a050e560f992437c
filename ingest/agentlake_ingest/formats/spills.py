"""Reads the whole of a tool's output from the file in which its agent put it, in place of the transcript."""

import re
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.values import UnreadableError, in_one_line, path_text

_NAME = re.compile(r"\w[\w.-]{0,200}")


def is_plain_name(name: str) -> bool:
    """Whether text from a transcript can be one step of a path, which leads nowhere but down."""
    return bool(_NAME.fullmatch(name))


def read_spilled(home: Path, below: str, recorded: str, limits: Limits) -> str | None:
    """None if the file is gone. Raises :class:`UnreadableError`.

    Only the name of the ``recorded`` path is used, in the folder ``below`` the transcript's ``home``. No link is
    followed from there, since a transcript may come from anyone.
    """
    if not is_plain_name(name := re.split(r"[/\\]", recorded)[-1]):
        return None
    path = home.resolve() / below / name
    try:
        if not path.is_file():
            return None
        if path.resolve() != path:
            raise UnreadableError("it is behind a link")
        with path.open("rb") as file:
            data = file.read(limits.max_line_bytes + 1)
        if len(data) > limits.max_line_bytes:
            raise UnreadableError(in_one_line(limits.exceeded("max_line_bytes", "its length")))
    except (OSError, UnreadableError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise UnreadableError(f"the rest of a result, in {path_text(path.name)}, was not read: {why}") from None
    return data.decode(errors="replace")
