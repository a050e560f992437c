"""Looks through JSON's escapes and a terminal's colours, so that a text is searched as what it stands for."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import orjson

from agentlake_ingest.redact import names

#: What a key in JSON has in place of a name.
KEY_ITSELF = ":"
COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[mK]")
_JSON_START = re.compile(r'\s*+[\[{"]')

_JSON_TOKEN = re.compile(r'"(?P<text>(?:[^"\\]++|\\.)*+)"(?P<key>\s*+:)?|(?P<number>-?\d[\d.eE+-]*+)|[\[\]{}]|[tfn]')
_JSON_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
#: JSON in a string of JSON is followed this deep, and then read as any other text.
_DEEPEST_JSON = 8
_KEY_BEGINS = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----\s*$")
_KEY_LINE = re.compile(r"[-+]?\s*+(?P<value>[A-Za-z0-9+/]++={0,2})\s*+")


class Found(NamedTuple):
    """A secret is ``text[start:end]``. In JSON, that never divides an escape or takes in a string's quotes."""

    start: int
    end: int
    kind: str
    #: Without any escapes. It is empty for the rest of a secret that began in an earlier string.
    secret: str
    #: For a number in JSON: the quote that text in its place needs on each side.
    quote: str = ""
    #: The line breaks in it, which stay so that lines are counted as before.
    breaks: str = ""


def replaced(text: str, found: Iterable[Found], placeholder: Callable[[Found], str]) -> str:
    pieces, position = [], 0
    for each in found:
        pieces += [text[position : each.start], each.quote, each.secret and placeholder(each), each.quote, each.breaks]
        position = each.end
    return "".join(pieces) + text[position:]


class Finder:
    """Takes every value that has a credential's name, whatever it looks like. A subclass knows more."""

    def find(self, text: str, *, is_json: bool = False) -> list[Found]:
        """In order, and not overlapping."""
        return united(self._in_json(text, _DEEPEST_JSON) if is_json else self._in_any(text, "", _DEEPEST_JSON))

    def in_plain(self, text: str, key: str) -> Iterable[Found]:
        """In a text without escapes. ``key`` is its name in JSON, if it has one."""
        return [Found(start, end, kind, text[start:end]) for start, end, kind in names.in_text(text)]

    def under_name(self, value: str, kind: str, *, direct: bool) -> Found | None:
        """A value in JSON that has a credential's name, or is not ``direct`` and lies deeper in what has."""
        return Found(0, len(value), kind, value)

    def under_other_name(self, value: str, key: str) -> Found | None:
        return None

    def is_clean(self, text: str) -> bool:
        """Whether it is known to hold nothing, at any depth."""
        return False

    def _in_any(self, text: str, key: str, depth: int) -> list[Found]:
        if self.is_clean(text):
            return []
        if depth and decoded(text):
            return list(self._in_json(text, depth))
        if "\x1b" not in text:
            return list(self.in_plain(text, key))
        return list(_moved(self.in_plain(COLOUR.sub("", text), key), text, COLOUR, 0))

    def _in_json(self, text: str, depth: int) -> Iterator[Found]:
        """Each string is searched on its own, so that nothing found reaches beyond it."""
        enclosing: list[tuple[str | None, bool]] = [(None, False)]
        announced = named = None
        key, resume = "", 0
        for token in _JSON_TOKEN.finditer(text):
            kind, direct = (announced, True) if announced else enclosing[-1]
            announced = None
            if (raw := token["text"]) and token.start() >= resume:
                value = _unescape(raw)
                found = self._in_any(value, KEY_ITSELF if token["key"] else key, depth - 1)
                if token["key"]:
                    key = value
                    announced = names.credential_kind(key) or (named if key.lower() == "value" else None)
                elif (
                    whole := self.under_name(value, kind, direct=direct) if kind else self.under_other_name(value, key)
                ):
                    found = united([*found, whole])
                elif len(value) <= names.LONGEST_NAME and key.lower() in ("name", "key"):
                    named = names.credential_kind(value)
                elif value.startswith("-") and names.is_name(value):
                    announced = names.credential_kind(value)
                elif _KEY_BEGINS.search(value, max(len(value) - 80, 0)) and (lines := _key_lines(text, token.end())):
                    resume = lines[-1].end
                    yield from lines
                for each in _moved(found, raw, _JSON_ESCAPE, 1, token.start("text")) if found else ():
                    yield each._replace(quote=json.dumps(each.quote)[1:-1], breaks=json.dumps(each.breaks)[1:-1])
            elif token["number"]:
                if kind == "password" and self.under_name(token[0], kind, direct=direct):
                    yield Found(*token.span(), kind, token[0], '"')
            elif token[0] in ("[", "{"):
                enclosing.append((kind, direct and token[0] == "["))
                key = ""
            elif token[0] in ("]", "}"):
                enclosing.pop()
                named = None


def united(found: Iterable[Found]) -> list[Found]:
    """What overlaps becomes one, and is named after the first that was given."""
    groups: list[tuple[int, Found]] = []
    for rank, each in sorted(enumerate(found), key=lambda pair: pair[1].start):
        if groups and each.start < groups[-1][1].end:
            both = groups.pop(), (rank, each)
            rank, first = min(both)
            breaks = max((one.breaks for _, one in both), key=len)
            each = first._replace(start=both[0][1].start, end=max(both[0][1].end, each.end), breaks=breaks)
        groups.append((rank, each))
    return [each for _, each in groups]


def decoded(text: str) -> object:
    """None unless it is JSON that may hold a string."""
    try:
        return orjson.loads(text) if _JSON_START.match(text) else None
    except orjson.JSONDecodeError:
        return None


def _unescape(raw: str) -> str:
    return str(json.loads(f'"{raw}"')) if "\\" in raw else raw


def _moved(found: Iterable[Found], raw: str, escape: re.Pattern[str], width: int, offset: int = 0) -> Iterator[Found]:
    """From places in a text in which each escape has become ``width`` characters, to those in the ``raw`` one."""
    escapes = [each.span() for each in escape.finditer(raw)]
    surplus = list(accumulate((end - start - width for start, end in escapes), initial=0))
    ends = [end - before for (_, end), before in zip(escapes, surplus[1:], strict=True)]
    for each in found:
        start = each.start + surplus[bisect_right(ends, each.start)]
        end = each.end + surplus[bisect_left(ends, each.end + width)]
        yield each._replace(start=offset + start, end=offset + end)


def _key_lines(text: str, position: int) -> list[Found]:
    """The body of a private key in a list of lines, as a recorded patch has it."""
    lines = []
    for token in _JSON_TOKEN.finditer(text, position):
        if token["key"] or not (line := _KEY_LINE.fullmatch(text, *token.span("text")) if token["text"] else None):
            break
        lines.append(Found(*line.span("value"), names.PRIVATE_KEY, ""))
    whole = "\n".join(text[line.start : line.end] for line in lines)
    return [line._replace(secret=whole) for line in lines[:1]] + lines[1:]
