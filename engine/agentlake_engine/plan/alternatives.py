"""Makes a hash join of ``ON b.x = a.id OR b.y = a.id``, which DuckDB would try on every pair of rows.

A relation's rows are repeated once for each branch of the OR, and each copy is joined by its own branch's column. A
pair is kept only for the first branch that it meets, so none comes twice.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from agentlake_engine.plan.compilation import Compilation
from agentlake_engine.plan.levels import Level, alias_of
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.text import folded_name, identifier
from agentlake_engine.sql.tree import Node

_MOST_BRANCHES = 8
_BY_VALUES = ("REGULAR", "CROSS", "NATURAL")


class _Column(NamedTuple):
    sql: str
    #: The ``id`` of its relation, or 0 for that of an outer query.
    owner: int
    #: Empty unless it is a stored table's.
    type: str


class _Place(NamedTuple):
    """Where a relation stands in the tree."""

    parent: Node
    key: str


def join_by_alternatives(statement: Compilation) -> None:
    if not any(node.get("type") in ("CONJUNCTION_OR", "COMPARE_IN") for node in statement.nodes):
        return
    serials = count()
    for level in statement.levels:
        by_position = any(node.get("class") == "POSITIONAL_REFERENCE" for node in level.nodes)
        if by_position or "sample" in level.select or any("expr" in star for star in level.stars()):
            continue
        for holder, key in list(_clauses(level.select)):
            _Clause(statement, level, holder, key, serials).rewrite()


def _clauses(select: Node) -> Iterator[tuple[Node, str]]:
    if "where_clause" in select:
        yield select, "where_clause"
    joins = [select["from_table"]]
    for join in joins:
        if join["type"] == "JOIN":
            joins += [join["left"], join["right"]]
            if "condition" in join and join["join_type"] in ("INNER", "LEFT") and join["ref_type"] == "REGULAR":
                yield join, "condition"


def _repeatable(parent: Node, key: str) -> dict[int, _Place]:
    """The relations of which each row gives its own rows of the join, and which no outer join fills with NULLs."""
    node = parent[key]
    if node["type"] != "JOIN":
        return {id(node): _Place(parent, key)} if node["type"] in ("BASE_TABLE", "SUBQUERY") else {}
    sides = {"INNER": ("left", "right"), "LEFT": ("left",)}.get(node["join_type"], ())
    found = (_repeatable(node, side) for side in sides if node["ref_type"] in _BY_VALUES)
    return {relation: place for each in found for relation, place in each.items()}


def _branches(node: Node) -> list[Node]:
    if node.get("type") == "CONJUNCTION_OR":
        return [branch for child in node["children"] for branch in _branches(child)]
    if node.get("type") == "COMPARE_IN" and all("column_names" in child for child in node["children"]):
        first, *rest = node["children"]
        return [{"class": "COMPARISON", "type": "COMPARE_EQUAL", "left": first, "right": each} for each in rest]
    return [node]


class _Clause:
    """A WHERE or an ON."""

    def __init__(self, statement: Compilation, level: Level, holder: Node, key: str, serials: Iterator[int]) -> None:
        self._statement, self._level, self._holder, self._key, self._serials = statement, level, holder, key, serials

    def rewrite(self) -> None:
        conditions = tree.conjuncts(self._holder[self._key])
        joined = [{one.owner, other.owner} for each in conditions for one, other in self._equalities(each)]
        for condition in conditions:
            branches = _branches(condition)
            if not 1 < len(branches) <= _MOST_BRANCHES or not all(map(_is_plain, tree.walk(condition))):
                continue
            equalities = [self._equalities(branch) for branch in branches]
            for one, other in equalities[0]:
                owners = one.owner, other.owner
                pairs = [next((p for p in each if (p[0].owner, p[1].owner) == owners), None) for each in equalities]
                if all(pairs) and set(owners) not in joined and (tests := self._keys([*filter(None, pairs)])):
                    tree.overwrite(condition, self._condition(branches, *tests))
                    joined.append(set(owners))

    def _equalities(self, node: Node) -> list[tuple[_Column, _Column]]:
        """Between the columns of two relations, each both ways round."""
        tests = (test for test in tree.conjuncts(node) if test.get("type") == "COMPARE_EQUAL")
        pairs = [(self._column(test["left"]), self._column(test["right"])) for test in tests]
        return [pair for a, b in pairs if a and b and a.owner != b.owner for pair in ((a, b), (b, a))]

    def _column(self, node: Node) -> _Column | None:
        names, level = node.get("column_names", ()), self._level
        if not 0 < len(names) <= 2:
            return None
        *qualifier, name = map(folded_name, names)
        found = [each for each in level.relations if qualifier in ([], [alias_of(each)]) if name in level.offered(each)]
        sql = ".".join(map(identifier, names))
        if len(found) != 1:
            return _Column(sql, 0, "") if not found and level.outer and name not in level.aliases else None
        scan = None if "column_name_alias" in found[0] else level.scans.get(id(found[0]))
        kinds = [column.type for column in scan.table.columns if folded_name(column.name) == name] if scan else []
        return _Column(sql, id(found[0]), "".join(kinds))

    def _keys(self, pairs: Sequence[tuple[_Column, _Column]]) -> tuple[str, list[str]] | None:
        """Repeats the first columns' relation, or both. Gives the first's branch number, and the tests to join by."""
        (one, other), places = pairs[0], self._places()
        ones, others = zip(*pairs, strict=True)
        if one.owner in places and one.type and all((a.type, b) == (one.type, other) for a, b in pairs):
            number = self._repeat(places[one.owner], len(pairs))
            return number, [f"{_by_branch(number, [each.sql for each in ones])} = {other.sql}"]
        if one.owner not in places or other.owner not in places or (len(set(ones)) == 1 and other.type):
            return None
        first, second = (self._repeat(places[each.owner], len(pairs)) for each in (one, other))
        return first, [
            _by_branch(first, [f"{each.sql} IS NOT NULL" for each in ones]),
            _by_branch(second, [f"{each.sql} IS NOT NULL" for each in others]),
            *(
                f"(CASE {first} WHEN {n} THEN {a.sql} END IS NOT DISTINCT FROM CASE {second} WHEN {n} THEN {b.sql} END)"
                for n, (a, b) in enumerate(pairs)
            ),
        ]

    def _places(self) -> dict[int, _Place]:
        holder = self._holder
        if holder is self._level.select:
            return _repeatable(holder, "from_table")
        return _repeatable(holder, "right") | (_repeatable(holder, "left") if holder["join_type"] == "INNER" else {})

    def _repeat(self, place: _Place, times: int) -> str:
        name = f"#branch{next(self._serials)}"
        numbers = f"(SELECT unnest({[*range(times)]}) AS {identifier(name)}) AS {identifier(name)}"
        join = self._parsed(f"1 FROM rows CROSS JOIN {numbers}")["from_table"]
        place.parent[place.key] = join | {"left": place.parent[place.key]}
        self._level.hide(join["right"], [name], {})
        return identifier(name)

    def _condition(self, branches: Sequence[Node], number: str, tests: list[str]) -> Node:
        arms = " ".join(f"WHEN true THEN {number} = {n}" for n in range(len(branches)))
        first, *others = self._parsed(", ".join([f"CASE {arms} END", *tests]))["select_list"]
        for check, branch in zip(first["case_checks"], branches, strict=True):
            check["when_expr"] = tree.copy(branch)
        return tree.conjunction([*others, first])

    def _parsed(self, rest: str) -> Node:
        return parser.parse(self._statement.setting.cursor, f"SELECT {rest}")


def _is_plain(node: Node) -> bool:
    """A copy of a row must not get a second throw of the dice, and a subquery's tables must stay where they are."""
    name = tree.call(node)[0]
    return node.get("class") not in ("SUBQUERY", "STAR") and "random" not in name and "uuid" not in name


def _by_branch(number: str, choices: Sequence[str]) -> str:
    return f"CASE {number} {' '.join(f'WHEN {n} THEN {choice}' for n, choice in enumerate(choices))} END"
