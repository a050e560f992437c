"""Gives a scan the columns that are there only when a statement names them.

Such a column yields to another of its FROM clause. It also yields to an alias and to an outer query's column, so that
a statement which is valid without it keeps its meaning. That reason is gone once the name is known to be new to the
statement, and SQL's usual order holds from there on.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import duckdb

from agentlake_engine.plan.compilation import Compilation
from agentlake_engine.plan.levels import Level, alias_of, cannot_hide, relations_of
from agentlake_engine.schema.catalog import is_new, new_names
from agentlake_engine.sql import tree
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import Column


@dataclass
class Mention:
    """A column that a statement names, of one relation."""

    level: Level
    relation: Node
    column: Column
    #: It is named without its table somewhere, so no other relation offers that name.
    bare: bool = False
    qualified: list[Node] = field(default_factory=list)


def add_named_columns(statement: Compilation) -> None:
    if not any(column.by_name for scan in statement.scans.values() for column in scan.table.columns):
        return
    if statement.dialect.sees_hidden:
        named = {tuple(node["column_names"]) for node in statement.nodes if "column_names" in node}
        for reference, scan in statement.reads():
            columns = (column for column in scan.table.columns if column.by_name)
            scan.added = {
                column.name: column
                for column in columns
                if (reference.alias, column.name) in named or column.name in statement.defined_names
            }
        return
    added = {folded_name(name) for names in statement.added.values() for name in names}
    finder = _Finder(statement.levels, statement.defined_names | added)
    for level in statement.levels:
        finder.read(level)
    if finder.found and not _binds_without(statement):
        _expose(statement, list(finder.found.values()))


def _binds_without(statement: Compilation) -> bool:
    """Whether it is a statement for the first release after all, by names that only binding can tell."""
    if statement.defined_names or statement.added or any(is_new(scan.table) for scan in statement.scans.values()):
        return False
    searches = {id(node) for r in statement.references if r.is_search for node in tree.walk(r.node)}
    try:
        statement.describe(statement.text(), [node for node in statement.nodes if id(node) not in searches])
    except duckdb.BinderException:
        return False
    return True


def _expose(statement: Compilation, found: Sequence[Mention]) -> None:
    """A column that is only named with its table gets a private name, since a bare one may mean something else."""
    statement.keep_names(node for mention in found if not mention.bare for node in mention.qualified)
    for mention in found:
        level, alias = mention.level, alias_of(mention.relation)
        name = mention.column.name if mention.bare else f"#{alias}.{mention.column.name}"
        level.scans[id(mention.relation)].added[name] = mention.column
        for node in () if mention.bare else mention.qualified:
            node["column_names"][1] = name
        level.hide(mention.relation, [name], statement.params)
    _hide_merged(found)
    statement.rewrite(list(_whole_rows(statement.levels, {id(mention.relation) for mention in found})))


class _Finder:
    def __init__(self, levels: Sequence[Level], defined_names: set[str]) -> None:
        tables = [scan.table for scan in levels[0].scans.values()]
        self.names = {column.name for table in tables for column in table.columns if column.by_name}
        self.found: dict[tuple[int, str], Mention] = {}
        self._new = new_names(tables) | defined_names

    def read(self, level: Level) -> None:
        for join in reversed([node for node in level.nodes if "using_columns" in node]):
            for name in self.names.intersection(map(folded_name, join["using_columns"])):
                for side in map(relations_of, (join["left"], join["right"])):
                    if not any(name in level.offered(relation) for relation in side):
                        self._note(level, side, name, None)
        # An item sees only the aliases before it, so the list is read first, in its order.
        aliases: set[str] = set()
        unread = {id(node): node for node in level.nodes if "column_names" in node}
        for item in level.select["select_list"] if self._is_named(unread) else ():
            for node in tree.walk(item):
                if unread.pop(id(node), None):
                    self._resolve(level, node, aliases)
            aliases.add(folded_name(item.get("alias", "")))
        orders = [order for modifier in level.select.get("modifiers", ()) for order in modifier.get("orders", ())]
        for key in (order["expression"] for order in orders):
            if len(names := key.get("column_names", ())) == 1 and folded_name(names[0]) in level.aliases:
                del unread[id(key)]
        for node in unread.values():
            self._resolve(level, node, level.aliases)
        for node in level.nodes:
            if path := _receiver(node):
                self._resolve(level, {"column_names": path}, level.aliases, bare=True)

    def _is_named(self, nodes: Mapping[int, Node]) -> bool:
        return any(folded_name(name) in self.names for node in nodes.values() for name in node["column_names"])

    def _resolve(self, start: Level, node: Node, aliases: set[str], *, bare: bool = False) -> None:
        path = [*map(folded_name, node["column_names"])]
        table, name = (path[0], path[1]) if len(path) > 1 else (None, path[0])
        if name not in self.names:
            return
        reach = [(level, [r for r in seen if table in (None, alias_of(r))]) for level, seen in start.reach()]
        offering = [any(name in level.offered(relation) for relation in seen) for level, seen in reach]
        yields = name not in self._new and ((table is None and name in aliases) or any(offering))
        for (level, seen), offers in zip(reach, offering, strict=True):
            if offers or yields or self._note(level, seen, name, node if table and not bare else None):
                return

    def _note(self, level: Level, relations: Sequence[Node], name: str, qualified: Node | None) -> bool:
        """Whether any of the relations has the column. Where several have, DuckDB reports the ambiguity."""
        having = [
            (relation, column)
            for relation in relations
            if (scan := level.scans.get(id(relation)))
            for column in scan.table.columns
            if column.by_name and column.name == name
        ]
        for relation, column in having:
            self._new.add(name)
            mention = self.found.setdefault((id(relation), name), Mention(level, relation, column))
            mention.bare |= qualified is None
            mention.qualified += [qualified] if qualified else []
        return bool(having)


def _receiver(node: Node) -> list[str]:
    """The column in ``column.function()``."""
    return node.get("qualified_name", {}).get("path", [])[:-1] if "function_name" in node else []


def _hide_merged(found: Sequence[Mention]) -> None:
    """The column that USING makes of two is in ``*`` only if one of them is."""
    for level, name in {(mention.level, mention.column.name) for mention in found if mention.bare}:
        merged = any(name in map(folded_name, node.get("using_columns", ())) for node in level.nodes)
        if merged and not any(name in level.offered(relation) for relation in level.relations):
            for star in level.stars():
                if not {"expr", "relation_name"} & star.keys():
                    star["exclude_list"] = [*star.get("exclude_list", ()), name]


def _whole_rows(levels: Sequence[Level], widened: set[int]) -> Iterator[tuple[Node, Node]]:
    """The names that stand for a whole row of a widened relation, each with a struct of its visible columns."""
    aliases = {alias_of(relation) for level in levels for relation in level.relations if id(relation) in widened}
    for start in levels:
        listed = {id(inner) for item in start.select["select_list"] for inner in tree.walk(item)}
        for node in start.nodes:
            path = node.get("column_names") or _receiver(node)
            if len(path) != 1 or (name := folded_name(path[0])) not in aliases:
                continue
            if name in start.aliases and id(node) not in listed:
                continue
            for level, seen in start.reach():
                if any(name in level.offered(relation) for relation in seen):
                    break
                if named := [relation for relation in seen if alias_of(relation) == name]:
                    if id(named[0]) in widened:
                        yield node, _row(level, named[0], node)
                    break


def _row(level: Level, relation: Node, node: Node) -> Node:
    if "function_name" in node:
        raise cannot_hide(f"{alias_of(relation)}.{node['function_name']}()")
    scan = level.scans[id(relation)]
    names = [column.name for column in scan.table.visible_columns] + ["_score"] * (scan.scores is not None)
    given = relation.get("column_name_alias", [])
    return tree.function("struct_pack", *(tree.column(alias_of(relation), n) for n in [*given, *names[len(given) :]]))
