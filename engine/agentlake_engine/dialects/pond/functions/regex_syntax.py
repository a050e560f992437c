r"""Rust's regular expressions in RE2's syntax. Rust's ``\w``, ``\d``, ``\s`` and ``\b`` know Unicode; RE2's do not."""

import re
from collections.abc import Callable
from typing import NamedTuple

from agentlake_engine.errors import UnsupportedError

WORD = r"\pL\pM\p{Nd}\p{Nl}\p{Pc}\x{200C}\x{200D}"
#: A code point that Unicode keeps out of texts. Put at each word boundary, it lets RE2 find them without lookaround.
MARK = "\ufdd0"

_CLASSES = {"w": WORD, "d": r"\p{Nd}", "s": r"\t-\r\x{85}\pZ"}
_NOT_CLASSES = {
    "W": r"\pZ\pS\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\p{No}\p{Cc}",
    "D": r"\P{Nd}",
    "S": r"\pL\pM\pN\pP\pS\p{Cf}\p{Co}\x00-\x08\x0E-\x1F\x7F-\x84\x86-\x9F",
}
_ESCAPE = r"\\(?:[pPxu]\{[^}]*\}|[pP].|x..|u....|.)"
_TOKEN = re.compile(
    rf"""(?P<set>\[\^?\]?(?:\[:\^?\w+:\]|{_ESCAPE}|[^]])*\])
    |(?P<group>\((?!\?)|\(\?P?<\w+>)
    |(?P<syntax>\(\?[a-zA-Z-]*[:)]|\(\?|\{{\d+,?\d*\}}|[)|*+?^]|\\A)
    |{_ESCAPE}|.""",
    re.VERBOSE | re.DOTALL,
)


class Pattern(NamedTuple):
    #: Means the same as the original on ASCII text.
    ascii: str
    #: Means the same on any text, once MARK stands at each word boundary if there is a ``sieve``.
    unicode: str
    #: For a pattern with word boundaries, the pattern without them. Only a text that it matches is worth marking.
    sieve: str | None
    #: How many marks a boundary needs, since each ``\b`` that meets it takes one.
    marks: int
    #: The capturing groups' names, or "" for those without.
    groups: list[str]


def read_pattern(pattern: str) -> Pattern:
    tokens = list(_TOKEN.finditer(pattern))
    marks = sum(token[0] == r"\b" for token in tokens)
    for token in tokens:
        nests = token.lastgroup == "set" and re.search(
            r"\[|&&|--|~~", re.sub(rf"{_ESCAPE}|\[:\^?\w+:\]", "x", token[0])[1:]
        )
        if nests or token[0] in (r"\B", r"\<", r"\>"):
            raise UnsupportedError(
                f"{token[0]} in a regular expression is not supported",
                hint=r"Use \b for a word's edge, and list a set's characters plainly, with \[ for a bracket.",
            )
    return Pattern(
        "".join(_spell(token, _ascii_escape) for token in tokens),
        "".join(_marked(token) if marks else _spell(token, _unicode_escape) for token in tokens),
        "".join(_spell(token, _unicode_escape) for token in tokens if token[0] != r"\b") if marks else None,
        marks,
        [token[0].partition("<")[2][:-1] for token in tokens if token.lastgroup == "group"],
    )


def _spell(token: re.Match[str], escape: Callable[[str, bool], str]) -> str:
    if token.lastgroup == "group":
        return "("
    return re.sub(_ESCAPE, lambda found: escape(found[0], token.lastgroup == "set"), token[0])


def _ascii_escape(escape: str, in_set: bool) -> str:
    # RE2's \s lacks the vertical tab.
    if escape in (r"\s", r"\S"):
        return _unicode_escape(escape, in_set)
    return rf"\x{{{escape[2:].strip('{}')}}}" if escape[1] == "u" else escape


def _unicode_escape(escape: str, in_set: bool) -> str:
    letter = escape[1]
    if letter.lower() not in _CLASSES:
        return _ascii_escape(escape, in_set)
    if in_set:
        return (_CLASSES | _NOT_CLASSES)[letter]
    return f"[{'^' if letter.isupper() else ''}{_CLASSES[letter.lower()]}]"


def _marked(token: re.Match[str]) -> str:
    """The token for marked text: whatever takes a character steps over the marks before it, and never takes one."""
    text = _spell(token, _unicode_escape)
    if token.lastgroup in ("group", "syntax"):
        return text
    if text == r"\b":
        return MARK
    if text == ".":
        text = f"[^{MARK}]" if re.search(r"\(\?[a-zA-Z]*s", token.string) else rf"[^\n{MARK}]"
    elif text.startswith("[^"):
        text = re.sub(r"(?<!\\)-?]$|]$", lambda end: MARK + end[0], text)
    return f"(?:{MARK}*{text})"
