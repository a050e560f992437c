"""LIKE, and regular expressions: RE2's syntax is rewritten in the part that Java and Rust read alike."""

import re
from functools import partial

from agentlake_engine.spark.functions.registry import TEXT, WHOLE, function
from agentlake_engine.spark.functions.text import escaped, lower
from agentlake_engine.spark.types import Type, unsupported
from agentlake_engine.spark.values import Value, let, matches, replaced, string

_ESCAPE = r"\\(?:[pP](?:\{\w+\}|\w)|x[0-9a-fA-F]{2}|.)"
_TOKEN = re.compile(rf"{_ESCAPE}|\[\^?\]?(?:\[:|{_ESCAPE}|[^\]])*\]|\(\?.?|(?:[*+?]|\{{\d+(?:,\d*)?\}})\??|.", re.S)
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.S)
#: RE2's classes are ASCII.
_CLASSES = {r"\d": "0-9", r"\w": "0-9A-Za-z_", r"\s": r"\t\n\f\r\x20"}
_CATEGORY = re.compile(r"\\p\{?([LN])\}?")
_CONTROLS = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\f": "\f"}
_ANCHORS = {"^": r"\A", "$": r"\z", r"\A": r"\A", r"\z": r"\z"}
_OTHER_CASES = {"k": "\u212a", "s": "\u017f"}
_ANYTHING = r"[\s\S]"


def _like(
    negated: bool, ignore_case: bool, kind: Type, text: Value, pattern: Value, escape: Value | None = None
) -> str:
    """Spark's escape is a backslash unless another is named. DuckDB has none."""
    wanted = replaced(pattern, ("\\", "\\\\"))
    if escape:
        mark, written = escape.known("an ESCAPE"), pattern.known("a pattern with ESCAPE")
        if len(mark) != 1 or mark.isalpha() or re.sub(f"(?s){re.escape(mark)}.", "", written).endswith(mark):
            raise unsupported(f"this pattern with ESCAPE {mark!r}")
        pieces = re.findall(f"(?s){re.escape(mark)}?.", written)
        wanted = string("".join(f"\\{p[-1]}" if p[-1] == "\\" or p[1:] in ("%", "_") else p[-1] for p in pieces))
    subject, wanted = (lower(kind, text), lower(kind, wanted)) if ignore_case else (text.sql, wanted)
    return f"({subject} {'NOT ' * negated}LIKE {wanted})"


for _names, _negated, _ignore_case in (
    ("~~ like_escape", False, False),
    ("!~~ not_like_escape", True, False),
    ("~~* ilike_escape", False, True),
    ("!~~* not_ilike_escape", True, True),
):
    function(_names, TEXT, TEXT, TEXT, optional=1)(partial(_like, _negated, _ignore_case))


@function("regexp_matches", TEXT, TEXT, TEXT, optional=1)
def _matches(kind: Type, text: Value, pattern: Value, options: Value | None = None) -> str:
    return matches(text, _regex(pattern, options))


@function("regexp_full_match", TEXT, TEXT, TEXT, optional=1)
def _matches_whole(kind: Type, text: Value, pattern: Value, options: Value | None = None) -> str:
    return matches(text, rf"\A(?:{_regex(pattern, options)})\z")


@function("regexp_extract", TEXT, TEXT, WHOLE, TEXT, optional=2)
def _extract(kind: Type, text: Value, pattern: Value, group: Value | None = None, options: Value | None = None) -> str:
    return f"regexp_extract({text}, {string(_regex(pattern, options))}, {group.known('a group') if group else 0})"


@function("regexp_extract_all", TEXT, TEXT)
def _extract_all(kind: Type, text: Value, pattern: Value) -> str:
    return f"regexp_extract_all({text}, {string(_never_empty(_regex(pattern, None)))}, 0)"


@function("regexp_replace", TEXT, TEXT, TEXT, TEXT, optional=1)
def _replace(kind: Type, text: Value, pattern: Value, replacement: Value, options: Value | None = None) -> str:
    regex = _regex(pattern, options)
    if {"\\", "$"} & set(replacement.known("a replacement")):
        raise unsupported("a replacement with \\ or $")
    if options and "g" in options.known("an option"):
        return f"regexp_replace({text}, {string(_never_empty(regex))}, {replacement})"
    first = string(rf"\A({_ANYTHING}*?)(?:{regex})")
    return let(
        text,
        lambda x: (
            f"IF({matches(x, regex)},"
            f" concat(regexp_extract({x}, {first}, 1), {replacement}, regexp_replace({x}, {first}, '')), {x})"
        ),
    )


def _regex(pattern: Value, options: Value | None) -> str:
    written: str = pattern.known("a regular expression")
    flags = options.known("an option") if options else ""
    if leading := re.match(r"\(\?([is]+)\)", written):
        flags, written = flags + leading[1], written[leading.end() :]
    if set(flags) - set("gis"):
        raise unsupported(f"a regular expression with the options {flags}")
    pieces: list[str] = []
    opened: list[int] = []
    for token in _TOKEN.findall(written):
        if token in ("(", "(?:"):
            opened.append(len(pieces))
        elif token == ")" and opened:
            start = opened.pop()
            pieces[start:], token = ["".join(pieces[start:]) + ")"], ""
        elif token[0] in "*+{" and token != "{" and pieces and pieces[-1].endswith(")"):
            _never_empty(pieces[-1])
        if token:
            pieces.append(_piece(token, flags))
    return "".join(pieces)


def _never_empty(regex: str) -> str:
    """Engines differ in how they go on after an empty match."""
    if re.fullmatch(re.sub(r"\\[Az]", "(?:)", re.sub(r"\\[px]\{\w+\}", "a", regex)), ""):
        raise unsupported("repeating a regular expression that can match no text")
    return regex


def _piece(token: str, flags: str) -> str:
    if token in ("(", "(?:", "|") or (token[0] in "*+?{" and token != "{"):
        return token
    if token in _ANCHORS:
        return _ANCHORS[token]
    if token == ".":
        return _ANYTHING if "s" in flags else r"[^\n]"
    if token in (r"\D", r"\W", r"\S"):
        return f"[^{_members(token.lower(), flags)}]"
    if token.startswith("[") and "[:" not in token[1:]:
        negated = token.startswith("[^")
        return f"[{'^' * negated}{_members(token[1 + negated : -1], flags)}]"
    if token[0] in "[(":
        raise unsupported(f"{token} in a regular expression")
    members = _members(token, flags)
    return members if len(members) == 1 else f"[{members}]"


def _members(listed: str, flags: str) -> str:
    members = []
    for first, last in _MEMBER.findall(listed):
        category = _CATEGORY.fullmatch(first)
        if category or first in _CLASSES:
            members.append(rf"\p{{{category[1]}}}" if category else _CLASSES[first])
            members += [escaped("".join(_OTHER_CASES.values()))] * (first == r"\w" and "i" in flags)
            members += [escaped("-"), _members(last, flags)] if last else []
            continue
        low, high = _character(first), _character(last or first)
        members.append(f"{escaped(low)}-{escaped(high)}" if last else escaped(low))
        if "i" in flags:
            letters = [c for c in map(chr, range(ord(low), ord(high) + 1)) if c.swapcase() != c]
            if not "".join(letters).isascii():
                raise unsupported("ignoring the case of a letter outside ASCII in a regular expression")
            members += [escaped(c.swapcase() + _OTHER_CASES.get(c.lower(), "")) for c in letters]
    return "".join(members)


def _character(token: str) -> str:
    if len(token) == 4 and token.startswith(r"\x"):
        return chr(int(token[2:], 16))
    if len(token) > 1 and token[1].isalnum() and token not in _CONTROLS:
        raise unsupported(f"{token} in a regular expression")
    return _CONTROLS.get(token, token[-1])
