"""Warns where an answer depends on a column of which some values are withheld, since those read as NULL.

Only showing such a column says nothing false about other rows. So it is followed through the select lists that pass it
on, to wherever it is filtered, joined, grouped, sorted or computed with.
"""

from collections.abc import Iterable, Iterator

from agentlake_engine.plan.compilation import Compilation
from agentlake_engine.plan.levels import Level, alias_of
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node

#: A column's folded name, and the warnings for using it.
_Column = tuple[str, frozenset[str]]


def warn_of_withheld_values(statement: Compilation) -> None:
    manifest = statement.setting.catalog.manifest
    stored: dict[int, dict[str, str]] = {}
    for relation, scan in statement.scans.items():
        source = manifest.source(scan.table.schema)
        for entry in source.withheld if source else ():
            if entry.partly and entry.column and entry.table == scan.table.name:
                stored.setdefault(relation, {})[folded_name(entry.column)] = (
                    f"some values of {scan.table.qualified_name}.{entry.column} are withheld ({entry.reason}) and"
                    " read as NULL, so this answer may differ from the source's"
                )
    if stored:
        statement.warnings += sorted({warning for _, found in _Flow(statement, stored).used() for warning in found})


class _Flow:
    def __init__(self, statement: Compilation, stored: dict[int, dict[str, str]]) -> None:
        self._statement = statement
        self._stored = stored
        self._levels = {id(level.select): level for level in statement.levels}
        entries = (entry for node in statement.nodes for entry in node.get("cte_map", {}).get("map", ()))
        self._ctes = {folded_name(entry["key"]): entry["value"]["query_node"] for entry in entries}
        self._results: dict[int, list[_Column]] = {}

    def used(self) -> Iterator[_Column]:
        for level in self._statement.levels:
            yield from self._used_in(level)
        for node in self._statement.nodes:
            if node.get("class") == "SUBQUERY" and node.get("subquery_type") != "EXISTS":
                yield from self._result(node["subquery"]["node"])
            elif node.get("type") == "SHOW_REF" and node.get("show_type") == "SUMMARY" and "query" in node:
                yield from self._result(node["query"])
            elif "setop_type" in node and not (node["setop_type"] == "UNION" and node.get("setop_all")):
                yield from self._result(node)

    def _used_in(self, level: Level) -> Iterator[_Column]:
        select, result = level.select, self._result(level.select)
        shown = {id(item) for item in select["select_list"] if "expr" not in item}
        offered = [column for relation in level.relations for column in self._offered(level, relation)]
        if select["aggregate_handling"] != "STANDARD_HANDLING":
            yield from result
        keys = [*select.get("group_expressions", ())]
        for node in level.nodes:
            if "column_names" in node and id(node) not in shown:
                yield from self._meant(level, node) or _named(result, node["column_names"][-1:])
            elif node.get("class") == "STAR" and id(node) not in shown:
                yield from result if node is level.order_by_all else offered
            elif node.get("type") == "DISTINCT_MODIFIER" and "distinct_on_targets" not in node:
                yield from result
            elif node.get("ref_type") == "NATURAL":
                names = [name for name, _ in offered]
                yield from (column for column in offered if names.count(column[0]) > 1)
            yield from _named(offered, node.get("using_columns", ()))
            keys += [order["expression"] for order in node.get("orders", ())]
        positions = {key["literal"].get("text") for key in keys if "literal" in key}
        yield from (column for position, column in enumerate(result, 1) if str(position) in positions)

    def _meant(self, level: Level, node: Node) -> list[_Column]:
        *qualifiers, name = map(folded_name, node["column_names"])
        for each, relations in level.reach():
            chosen = [relation for relation in relations if qualifiers[-1:] in ([], [alias_of(relation)])]
            if found := [column for relation in chosen for column in _named(self._offered(each, relation), [name])]:
                return found
        return []

    def _offered(self, level: Level, relation: Node) -> list[_Column]:
        names = level.offered(relation)
        if scan := level.scans.get(id(relation)):
            warnings = self._stored.get(id(relation), {})
            own = (folded_name(column.name) for column in scan.table.visible_columns)
            columns = [(name, frozenset([warnings[name]] if name in warnings else [])) for name in own]
        elif query := relation.get("subquery", {}).get("node") or self._ctes.get(
            folded_name(relation.get("table_name", ""))
        ):
            columns = self._result(query)
        else:
            columns = []
        return [(name, warnings) for name, (_, warnings) in zip(names, columns, strict=False)]

    def _result(self, query: Node) -> list[_Column]:
        if id(query) not in self._results:
            # A recursive query reads itself.
            self._results[id(query)] = []
            if level := self._levels.get(id(query)):
                columns = [column for item in query["select_list"] for column in self._passed_on(level, item)]
            else:
                arms = [self._result(arm) for arm in query.get("children") or (query["left"], query["right"])]
                across = zip(*arms, strict=False)
                columns = [(each[0][0], frozenset().union(*(warnings for _, warnings in each))) for each in across]
            self._results[id(query)] = columns
        return self._results[id(query)]

    def _passed_on(self, level: Level, item: Node) -> list[_Column]:
        if item["class"] != "STAR":
            meant = self._meant(level, item) if "column_names" in item else []
            name = item.get("alias") or item.get("column_names", [""])[-1]
            return [(folded_name(name), frozenset().union(*(warnings for _, warnings in meant)))]
        wanted, dropped = item.get("relation_name"), {*map(folded_name, item.get("exclude_list", ()))}
        chosen = (each for each in level.relations if not wanted or folded_name(wanted) == alias_of(each))
        return [column for relation in chosen for column in self._offered(level, relation) if column[0] not in dropped]


def _named(columns: Iterable[_Column], names: Iterable[str]) -> list[_Column]:
    wanted = {*map(folded_name, names)}
    return [column for column in columns if column[0] in wanted]
