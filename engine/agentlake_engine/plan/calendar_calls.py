"""Takes time buckets off DuckDB's time-zone library, which is ten times slower and, in UTC, gives the same."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.schema.core import CORE_TABLES
from agentlake_engine.sql import tree
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import CORE

#: Wherever a core table has a column of such a name, it is a TIMESTAMPTZ.
_TIME_COLUMNS = frozenset({"timestamp", "created_at"})
_UNITS = frozenset({"year", "quarter", "month", "week", "day", "hour", "minute"})
_FIELDS = _UNITS | {"dayofweek", "isodow", "dayofyear"}
_CLAUSES = ("select_list", "group_expressions", "having", "qualify", "modifiers")


def calendar_rewrites(
    found: Sequence[Reference], catalog: Catalog, params: Mapping[str, Any]
) -> Iterator[tuple[Node, Node]]:
    """Nodes and their replacements, outer ones first, in the queries that read core tables and nothing else."""
    named = {id(r.node): r for r in found if r.node["type"] == "BASE_TABLE" and _is_core_name(r)}
    for select in {id(reference.select): reference.select for reference in named.values()}.values():
        relations = list(_relations(select["from_table"]))
        if not all(id(relation) in named and "column_name_alias" not in relation for relation in relations):
            continue
        tables = {folded_name(named[id(r)].alias): catalog.resolve_path(named[id(r)].path) for r in relations}
        nodes = tree.walk([select[clause] for clause in _CLAUSES if clause in select])
        if all(table.schema == CORE for table in tables.values()) and not any(map(_may_redefine_times, nodes)):
            columns = {column.name for table in tables.values() for column in table.columns}
            rewriter = _Rewriter(columns & _TIME_COLUMNS, set(tables), params)
            yield from ((node, new) for node in nodes if "class" in node and (new := rewriter.replacement(node)))


def _is_core_name(reference: Reference) -> bool:
    return any(folded_name(reference.node.get("table_name", "")) == table.name for table in CORE_TABLES)


def _relations(relation: Node) -> Iterator[Node]:
    if relation["type"] == "JOIN":
        yield from _relations(relation["left"])
        yield from _relations(relation["right"])
    else:
        yield relation


def _may_redefine_times(node: Node) -> bool:
    return node.get("class") in ("SUBQUERY", "LAMBDA", "STAR") or folded_name(node.get("alias", "")) in _TIME_COLUMNS


class _Rewriter:
    def __init__(self, columns: set[str], aliases: set[str], params: Mapping[str, Any]) -> None:
        self._columns = columns
        self._aliases = aliases
        self._params = params

    def replacement(self, node: Node) -> Node | None:
        if node.get("class") == "CAST" and node.get("type_expr", {}).get("type_name", "").upper() == "DATE":
            return (clock := self._wall_clock(node["child"])) and {**node, "child": clock}
        match tree.call(node):
            case "date_trunc", _ if clock := self._wall_clock(node):
                return tree.function("make_timestamptz", tree.function("epoch_us", clock))
            case "date_part", [field, time] if self._text(field) in _FIELDS and (clock := self._wall_clock(time)):
                return tree.function("date_part", field, clock)
            case name, [time] if name in _FIELDS and (clock := self._wall_clock(time)):
                return tree.function(name, clock)
            case "strftime", [time, form] if re.fullmatch(r"(%[ymdhs]|[^%])+", self._text(form)):
                return (clock := self._wall_clock(time)) and tree.function("strftime", clock, form)
        return None

    def _wall_clock(self, node: Node) -> Node | None:
        """A time column, or its start of a day or the like, as a TIMESTAMP."""
        match tree.call(node):
            case "date_trunc", [unit, time] if self._text(unit) in _UNITS:
                return (clock := self._wall_clock(time)) and tree.function("date_trunc", unit, clock)
        *qualifier, name = map(folded_name, node.get("column_names", [""]))
        if name in self._columns and len(qualifier) <= 1 and self._aliases.issuperset(qualifier):
            return tree.function("make_timestamp", tree.function("epoch_us", node))
        return None

    def _text(self, node: Node) -> str:
        return (tree.constant_text(node, self._params) or "").lower()
