"""Narrows a scan to the columns that a query names, in the cheapest form that serves it.

Making a column of type JSON parses every value once more, and splicing the raw record into ``options`` copies most
of a row. Neither is needed where a query only extracts paths or matches text.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.plan.compilation import Compilation
from agentlake_engine.plan.json_access import json_access
from agentlake_engine.plan.scans import Scan
from agentlake_engine.schema.extracts import Keys, document_of, document_text, whole_text
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node, call, is_text_cast, walk

_TEXT_FUNCTIONS = frozenset({"~~", "~~*", "!~~", "!~~*", "like_escape", "ilike_escape", "contains", "contains_tokens"})
_TEXT_FUNCTIONS |= {"length", "lower", "regexp_matches", "strlen", "body_contains_shown"}


def narrow_columns(statement: Compilation) -> None:
    for reference, scan in statement.reads():
        _narrow(scan, reference, statement.dialect, statement.params)


def _narrow(scan: Scan, reference: Reference, dialect: Dialect, params: Mapping[str, Any]) -> None:
    nodes = walk([value for key, value in reference.select.items() if key != "cte_map"])
    if "column_name_alias" in reference.node or any(map(_exposes_whole_rows, nodes)):
        return
    alias = folded_name(reference.alias)
    uses = column_uses(nodes, alias)
    if any(_last_name(use) == alias for use in uses.get(alias, ())):
        return
    scan.named = set(uses)
    columns = [column for column in scan.table.columns if column.type == "JSON" and folded_name(column.name) in uses]
    paths = _paths_read(nodes, dialect, params) if columns else {}
    for column in columns:
        name = folded_name(column.name)
        if all(id(use) in paths and _last_name(use) == name for use in uses[name]):
            document, *others = {document_of(scan.table, column, paths[id(use)]) for use in uses[name]}
            piece = document_text(scan.table, document) if document and not others else None
            scan.substitutes[column.name] = piece or whole_text(scan.table, column)


def column_uses(nodes: Iterable[Node], alias: str) -> dict[str, list[Node]]:
    """The nodes that may mean a column of the table with that alias, by the column's folded name."""
    uses: dict[str, list[Node]] = {}
    for node in nodes:
        names = [*map(folded_name, node.get("column_names") or node.get("using_columns") or ())]
        # In `a.b`, a is another table, or else a column of which b is a field.
        for name in names[:1] if len(node.get("column_names", ())) == 2 and names[0] != alias else names:
            uses.setdefault(name, []).append(node)
    return uses


def _exposes_whole_rows(node: Node) -> bool:
    """Whether a column may be used here without a node of its own, as in ``*`` or ``column.function()``."""
    if "function_name" in node:
        return len(node.get("qualified_name", {}).get("path", ())) > 1
    return (
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or node.get("ref_type") == "NATURAL"
        or node.get("type") == "PIVOT"
    )


def _last_name(use: Node) -> str:
    return folded_name(use.get("column_names", [""])[-1])


def _paths_read(nodes: list[Node], dialect: Dialect, params: Mapping[str, Any]) -> dict[int, Keys]:
    """For each node that is read as text or by a path, by its ``id``, the keys that the path begins with."""
    paths: dict[int, Keys] = {}
    # Outer calls come first, and know more of the path than the calls inside them.
    for node in nodes:
        name, arguments = call(node)
        if arguments and (access := json_access(node, dialect, params)):
            paths.setdefault(id(access.target), access.keys)
        elif arguments and (name in _TEXT_FUNCTIONS or name in dialect.like_functions):
            paths.setdefault(id(arguments[0]), ())
        elif is_text_cast(node):
            paths.setdefault(id(node["child"]), ())
    return paths
