"""The SELECTs of a statement, each with its relations and the names that they offer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from agentlake_engine.errors import UnsupportedError
from agentlake_engine.plan.scans import Scan
from agentlake_engine.sql import tree
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node

_FUNCTION_COLUMNS = {"json_each": ("key", "value", "type", "atom", "id", "parent", "fullkey", "path")}
_FUNCTION_COLUMNS["json_tree"] = _FUNCTION_COLUMNS["json_each"]
_STAR_CHANGES = frozenset({"expr", "exclude_list", "qualified_exclude_list", "replace_list"})


@dataclass(eq=False)
class Level:
    """One SELECT. Names are folded. Those that only binding can tell, as of a PIVOT's columns, are not known."""

    select: Node
    outer: "Level | None"
    #: The relations of ``outer`` that can be named here: all, or in FROM those to the left.
    seen: Sequence[Node]
    #: The names of each CTE's columns.
    ctes: Mapping[str, list[str]]
    #: By the ``id`` of their relation.
    scans: Mapping[int, Scan]
    #: The nodes of its own clauses, without those of the queries inside.
    nodes: list[Node] = field(default_factory=list)

    @cached_property
    def relations(self) -> list[Node]:
        return relations_of(self.select["from_table"])

    @cached_property
    def aliases(self) -> set[str]:
        return {folded_name(item["alias"]) for item in self.select["select_list"] if "alias" in item}

    @cached_property
    def order_by_all(self) -> Node | None:
        """A lone, plain star in ORDER BY means the select list. With an exclusion it would mean the FROM clause."""
        orders = [order for each in self.select.get("modifiers", ()) for order in each.get("orders", ())]
        key: Node = orders[0]["expression"] if len(orders) == 1 else {}
        return key if key.get("class") == "STAR" and _STAR_CHANGES.isdisjoint(key) else None

    def stars(self) -> list[Node]:
        """Those that stand for columns of the FROM clause."""
        return [node for node in self.nodes if node.get("class") == "STAR" and node is not self.order_by_all]

    def reach(self) -> Iterator[tuple["Level", Sequence[Node]]]:
        """The relations that a name may mean, nearest first."""
        level, seen = self, self.relations
        yield level, seen
        while level.outer:
            level, seen = level.outer, list(level.seen)
            yield level, seen

    def offered(self, relation: Node) -> list[str]:
        """The names of the columns that ``*`` gives of a relation."""
        if scan := self.scans.get(id(relation)):
            names = [column.name for column in scan.table.visible_columns]
        elif relation["type"] == "SUBQUERY":
            names = _results(relation["subquery"]["node"], self.ctes, self.scans)
        elif relation["type"] == "BASE_TABLE":
            names = self.ctes.get(folded_name(relation["table_name"]), [])
        else:
            names = list(_FUNCTION_COLUMNS.get(tree.call(relation.get("function", {}))[0], ()))
        return _renamed(names, relation.get("column_name_alias", ()))

    def hide(self, relation: Node, names: Sequence[str], params: Mapping[str, Any]) -> None:
        """Keeps columns that were added to a relation's scan out of ``*`` and its kin."""
        alias = alias_of(relation)
        merged = {name for node in self.nodes for name in map(folded_name, node.get("using_columns", ()))}
        for star in self.stars():
            if pattern := tree.constant_text(star.get("expr", {}), params):
                star = self._filter_by(star, pattern)
            if "expr" in star or folded_name(star.get("relation_name", alias)) != alias:
                continue
            shown = () if "relation_name" in star else merged
            excluded = [{"table": alias, "column": name} for name in names if name not in shown]
            star["qualified_exclude_list"] = [*star.get("qualified_exclude_list", ()), *excluded]
        if (
            any(node.get("class") == "POSITIONAL_REFERENCE" for node in self.nodes)
            and relation is not self.relations[-1]
        ):
            raise cannot_hide("a column's position in a join")

    def _filter_by(self, star: Node, pattern: str) -> Node:
        """``COLUMNS('pattern')`` takes no exclusions, but a filter of ``*`` does. Returns that star."""
        if any("\\" in item.get("alias", "") for item in self.select["select_list"]):
            raise cannot_hide("naming the result of COLUMNS() by a part of its pattern")
        every, name = {"class": "STAR", "type": "STAR"}, tree.column("#name")
        test = tree.function("regexp_matches", name, tree.constant(pattern))
        matches = {"class": "LAMBDA", "type": "LAMBDA", "lhs": name, "expr": test, "syntax_type": "LAMBDA_KEYWORD"}
        star["expr"] = tree.function("list_filter", every, matches)
        self.nodes.append(every)
        return every


def levels(root: Node, scans: Mapping[int, Scan], added: Mapping[str, list[str]]) -> list[Level]:
    """A SELECT comes after its CTEs and the queries in its FROM, and before those in its expressions."""
    found: list[Level] = []
    pending: list[Level | tuple[Node, Level | None, Sequence[Node], Mapping[str, list[str]]]] = [
        (root, None, (), added)
    ]
    while pending:
        task = pending.pop()
        if isinstance(task, Level):
            found.append(task)
            continue
        query, outer, seen, ctes = task
        steps: list[Any] = []
        for entry in query.get("cte_map", {}).get("map", ()):
            steps.append((entry["value"]["query_node"], outer, seen, ctes))
            ctes = _with_cte(ctes, entry, scans)
        if "cte_name" in query:
            names = _renamed(_results(query, ctes, scans), query.get("aliases", ()))
            ctes = {**ctes, folded_name(query["cte_name"]): names}
        nodes, inner = _split(query)
        if query["type"] != "SELECT_NODE":
            steps += [(each, outer, seen, ctes) for each in inner]
        else:
            level = Level(query, outer, seen, ctes, scans, nodes)
            places = {id(each.get("subquery", {}).get("node")): n for n, each in enumerate(level.relations)}
            steps += [(each, level, level.relations[: places[id(each)]], ctes) for each in inner if id(each) in places]
            steps += [level, *((each, level, level.relations, ctes) for each in inner if id(each) not in places)]
        pending += reversed(steps)
    return found


def relations_of(relation: Node) -> list[Node]:
    """The members of a FROM clause or a join, from left to right."""
    found, pending = [], [relation]
    while pending:
        member = pending.pop()
        if member["type"] == "JOIN":
            pending += member["right"], member["left"]
        else:
            found.append(member)
    return found


def alias_of(relation: Node) -> str:
    return folded_name(Reference(relation, {}).alias)


def _split(query: Node) -> tuple[list[Node], list[Node]]:
    """A query's own nodes, and the queries directly inside it."""
    nodes: list[Node] = []
    inner: list[Node] = []
    pending = [value for key, value in query.items() if key != "cte_map"]
    for item in pending:
        if type(item) is list:
            pending += item
        elif type(item) is dict and "cte_map" in item:
            inner.append(item)
        elif type(item) is dict:
            nodes.append(item)
            pending += item.values()
    return nodes, inner


def _results(query: Node, ctes: Mapping[str, list[str]], scans: Mapping[int, Scan]) -> list[str]:
    while True:
        for entry in query.get("cte_map", {}).get("map", ()):
            ctes = _with_cte(ctes, entry, scans)
        if query["type"] == "SELECT_NODE":
            break
        if query.get("setop_type") == "UNION_BY_NAME":
            return list(dict.fromkeys(name for arm in query["children"] for name in _results(arm, ctes, scans)))
        query = query.get("left") or query["children"][0]
    level = Level(query, None, (), ctes, scans)
    names = []
    for item in query["select_list"]:
        if item["class"] != "STAR":
            names.append(item.get("alias") or item.get("column_names", [""])[-1])
        elif "expr" not in item:
            chosen = [r for r in level.relations if folded_name(item.get("relation_name", alias_of(r))) == alias_of(r)]
            dropped = [*item.get("exclude_list", ()), *(e["column"] for e in item.get("qualified_exclude_list", ()))]
            renamed = {folded_name(each["key"]["column"]): each["value"] for each in item.get("rename_list", ())}
            offered = (name for relation in chosen for name in level.offered(relation))
            names += [renamed.get(name, name) for name in offered if name not in map(folded_name, dropped)]
    return [*map(folded_name, names)]


def _with_cte(ctes: Mapping[str, list[str]], entry: Node, scans: Mapping[int, Scan]) -> Mapping[str, list[str]]:
    names = _results(entry["value"]["query_node"], ctes, scans)
    return {**ctes, folded_name(entry["key"]): _renamed(names, entry["value"].get("aliases", ()))}


def _renamed(names: Sequence[str], given: Sequence[str]) -> list[str]:
    return [*map(folded_name, [*given, *names[len(given) :]])]


def cannot_hide(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} cannot be combined with a column that is there only by name",
        hint="Select that column in a subquery first.",
    )
