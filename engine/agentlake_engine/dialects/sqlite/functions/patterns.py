"""LIKE, which ignores the case of ASCII letters alone, GLOB and MATCH."""

import re

from agentlake_engine.dialects.sqlite.conversions import as_text, as_truth
from agentlake_engine.dialects.sqlite.functions.registry import constant_text, function
from agentlake_engine.dialects.sqlite.replica.constants import evaluate
from agentlake_engine.dialects.sqlite.values import BLOB, NULL, Form, Value, boolean, constant, macro
from agentlake_engine.errors import QueryError, UnsupportedError
from agentlake_engine.sql.text import literal

FULL_TEXT_FUNCTIONS = ("match", "bm25", "highlight", "snippet", "offsets", "matchinfo")
LIKE_MACROS = frozenset({"sqlite_like", "sqlite_like_escaped"})

#: A JSON number or boolean can match such a pattern although the stored text does not, which would mislead the index.
_MAY_MATCH_NUMBER = re.compile(r"[-+.\deE%_]*")
_GLOB_PIECE = re.compile(r"\[(\^?+)(.[^\]]*)\]|.", re.DOTALL)
_NOTHING = r"[^\x00-\x{10ffff}]"


@function("like")
def like(pattern: Value, subject: Value, escape: Value | None = None) -> Value:
    return _unless_blob(_like(pattern, subject, escape), pattern, subject)


@function("glob")
def glob(pattern: Value, subject: Value) -> Value:
    return _unless_blob(_glob(pattern, subject), pattern, subject)


def _unless_blob(result: Value, *operands: Value) -> Value:
    """Whether a BLOB can match is chosen when SQLite is built, so the one at hand is asked."""
    blobs = [f"{operand.part(BLOB)} IS NULL" for operand in operands if BLOB in operand.classes]
    if not blobs or evaluate("x'61' LIKE 'a'", []) == constant(1):
        return result
    return boolean(" AND ".join([*blobs, as_truth(result)]))


def _like(pattern: Value, subject: Value, escape: Value | None) -> Value:
    text = subject.forms.get(Form.CASELESS) or as_text(subject)
    if escape is not None and not escape.classes:
        return NULL
    mark = None if escape is None else _escape_character(escape)
    if not isinstance(written := pattern.constant, str):
        suffix = f" ESCAPE {literal(mark)}" if mark else ""
        return boolean(f"{macro('lower', text)} LIKE {macro('lower', as_text(pattern))}{suffix}")
    if subject.dynamic and _MAY_MATCH_NUMBER.fullmatch(written.replace(mark or "%", "")):
        text = f"({text} || '')"
    if mark is None or mark not in written:
        return boolean(f"sqlite_like({text}, {pattern.sql})")
    if (len(written) - len(written.rstrip(mark))) % 2:
        return _matches(text, _NOTHING)
    return boolean(f"sqlite_like_escaped({text}, {pattern.sql}, {literal(mark)})")


def _glob(pattern: Value, subject: Value) -> Value:
    if not pattern.classes:
        return NULL
    if not pattern.is_constant:
        return boolean(macro("glob", as_text(subject), as_text(pattern)))
    pieces = _GLOB_PIECE.finditer(constant_text(pattern, "a GLOB pattern"))
    return _matches(as_text(subject), "".join(map(_glob_regex, pieces)))


def _escape_character(escape: Value) -> str:
    mark = constant_text(escape, "the ESCAPE character")
    if len(mark) != 1:
        raise QueryError("ESCAPE expression must be a single character")
    if not mark.isascii() or mark.isalpha() or mark in "%_":
        raise UnsupportedError(f"{mark!r} cannot be the ESCAPE character", hint="Use a mark such as ! or a backslash.")
    return mark


def _matches(text: str, regex: str) -> Value:
    return boolean(f"regexp_full_match({text}, {literal('(?s)' + regex)})")


def _glob_regex(piece: re.Match[str]) -> str:
    if piece[2] is None:
        return {"*": ".*", "?": ".", "[": _NOTHING}.get(piece[0]) or _point(piece[0])
    # A leading ] cannot start a range, and the first character of a range matches even if the range is empty.
    members = re.findall(r"([^\]])-(.)|(.)", piece[2], re.DOTALL)
    ranges = (_point(one) if one else f"{_point(low)}-{_point(max(low, high))}" for low, high, one in members)
    return f"[{piece[1]}{''.join(ranges)}]"


def _point(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"
