"""Takes time buckets off DuckDB's time-zone library, which is ten times slower and, in UTC, gives the same."""

import re
from collections.abc import Mapping
from typing import Any

from agentlake_engine.plan.compilation import Compilation
from agentlake_engine.plan.levels import alias_of
from agentlake_engine.schema.declaring import TIME
from agentlake_engine.sql import tree
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node

_UNITS = frozenset({"year", "quarter", "month", "week", "day", "hour", "minute"})
_FIELDS = _UNITS | {"dayofweek", "isodow", "dayofyear"}
#: A name inside one of these may mean something else.
_OPAQUE = ("SUBQUERY", "LAMBDA", "STAR")
_CLAUSES = ("select_list", "group_expressions", "having", "qualify", "modifiers")


def speed_up_calendar_calls(statement: Compilation) -> None:
    if not any(column.type == TIME for scan in statement.scans.values() for column in scan.table.columns):
        return
    for level in statement.levels:
        tables = {
            alias_of(relation): level.scans[id(relation)].table
            for relation in level.relations
            if id(relation) in level.scans and "column_name_alias" not in relation
        }
        nodes = tree.walk([level.select[clause] for clause in _CLAUSES if clause in level.select])
        if len(tables) < len(level.relations) or any(node.get("class") in _OPAQUE for node in nodes):
            continue
        columns = [column for table in tables.values() for column in table.visible_columns]
        others = {folded_name(column.name) for column in columns if column.type != TIME} | level.aliases
        times = {folded_name(column.name) for column in columns} - others
        rewriter = _Rewriter(times, set(tables), statement.params)
        # Outer calls come first, and take those inside them along.
        statement.rewrite([(node, new) for node in nodes if "class" in node and (new := rewriter.replacement(node))])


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
