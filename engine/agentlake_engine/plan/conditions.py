"""Finds the conditions that every row of a table must meet to take part in a query's result."""

from collections.abc import Mapping
from typing import Any

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node, conjuncts
from agentlake_engine.store.manifest import Table


class Conditions:
    """The conjuncts of WHERE and ON that bind one table.

    All the forms that are recognised in them are false or NULL on a row of NULLs. Leaving out the rows that fail
    one therefore changes nothing, even where an outer join puts NULLs in their place.
    """

    def __init__(self, reference: Reference, table: Table, dialect: Dialect, params: Mapping[str, Any]) -> None:
        self._alias = folded_name(reference.alias)
        self.table = table
        self.dialect = dialect
        self.params = params
        self.select = select = reference.select
        joins = _joins_above(select["from_table"], reference.node)
        plain = joins is not None and not {"sample", "column_name_alias"} & {*reference.node, *select}
        joins = joins or []
        self._natural = any(join["ref_type"] == "NATURAL" for join, _ in joins)
        self._merged = {folded_name(name) for join, _ in joins for name in join.get("using_columns", ())}
        #: No outer join can put a row of NULLs in the table's place.
        self.never_padded = all((join["join_type"], side) in _KEPT_SIDES for join, side in joins)
        binding = [join.get("condition") for join, side in joins if (join["join_type"], side) in _FILTERED_SIDES]
        #: Those of WHERE alone.
        self.where = conjuncts(select.get("where_clause")) if plain else []
        self.all = [*self.where, *(found for on in binding for found in conjuncts(on))] if plain else []

    def column(self, node: Node) -> str | None:
        """The column of this table that a node is."""
        *qualifier, name = map(folded_name, node.get("column_names", [""]))
        if qualifier != [self._alias] and (qualifier or self._natural or name in self._merged):
            return None
        return next((found.name for found in self.table.visible_columns if folded_name(found.name) == name), None)


_KEPT_SIDES = {("INNER", "left"), ("INNER", "right"), ("LEFT", "left"), ("SEMI", "left"), ("ANTI", "left")}
_FILTERED_SIDES = {("INNER", "left"), ("INNER", "right"), ("LEFT", "right"), ("RIGHT", "left")}


def _joins_above(relation: Node, target: Node) -> list[tuple[Node, str]] | None:
    """The joins between FROM and the table, with the side that it is on. None if one depends on its other rows."""
    if relation is target:
        return []
    if relation["type"] != "JOIN" or relation["ref_type"] not in ("REGULAR", "CROSS", "NATURAL"):
        return None
    if {"sample", "alias"} & relation.keys():
        return None
    for side in (
        ("left", "right") if relation["join_type"] in ("INNER", "LEFT", "RIGHT", "FULL", "OUTER") else ("left",)
    ):
        if (joins := _joins_above(relation[side], target)) is not None:
            return [(relation, side), *joins]
    return None


def compared(node: Node) -> list[tuple[Node, list[Node]]]:
    """The readings of ``a = b`` or ``a IN (b, c)`` as a subject and the values that it may have."""
    if node.get("type") == "COMPARE_EQUAL" and node["class"] == "COMPARISON":
        return [(node["left"], [node["right"]]), (node["right"], [node["left"]])]
    if node.get("type") == "COMPARE_IN" and node["class"] == "OPERATOR":
        return [(node["children"][0], node["children"][1:])]
    return []
