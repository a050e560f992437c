"""Keeps users' text from acting on a terminal."""

import re

# C0 and C1 controls start escape sequences, the bidirectional controls reorder what is around them, and a lone
# surrogate (from a file name that is not UTF-8) cannot be encoded.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with its control characters spelled out. Line feeds and tabs stay."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")
