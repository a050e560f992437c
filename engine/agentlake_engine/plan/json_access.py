"""Recognises the calls that read one path of a JSON value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.schema.extracts import Keys
from agentlake_engine.sql.tree import Node, call, constant_text

#: Functions of a JSON value and a path whose result is the value there, as JSON or decoded.
EXTRACTORS = frozenset(
    {"->", "->>", "json_extract", "json_extract_path", "json_extract_path_text", "json_extract_string", "json_value"}
)
_INSPECTORS = frozenset({"json_array_length", "json_exists", "json_keys", "json_type"})
_KEEP_JSON = frozenset({"->", "json_extract", "json_extract_path", "json_get"})
_LEADING_KEYS = re.compile(r'\$((?:\.(?:[\w-]+|"[\w-]+")(?=[.\[]|\Z)|\[[0-9]{1,9}\])*)')


@dataclass(frozen=True)
class Access:
    #: What is read: a column, as a rule.
    target: Node
    #: Keys, and positions in arrays, that the path is known to begin with.
    keys: Keys
    #: Those keys are the whole path.
    complete: bool


def json_access(node: Node, dialect: Dialect, params: Mapping[str, Any]) -> Access | None:
    """Describes a call that reads a path, looking through inner calls that leave the value as JSON."""
    name, arguments = call(node)
    if len(arguments) < 2:
        return None
    texts = [constant_text(argument, params) for argument in arguments[1:]]
    keys: Keys
    if name in dialect.key_functions:
        known = texts[: texts.index(None)] if None in texts else texts
        keys, complete = tuple(map(str, known)), len(known) == len(texts)
    elif len(arguments) == 2 and name in EXTRACTORS | _INSPECTORS | dialect.path_functions:
        keys, complete = leading_keys(texts[0], bare_key=name not in dialect.path_functions)
    else:
        return None
    if call(arguments[0])[0] in _KEEP_JSON and (inner := json_access(arguments[0], dialect, params)):
        return Access(inner.target, inner.keys + keys, complete) if inner.complete else inner
    return Access(arguments[0], keys, complete)


def leading_keys(path: str | None, *, bare_key: bool) -> tuple[Keys, bool]:
    if path and bare_key and re.fullmatch(r"\w[\w-]*", path):
        return (path,), True
    if path and (found := _LEADING_KEYS.match(path)):
        steps = re.findall(r"\[(\d+)\]|([\w-]+)", found[1])
        return tuple(key or int(position) for position, key in steps), found.end() == len(path)
    return (), False
