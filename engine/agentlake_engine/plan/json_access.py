"""Recognises the calls that read one path of a JSON value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.sql.tree import Node, call, constant_text

#: Functions of a JSON value and a path whose result is the value there, as JSON or decoded.
EXTRACTORS = frozenset(
    {"->", "->>", "json_extract", "json_extract_path", "json_extract_path_text", "json_extract_string", "json_value"}
)
_INSPECTORS = frozenset({"json_array_length", "json_exists", "json_keys", "json_type"})
_KEEP_JSON = frozenset({"->", "json_extract", "json_extract_path", "json_get"})
_LEADING_KEYS = re.compile(r'\$((?:\.(?:\w+|"\w+")(?=[.\[]|\Z))*)')


@dataclass(frozen=True)
class Access:
    #: What is read: a column, as a rule.
    target: Node
    #: Keys that the path is known to begin with.
    keys: tuple[str, ...]
    #: Those keys are the whole path.
    complete: bool


def json_access(node: Node, dialect: Dialect, params: Mapping[str, Any]) -> Access | None:
    """Describes a call that reads a path, looking through inner calls that leave the value as JSON."""
    name, arguments = call(node)
    if len(arguments) < 2:
        return None
    texts = [constant_text(argument, params) for argument in arguments[1:]]
    if name in dialect.key_functions:
        known = texts[: texts.index(None)] if None in texts else texts
        keys, complete = tuple(map(str, known)), len(known) == len(texts)
    elif len(arguments) == 2 and name in EXTRACTORS | _INSPECTORS | dialect.path_functions:
        keys, complete = _leading_keys(texts[0], bare_key=name not in dialect.path_functions)
    else:
        return None
    if call(arguments[0])[0] in _KEEP_JSON and (inner := json_access(arguments[0], dialect, params)):
        return Access(inner.target, inner.keys + keys, complete) if inner.complete else inner
    return Access(arguments[0], keys, complete)


def _leading_keys(path: str | None, *, bare_key: bool) -> tuple[tuple[str, ...], bool]:
    if path and bare_key and re.fullmatch(r"\w+", path):
        return (path,), True
    if path and (found := _LEADING_KEYS.match(path)):
        return tuple(found[1].replace('"', "").split(".")[1:]), found.end() == len(path)
    return (), False
