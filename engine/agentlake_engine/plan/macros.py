"""Replaces each call of a user's macro by its body. The guard and the other passes then see an ordinary statement."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

import duckdb

from agentlake_engine.errors import Error, LimitError, QueryError, UnsupportedError
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.schema.definitions import Definition
from agentlake_engine.search.tokens import words_of
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.guard import guard
from agentlake_engine.sql.references import references
from agentlake_engine.sql.text import folded_name, identifier
from agentlake_engine.sql.tree import Node

#: Macros that each call the one before twice would double a statement each time.
_MOST_NODES = 50_000
_OF_THE_CALLER = ("COLUMN_REF", "STAR", "POSITIONAL_REFERENCE")
_KEPT_OF_A_RELATION = ("alias", "column_name_alias", "sample")


@cache
def own_functions() -> Mapping[str, bool]:
    """DuckDB's functions, and whether each is an aggregate."""
    with duckdb.connect() as database:
        listed = "SELECT lower(function_name), bool_or(function_type = 'aggregate') FROM duckdb_functions() GROUP BY 1"
        return dict(database.execute(listed).fetchall())


def aggregates(expression: Node) -> bool:
    """Whether it takes a group's rows together."""
    return any(own_functions().get(name) for name in tree.functions(_outside_queries(expression)))


def ignore_case_of_tokens(root: Node) -> None:
    """So that a definition means the same for a dialect whose ``contains_tokens`` minds case."""
    in_from = {id(reference.node.get("function")) for reference in references(root)}
    for node in tree.walk(root):
        name, arguments = tree.call(node)
        if name == "contains_tokens" and len(arguments) == 2 and id(node) not in in_from:
            text, words = arguments[0], tree.constant_text(arguments[1], {})
            lowered = (
                tree.function("lower", arguments[1]) if words is None else tree.constant(" ".join(words_of(words)))
            )
            node["arguments"] = [{"expression": tree.function("lower", text)}, {"expression": lowered}]


def keep_names(cursor: duckdb.DuckDBPyConnection, root: Node, functions: Callable[[str], object]) -> None:
    """A column that holds a call of one of the functions is named as it was written."""
    for item in [item for node in tree.walk(root) for item in node.get("select_list", ())]:
        nodes = tree.walk(item)
        is_many = any(node.get("class") == "STAR" for node in _outside_queries(item))
        if "alias" not in item and not is_many and any(map(functions, tree.functions(nodes))):
            item["alias"] = parser.unparse_expression(cursor, item)


@dataclass
class Expansion:
    cursor: duckdb.DuckDBPyConnection
    #: Where a definition's table names are looked up, whatever source or CTEs its caller has.
    catalog: Catalog
    macro: Callable[[str], Definition | None]
    #: Gives the view that a name means, if views are to be replaced as well.
    view: Callable[[list[str]], Definition | None]
    case_sensitive_tokens: bool
    #: The names in the bodies that were put in. None of them may come to mean a column of the caller.
    names: set[str] = field(default_factory=set)
    _bodies: dict[Definition, Node] = field(default_factory=dict)
    _size: int = 0

    def expand(self, root: Node, inside: tuple[Definition, ...] = ()) -> None:
        if root.get("type", "").endswith("_NODE"):
            keep_names(self.cursor, root, self.macro)
        nodes = tree.walk(root)
        self._size += len(nodes) * bool(inside)
        if self._size > _MOST_NODES:
            raise LimitError("the statement is too large once its macros are written out", "Nest fewer of them.")
        relations = {id(node["function"]): node for node in nodes if node.get("type") == "TABLE_FUNCTION"}
        views = [(each.node, view) for each in references(root) if each.names_table and (view := self.view(each.path))]
        keys = [order["expression"] for node in nodes for order in node.get("orders", ())]
        keys += [
            key for node in nodes for key in (*node.get("group_expressions", ()), *node.get("distinct_on_targets", ()))
        ]
        called = [key for key in keys if "function_name" in key]
        for node in reversed(nodes):
            if "function_name" in node and (macro := self.macro(node["function_name"].lower())):
                self._replace(relations.get(id(node), node), macro, node, inside)
        for key in (key for key in called if key["class"] == "CONSTANT"):
            # A bare number there would mean a column's position.
            tree.overwrite(key, {"class": "OPERATOR", "type": "OPERATOR_COALESCE", "children": [{**key}]})
        for node, view in views:
            self._replace(node, view, None, inside)

    def body(self, definition: Definition) -> Node:
        """Parsed and guarded, apart from the macros that it calls."""
        if definition.fault:
            raise definition.fault
        root = (
            self._expression(definition.body)
            if definition.kind == "macro"
            else parser.parse(self.cursor, definition.body)
        )
        if tree.placeholders(tree.walk(root)):
            raise QueryError("a definition cannot hold a placeholder", "Give a macro a parameter instead.")
        if self.case_sensitive_tokens:
            ignore_case_of_tokens(root)
        return root

    def _replace(self, place: Node, definition: Definition, call: Node | None, inside: tuple[Definition, ...]) -> None:
        is_relation = "class" not in place
        if is_relation == (definition.kind == "macro"):
            raise QueryError(
                f"the {definition.kind} {definition.name} {'cannot stand' if is_relation else 'belongs'} in FROM"
            )
        arguments = self._arguments(definition, call) if call else {}
        if place.get("with_ordinality") == "WITH_ORDINALITY":
            raise UnsupportedError(f"WITH ORDINALITY is not supported for the macro {definition.name}")
        try:
            if definition in inside:
                raise QueryError("the definition leads back to itself")
            if is_new := definition not in self._bodies:
                self._bodies[definition] = self._prepared(definition)
            body = tree.copy(self._bodies[definition])
            if is_relation:
                body = _scalar(body)
            self._put_arguments(body, arguments, is_relation=is_relation)
            self.expand(body, (*inside, definition))
            if is_new:
                # The whole statement is guarded again. This is for an error that names the line.
                guard(body)
        except Error as error:
            raise definition.blamed(error) from None
        if not is_relation:
            return tree.overwrite(place, body)
        kept = {"alias": definition.name} | {key: place[key] for key in _KEPT_OF_A_RELATION if key in place}
        place.clear()
        return place.update(kept, type="SUBQUERY", subquery=body["subquery"])

    def _prepared(self, definition: Definition) -> Node:
        body = self.body(definition)
        if definition.kind != "macro":
            keep_names(self.cursor, body, bool)
        for reference in references(body):
            if reference.names_table:
                table = self.catalog.resolve_path(reference.path)
                reference.node["qualified_name"] = {"path": [table.schema, table.name]}
            for argument in tree.call(reference.node["function"])[1][:1] if reference.is_search else ():
                if name := tree.constant_text(argument, {}):
                    table = self.catalog.resolve_text(name)
                    tree.overwrite(argument, tree.constant(f"{table.schema}.{table.name}"))
        nodes = tree.walk(body)
        for function in reversed([node for node in nodes if node.get("syntax_type") == "LAMBDA_KEYWORD"]):
            own = {
                folded_name(node["column_names"][0]) for node in tree.walk(function["lhs"]) if "column_names" in node
            }
            for names in (node["column_names"] for node in tree.walk(function) if "column_names" in node):
                names[0] = f"#{definition.name}.{names[0]}" if folded_name(names[0]) in own else names[0]
        self.names.update(folded_name(node["column_names"][-1]) for node in nodes if "column_names" in node)
        return body

    def _arguments(self, macro: Definition, call: Node) -> dict[str, Node]:
        """By the folded names of their parameters."""
        if call["class"] != "FUNCTION" or call.keys() & {"distinct", "filter"} or "orders" in call.get("order_bys", ()):
            raise UnsupportedError(
                f"the macro {macro.name} takes no DISTINCT, ORDER BY, FILTER or OVER", "Put those inside the macro."
            )
        receiver = [tree.column(*path)] if (path := call["qualified_name"]["path"][:-1]) else []
        unnamed = receiver + [each["expression"] for each in call.get("arguments", ()) if "name" not in each]
        named = {folded_name(each["name"]): each["expression"] for each in call.get("arguments", ()) if "name" in each}
        arguments = {}
        for position, parameter in enumerate(macro.parameters):
            name = folded_name(parameter.name)
            value = unnamed[position] if position < len(unnamed) else named.pop(name, None)
            if value := value or (self._expression(parameter.default) if parameter.default else None):
                value = {key: each for key, each in value.items() if key != "alias"}
                arguments[name] = (
                    self._expression(f"0::{parameter.type}") | {"child": value} if parameter.type else value
                )
        if macro.fault is None and (named or not len(unnamed) <= len(arguments) == len(macro.parameters)):
            raise QueryError(f"the arguments do not fit the macro {macro.signature}")
        return arguments

    def _put_arguments(self, body: Node, arguments: dict[str, Node], *, is_relation: bool) -> None:
        """Inside a subquery, a caller's column could be taken for one of that query. There it is passed by a name."""
        shallow = _outside_queries(body)
        queries = [node for node in shallow if "subquery" in node]
        uses = _uses(shallow, arguments)
        for query in reversed(queries):
            passed = {}
            for node, name in _uses(tree.walk(query["subquery"]), arguments):
                nodes = tree.walk(value := arguments[name])
                if aggregates(value) or any(each.get("class") == "WINDOW" for each in _outside_queries(value)):
                    raise UnsupportedError(
                        "an aggregate cannot be passed into a subquery", "Compute it in a CTE first."
                    )
                if any(each.get("class") in _OF_THE_CALLER for each in nodes):
                    passed[f"#{name}"], value = value, tree.column(f"#{name}")
                _put(node, value)
            if passed:
                self._pass(query, passed, is_relation=is_relation)
        for node, name in uses:
            _put(node, arguments[name])

    def _pass(self, query: Node, passed: dict[str, Node], *, is_relation: bool) -> None:
        values = f"(SELECT {', '.join(f'0 AS {identifier(name)}' for name in passed)})"
        if is_relation:
            around = parser.parse(self.cursor, f'SELECT "#rows".* FROM {values}, LATERAL (SELECT 0) AS "#rows"')
            first = around["from_table"]["left"]
            around["from_table"]["right"]["subquery"] = query["subquery"]
        else:
            around = parser.parse(self.cursor, f"SELECT 0 FROM {values}")
            first, around["select_list"] = around["from_table"], [{**query}]
        first["subquery"]["node"]["select_list"] = [
            tree.copy(value) | {"alias": name} for name, value in passed.items()
        ]
        tree.overwrite(query, _scalar(around))

    def _expression(self, text: str) -> Node:
        root = parser.parse(self.cursor, f"SELECT ({text}\n)")
        if root != {**root, **tree.select(root.get("select_list", [{}])[0])} or root.keys() & {
            "where_clause",
            "modifiers",
        }:
            raise QueryError("the body must be one expression")
        expression: Node = root["select_list"][0]
        return expression


def _scalar(query: Node) -> Node:
    kind = {"class": "SUBQUERY", "type": "SUBQUERY", "subquery_type": "SCALAR", "comparison_type": "INVALID"}
    return {**kind, "subquery": {"node": query}}


def _outside_queries(expression: Node) -> list[Node]:
    inner = {id(each) for node in tree.walk(expression) if "subquery" in node for each in tree.walk(node["subquery"])}
    return [node for node in tree.walk(expression) if id(node) not in inner]


def _uses(nodes: list[Node], arguments: Mapping[str, Node]) -> list[tuple[Node, str]]:
    """The nodes that begin with a parameter's name: the name itself, ``name.field`` and ``name.function()``."""
    paths = ((node, node.get("column_names") or _receiver(node)) for node in nodes)
    return [(node, folded_name(path[0])) for node, path in paths if path and folded_name(path[0]) in arguments]


def _receiver(node: Node) -> list[str]:
    return node["qualified_name"]["path"][:-1] if node.get("class") == "FUNCTION" else []


def _put(node: Node, value: Node) -> None:
    path, value = node.get("column_names") or _receiver(node), tree.copy(value)
    for name in path[1:]:
        value = tree.function("struct_extract", value, tree.constant(name))
    if "function_name" in node:
        call = tree.function(node["function_name"], value)
        rest = {key: each for key, each in node.items() if key not in ("schema", "catalog")}
        value = rest | {
            "qualified_name": call["qualified_name"],
            "arguments": call["arguments"] + node.get("arguments", []),
        }
    tree.overwrite(node, value)
