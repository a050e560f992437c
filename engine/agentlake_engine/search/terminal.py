"""Text as a terminal shows it. Tools print colours and redraw lines, and the store keeps what they printed."""

import re

# Both patterns are read alike by Python and by DuckDB.
#: What moves the cursor, and so parts the words on either side.
MOVES = r"\x1b\[[0-9;]*[A-Hdf]"
#: A control sequence, a title or link with its ending, or a short escape such as a choice of character set.
ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?"

_MOVE, _ESCAPE = re.compile(MOVES), re.compile(ESCAPES)
#: Erasing the whole line comes to the same as going to its start and erasing from there.
_TO_LINE_START = re.compile(r"\x1b\[[01]?G|(?=\x1b\[2K)")
_ERASURE = re.compile(r"\x1b\[[02]?K")
_RUBBED_OUT = re.compile(r"[^\x08]\x08")


def without_escapes(text: str) -> str:
    """What is searched: all that a terminal showed at some moment, so a line that was drawn over is still there."""
    return _ESCAPE.sub("", _MOVE.sub(" ", text)) if "\x1b" in text else text


def as_shown(text: str) -> str:
    """What a terminal is left showing, without its colours: each line as its last redrawing left it."""
    if not any(control in text for control in "\x1b\r\x08"):
        return text
    return "\n".join(map(_last_drawn, _TO_LINE_START.sub("\r", text).split("\n")))


def _last_drawn(line: str) -> str:
    shown = ""
    for drawing in line.split("\r"):
        drawn = _RUBBED_OUT.sub("", without_escapes(drawing))
        shown = drawn if _ERASURE.search(drawing) else drawn + shown[len(drawn) :]
    return shown
