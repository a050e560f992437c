"""Queries: SELECT, VALUES, set operations and WITH."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.casts import cast, unify
from agentlake_engine.dialects.pond.namespace import Column, Namespace, Relation, name_columns
from agentlake_engine.dialects.pond.selection import Output, select_list, translate_select, translate_tail
from agentlake_engine.dialects.pond.syntax import check_length, expect_only, name_of, unsupported
from agentlake_engine.dialects.pond.tables import column_list, rename
from agentlake_engine.dialects.pond.values import Value, listing
from agentlake_engine.dialects.translating import balanced
from agentlake_engine.errors import QueryError, RefusedError
from agentlake_engine.sql.text import identifier

_TAIL = ("order", "limit", "offset")


def translate_query(node: exp.Expr, names: Namespace) -> Relation:
    prefix = ""
    if ctes := node.args.get("with_"):
        prefix, names = _with(ctes, names)
    match node:
        case exp.Select() if not node.args.get("into"):
            query = translate_select(node, names)
        case exp.SetOperation():
            query = _ordered(_set_operation(node, names), node, names)
        case exp.Values():
            query = _ordered(_values(node, names), node, names)
        case exp.Subquery():
            expect_only(node, "this with_ order limit offset")
            query = _ordered(translate_query(node.this, names), node, names)
        case exp.Select() | exp.DML():
            raise RefusedError("only queries are run, and this statement writes", hint="Send one SELECT.")
        case _:
            raise unsupported(node)
    return Relation(prefix + query.sql, query.columns)


def _with(clause: exp.With, names: Namespace) -> tuple[str, Namespace]:
    definitions = []
    for cte in clause.expressions:
        # MATERIALIZED is advice on speed.
        cte.args.get("materialized")
        alias = cte.args["alias"]
        name = name_of(alias.this)
        # A name of its own keeps the CTE apart from tables and other CTEs, whatever their case.
        stored_as = identifier(f"{name}#{next(names.statement.serials)}")
        inner = names
        if _recurses(cte.this):
            if any(cte.this.args.get(clause) for clause in _TAIL):
                raise unsupported(cte, "Order and limit the query that reads the recursive CTE.")
            anchor = rename(translate_query(cte.this.this, names).columns, alias)
            inner = replace(names, ctes={**names.ctes, name: Relation(stored_as, anchor)})
        query = translate_query(cte.this, inner)
        columns = rename(query.columns, alias)
        names = replace(names, ctes={**names.ctes, name: Relation(stored_as, columns)})
        definitions.append(f"{stored_as}{column_list(columns)} AS ({query.sql})")
    return f"WITH {'RECURSIVE ' if clause.recursive else ''}{', '.join(definitions)} ", names


def _recurses(node: exp.Expr) -> bool:
    """Whether a query is the UNION of a recursive CTE that names itself."""
    cte = node.parent
    if (
        not isinstance(node, exp.Union)
        or not isinstance(cte, exp.CTE)
        or not (cte.parent and cte.parent.args.get("recursive"))
    ):
        return False
    return any(table.name.lower() == cte.alias.lower() for table in node.expression.find_all(exp.Table))


def _set_operation(node: exp.SetOperation, names: Namespace) -> Relation:
    """Like a chain of operators, a chain of queries is a tree that grows to the left."""
    links = [node]
    while isinstance(inner := links[-1].this, exp.SetOperation) and not any(map(inner.args.get, ("with_", *_TAIL))):
        links.append(inner)
    check_length(len(links) + 1, "queries in a chain of set operations")
    first = translate_query(links[-1].this, names)
    arms, columns, operator = [first.sql], first.columns, ""

    def so_far() -> Relation:
        return Relation(balanced(arms, operator) if operator else arms[0], columns)

    for link in reversed(links):
        right = translate_query(link.expression, names)
        if link.args.get("by_name"):
            order = list(dict.fromkeys(column.name for column in (*columns, *right.columns)))
            right = _in_order(right, order, names)
            if order != [column.name for column in columns]:
                left = _in_order(so_far(), order, names)
                arms, columns, operator = [left.sql], left.columns, ""
        united = _united(link, columns, right.columns)
        following = link.key.upper() + ("" if link.args.get("distinct") else " ALL")
        # A recursive UNION must be the outermost of its query.
        if (following, united) != (operator, columns) or not following.startswith("UNION") or _recurses(link):
            arms = [_as_types(so_far(), united, names)]
        arms.append(_as_types(right, united, names))
        columns, operator = united, following
    return so_far()


def _united(node: exp.SetOperation, left: list[Column], right: list[Column]) -> list[Column]:
    if len(left) != len(right):
        raise QueryError(f"the sides of {node.key.upper()} have {len(left)} and {len(right)} columns")
    if _recurses(node):
        return left
    return [
        one._replace(type=types.common_type(one.type, other.type, text_wins=isinstance(node, exp.Union)))
        for one, other in zip(left, right, strict=True)
    ]


def _reopen(query: Relation, names: Namespace) -> tuple[str, Namespace, list[Output]]:
    """A FROM clause over the query, what names mean there, and the query's columns."""
    alias, fields = names.offer(None, query.columns)
    outputs = [Output(field.name, field.value) for field in fields]
    return f"FROM ({query.sql}) AS {alias}{column_list(query.columns)}", replace(names, fields=fields), outputs


def _in_order(query: Relation, order: list[str], names: Namespace) -> Relation:
    source, _, outputs = _reopen(query, names)
    found = dict(outputs)
    listed, columns = select_list([Output(name, found.get(name, Value("NULL", types.NULL))) for name in order])
    return Relation(f"SELECT {listed} {source}", columns)


def _as_types(query: Relation, columns: Sequence[Column], names: Namespace) -> str:
    if all(own.type == column.type for own, column in zip(query.columns, columns, strict=True)):
        return query.sql
    source, _, outputs = _reopen(query, names)
    casts = [Output(name, cast(value, column.type)) for (name, value), column in zip(outputs, columns, strict=True)]
    return f"SELECT {select_list(casts)[0]} {source}"


def _values(node: exp.Values, names: Namespace) -> Relation:
    rows = [[names.translate(item) for item in row.expressions] for row in node.expressions]
    if len({len(row) for row in rows}) > 1:
        raise QueryError("the rows of VALUES differ in length")
    by_column = [unify(list(items)) for items in zip(*rows, strict=True)]
    columns = name_columns([(f"column{position}", items[0].type) for position, items in enumerate(by_column, 1)])
    listed = ", ".join(f"({listing(row)})" for row in zip(*by_column, strict=True))
    return Relation(f"SELECT * FROM (VALUES {listed}) AS listed{column_list(columns)}", columns)


def _ordered(query: Relation, node: exp.Expr, names: Namespace) -> Relation:
    if not any(node.args.get(clause) for clause in _TAIL):
        return Relation(f"({query.sql})", query.columns) if isinstance(node, exp.Subquery) else query
    source, names, outputs = _reopen(query, names)
    return Relation(f"SELECT * {source}{translate_tail(node, outputs, names)}", query.columns)
