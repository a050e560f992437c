"""Keeps the names in a query meaning what they did, while its tables and calls are replaced."""

from collections.abc import Callable, Sequence

from agentlake_engine.errors import RefusedError
from agentlake_engine.sql import tree
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node

#: Each table becomes a CTE, named by this and a number.
SCAN_PREFIX = "#scan"


def check_cte_names(nodes: Sequence[Node]) -> None:
    if any("value" in node and str(node.get("key")).lower().startswith(SCAN_PREFIX) for node in nodes):
        raise RefusedError(f"names that begin with {SCAN_PREFIX} are reserved")


def keep_column_names(nodes: Sequence[Node], rewritten: Sequence[Node], unparse: Callable[[Node], str]) -> None:
    """A column without an alias is named by its expression. Where that is about to change, the old one is its alias."""
    changing = set(map(id, rewritten))
    items = [item for node in nodes for item in node.get("select_list", ()) if "alias" not in item] if changing else []
    for item in items:
        if item["class"] != "STAR" and not changing.isdisjoint(map(id, tree.walk(item))):
            names = item.get("column_names")
            item["alias"] = names[-1] if names else unparse(tree.select(item)).removeprefix("SELECT ")


def drop_schemas_from_columns(nodes: Sequence[Node], found: Sequence[Reference]) -> None:
    """``source.table.column`` becomes ``table.column``, since a scan has no schema."""
    qualified = [[*map(folded_name, r.path)] for r in found if len(r.path) == 2 and "alias" not in r.node]
    for node in nodes if qualified else ():
        names = node.get("column_names", ())
        if len(names) > 2 and [*map(folded_name, names[:2])] in qualified:
            del names[0]
