"""Takes time buckets off DuckDB's time-zone library, which is ten times slower and, in UTC, gives the same."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from agentlake_engine.plan.compilation import Compilation
from agentlake_engine.plan.levels import alias_of, relations_of
from agentlake_engine.schema.declaring import TIME
from agentlake_engine.sql import tree
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node

_UNITS = frozenset({"year", "quarter", "month", "week", "day", "hour", "minute"})
_FIELDS = _UNITS | {"dayofweek", "isodow", "dayofyear"}
#: A name inside one of these may mean something else.
_OPAQUE = ("SUBQUERY", "LAMBDA", "STAR")
_CLAUSES = ("select_list", "group_expressions", "having", "qualify", "modifiers")
_STAR, _BARE_STAR = "STAR", {"class", "type", "query_location", "query_location_length"}
_MOST_QUERIES = 50

#: Folded names, each with whether it is a stored time.
_Listed = list[tuple[str, bool]]


def speed_up_calendar_calls(statement: Compilation) -> None:
    if not any(column.type == TIME for scan in statement.scans.values() for column in scan.table.columns):
        return
    known, changes = _Columns(statement), []
    for level in statement.levels:
        nodes = tree.walk([level.select[clause] for clause in _CLAUSES if clause in level.select])
        if any(node.get("class") in _OPAQUE for node in nodes) or (columns := known.read_by(level.select)) is None:
            continue
        rewriter = _Rewriter(_times(columns) - level.aliases, set(map(alias_of, level.relations)), statement.params)
        # Outer calls come first, and take those inside them along.
        changes += [(node, new) for node in nodes if "class" in node and (new := rewriter.replacement(node))]
    statement.rewrite(changes)


def _times(columns: _Listed) -> set[str]:
    return {name for name, _ in columns} - {name for name, is_time in columns if not is_time}


class _Columns:
    """Follows stored times through subqueries, CTEs and unions. None stands for columns that only binding can tell."""

    def __init__(self, statement: Compilation) -> None:
        self._scans = statement.scans
        entries = [entry for node in statement.nodes for entry in node.get("cte_map", {}).get("map", ())]
        names = Counter([*statement.added, *(folded_name(entry["key"]) for entry in entries)])
        plain = (
            entry for entry in entries if names[folded_name(entry["key"])] == 1 and "aliases" not in entry["value"]
        )
        self._ctes = {folded_name(entry["key"]): entry["value"]["query_node"] for entry in plain}
        self._results: dict[int, _Listed | None] = {}

    def read_by(self, select: Node) -> _Listed | None:
        found = [*map(self._of_relation, relations_of(select["from_table"]))]
        return None if None in found else [column for each in found for column in each or ()]

    def _of_relation(self, relation: Node) -> _Listed | None:
        if "column_name_alias" in relation:
            return None
        if scan := self._scans.get(id(relation)):
            return [(folded_name(column.name), column.type == TIME) for column in scan.table.visible_columns]
        if relation["type"] == "SUBQUERY":
            return self._of_query(relation["subquery"]["node"])
        query = self._ctes.get(folded_name(".".join(relation.get("qualified_name", {}).get("path", ()))))
        return self._of_query(query) if query else None

    def _of_query(self, query: Node) -> _Listed | None:
        if id(query) not in self._results and len(self._results) < _MOST_QUERIES:
            self._results[id(query)] = None
            if query["type"] == "SELECT_NODE":
                self._results[id(query)] = self._of_select(query)
            elif query.get("setop_type") == "UNION":
                # Only the place of a column that is listed by itself is certain.
                sides = query.get("children") or [query["left"], query["right"]]
                found = [
                    None if _STAR in _classes(side.get("select_list", [])) else self._of_query(side) for side in sides
                ]
                places = [] if None in found else zip(*filter(None, found), strict=False)
                self._results[id(query)] = [(each[0][0], all(time for _, time in each)) for each in places] or None
        return self._results.get(id(query))

    def _of_select(self, select: Node) -> _Listed | None:
        if (columns := self.read_by(select)) is None:
            return None
        listed, aliases = _Listed(), {*map(alias_of, relations_of(select["from_table"]))}
        for item in select["select_list"]:
            *qualifier, name = map(folded_name, item.get("column_names", [""]))
            if item["class"] == _STAR and item.keys() <= _BARE_STAR:
                listed += columns
            elif _STAR in _classes(item) or not tree.functions(tree.walk(item)).isdisjoint(("unnest", "unlist")):
                return None
            else:
                is_time = name in _times(columns) and len(qualifier) <= 1 and aliases.issuperset(qualifier)
                listed.append((folded_name(item.get("alias", name)), is_time))
        return listed


def _classes(root: Any) -> set[str | None]:
    return {node.get("class") for node in tree.walk(root)}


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
