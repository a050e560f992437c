"""Comparisons and LIKE. A column keeps its own type where it can, so that indexes and statistics still serve it."""

import re

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.casts import cast, unify
from agentlake_engine.dialects.pond.types import BOOLEAN, TEXT
from agentlake_engine.dialects.pond.values import Value, build, listing, literal


def comparable(values: list[Value]) -> list[Value]:
    if all(value.type.is_integer for value in values):
        return values
    kind = types.common_type(*(value.type for value in values))
    if kind.kind == "TIMESTAMP":
        return [cast(value, kind._replace(scale=max(kind.scale, 6))) for value in values]
    return unify(values)


def compare(left: Value, operator: str, right: Value) -> Value:
    return build(BOOLEAN, f"{{0}} {operator} {{1}}", *comparable([left, right]))


def compare_rows(left: list[Value], operator: str, right: list[Value]) -> Value:
    pairs = [comparable(list(pair)) for pair in zip(left, right, strict=True)]
    rows = (listing(list(row)) for row in zip(*pairs, strict=True))
    return Value("((" + f") {operator} (".join(rows) + "))", BOOLEAN)


def like(text: Value, operator: str, pattern: Value, escape: Value | None) -> Value:
    """A backslash escapes the next character, and stands for itself at the end."""
    text, pattern = (value if value.type.is_text else cast(value, TEXT) for value in (text, pattern))
    if escape and escape.constant != "\\":
        return build(BOOLEAN, f"{{0}} {operator} {{1}} ESCAPE {{2}}", text, pattern, escape)
    if pattern.constant is None:
        pattern = build(TEXT, r"regexp_replace({0}, '(?s)^((?:[^\\]|\\.)*)\\$', '\1\\\\')", pattern)
    elif "\\" not in pattern.constant:
        return build(BOOLEAN, f"{{0}} {operator} {{1}}", text, pattern)
    else:
        pattern = literal(re.sub(r"(?s)(\\.)|\\", lambda escaped: escaped[1] or "\\\\", pattern.constant))
    return build(BOOLEAN, f"{{0}} {operator} {{1}} ESCAPE '\\'", text, pattern)
