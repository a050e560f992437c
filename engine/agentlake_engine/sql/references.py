"""Finds the places where a query reads from the snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node

#: Those that add the column ``_score``.
RANKING_FUNCTIONS = ("fts", "semantic")
SEARCH_FUNCTIONS = ("contains_tokens", *RANKING_FUNCTIONS)


@dataclass(frozen=True)
class Reference:
    """A table's name that is not a CTE's, a search function in FROM, or a SHOW."""

    node: Node
    #: The nearest SELECT around it.
    select: Node

    @property
    def path(self) -> list[str]:
        path: list[str] = self.node.get("qualified_name", {}).get("path", [])
        return path

    @property
    def function_name(self) -> str:
        name: str = self.node.get("function", {}).get("function_name", "")
        return name.lower()

    @property
    def is_search(self) -> bool:
        return self.function_name in SEARCH_FUNCTIONS

    @property
    def names_table(self) -> bool:
        """Whether its path is one for the catalog."""
        return self.node["type"] == "BASE_TABLE" and [*map(folded_name, self.path[:-1])] != ["information_schema"]

    @property
    def alias(self) -> str:
        """What the query's columns are qualified with."""
        alias: str = self.node.get("alias") or self.function_name or self.node.get("table_name", "")
        return alias

    def point_at(self, name: str) -> None:
        kept: Node = {key: self.node[key] for key in ("sample", "column_name_alias") if key in self.node}
        alias = self.alias
        self.node.clear()
        self.node.update(kept, type="BASE_TABLE", table_name=name, qualified_name={"path": [name]}, alias=alias)


def references(root: Node) -> list[Reference]:
    return list(_references(root))


def _references(root: Node) -> Iterator[Reference]:
    pending: list[tuple[Any, frozenset[str], Node]] = [(root, frozenset(), root)]
    while pending:
        item, ctes, select = pending.pop()
        if isinstance(item, list):
            pending.extend((child, ctes, select) for child in reversed(item))
        if not isinstance(item, dict):
            continue
        # A CTE sees those before it. Only the second half of a recursive one sees itself.
        for entry in item.get("cte_map", {}).get("map", []):
            pending.append((entry["value"], ctes, select))
            ctes |= {folded_name(entry["key"])}
        if item.get("type") == "SELECT_NODE":
            select = item
        reference = Reference(item, select)
        if _reads_snapshot(reference, ctes):
            yield reference
        for key, child in reversed(item.items()):
            if key != "cte_map" and isinstance(child, dict | list):
                recursive = key == "right" and "cte_name" in item
                pending.append((child, ctes | {folded_name(item["cte_name"])} if recursive else ctes, select))


def _reads_snapshot(reference: Reference, ctes: frozenset[str]) -> bool:
    match reference.node.get("type"):
        case "BASE_TABLE":
            *schema, name = map(folded_name, reference.path or [""])
            return name not in ctes or schema not in ([], ["recurring"])
        case "TABLE_FUNCTION":
            return reference.is_search
        case "SHOW_REF":
            return "query" not in reference.node
    return False
