"""Recognises calls that read one path of a JSON column, so that a scan can hand them less than the whole value.

Making a column of type JSON parses every value once more, and splicing the raw record into ``options`` copies most
of a row. Neither is needed where a query only extracts paths or matches text.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.scans import Scan, is_split, whole_text
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node, call, constant_text, is_text_cast, walk
from agentlake_engine.store.core_tables import RAW_RECORD

#: Functions of a JSON value and a path whose result is the value there, as JSON or decoded.
EXTRACTORS = frozenset(
    {"->", "->>", "json_extract", "json_extract_path", "json_extract_path_text", "json_extract_string", "json_value"}
)
_INSPECTORS = frozenset({"json_array_length", "json_exists", "json_keys", "json_type"})
_KEEP_JSON = frozenset({"->", "json_extract", "json_extract_path", "json_get"})
_TEXT_FUNCTIONS = frozenset({"~~", "~~*", "!~~", "!~~*", "like_escape", "ilike_escape", "contains", "contains_tokens"})
_TEXT_FUNCTIONS |= {"length", "lower", "regexp_matches", "strlen"}

_RAW_PATH = ("source", RAW_RECORD)
_RAW_ONLY = (
    f"""CASE WHEN {RAW_RECORD} IS NULL THEN options ELSE '{{"source":{{"{RAW_RECORD}":' || {RAW_RECORD} || '}}}}' END"""
)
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


def narrow_json_columns(scan: Scan, reference: Reference, dialect: Dialect, params: Mapping[str, Any]) -> None:
    columns = [column for column in scan.table.visible_columns if column.type == "JSON"]
    nodes = list(walk([value for key, value in reference.select.items() if key != "cte_map"])) if columns else []
    if any(_exposes_whole_rows(node, reference) for node in nodes):
        return
    # Outer calls come first, and know more of the path than the calls inside them.
    paths: dict[int, tuple[str, ...]] = {}
    for node in nodes:
        name, arguments = call(node)
        if access := json_access(node, dialect, params):
            paths.setdefault(id(access.target), access.keys)
        elif arguments and name in _TEXT_FUNCTIONS | dialect.like_functions:
            paths.setdefault(id(arguments[0]), ())
        elif is_text_cast(node):
            paths.setdefault(id(node["child"]), ())
    for column in columns:
        uses = [node for node in nodes if folded_name(column.name) in map(folded_name, node.get("column_names", ()))]
        if all(id(use) in paths and folded_name(use["column_names"][-1]) == folded_name(column.name) for use in uses):
            narrowed = _piece_of_options([paths[id(use)] for use in uses]) if is_split(scan.table, column) else None
            scan.substitutes[column.name] = narrowed or whole_text(scan.table, column)


def _leading_keys(path: str | None, *, bare_key: bool) -> tuple[tuple[str, ...], bool]:
    if path and bare_key and re.fullmatch(r"\w+", path):
        return (path,), True
    if path and (found := _LEADING_KEYS.match(path)):
        return tuple(found[1].replace('"', "").split(".")[1:]), found.end() == len(path)
    return (), False


def _exposes_whole_rows(node: Node, reference: Reference) -> bool:
    """Whether a column may be used here without being named."""
    names = node.get("column_names")
    return bool(
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or node.get("ref_type") == "NATURAL"
        or {"options", "variant_data"} & set(map(folded_name, node.get("using_columns", ())))
        or (node is reference.node and "column_name_alias" in node)
        or (names and folded_name(names[-1]) == folded_name(reference.alias))
    )


def _piece_of_options(paths: list[tuple[str, ...]]) -> str | None:
    if all(any(key != raw for key, raw in zip(path, _RAW_PATH, strict=False)) for path in paths):
        return "options"
    if all(path[:2] == _RAW_PATH for path in paths):
        return _RAW_ONLY
    return None
