"""The FROM clause: tables, table functions, subqueries and joins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from agentlake_engine.dialects.pond import catalog, types
from agentlake_engine.dialects.pond.casts import cast, unify
from agentlake_engine.dialects.pond.functions.lists import item_type
from agentlake_engine.dialects.pond.namespace import Column, Field, Namespace, Relation, name_columns
from agentlake_engine.dialects.pond.pipes import PIPED
from agentlake_engine.dialects.pond.predicates import compare
from agentlake_engine.dialects.pond.syntax import expect_only, name_of, pass_over, unsupported
from agentlake_engine.dialects.pond.values import Value, build, listing
from agentlake_engine.errors import QueryError, UnknownColumnError
from agentlake_engine.sql.references import RANKING_FUNCTIONS, SEARCH_FUNCTIONS
from agentlake_engine.sql.text import identifier
from agentlake_engine.store.manifest import CORE

#: pond's embedding column. ``*`` leaves it out, and here it is always NULL.
VECTOR = Value("NULL::FLOAT[]", types.list_of(types.FLOAT), "vector")


class Source(NamedTuple):
    sql: str
    fields: list[Field]


def translate_from(first: exp.Expr, joins: Sequence[exp.Join], names: Namespace) -> Source:
    source = _item(first, names)
    for join in [*(first.args.get("joins") or ()), *joins]:
        source = _join(source, join, names)
    return source


def rename(columns: list[Column], alias: exp.Expr | None) -> list[Column]:
    """The columns under the names of an alias such as ``t(a, b)``."""
    given = [_column_name(name) for name in alias.args.get("columns") or ()] if alias else []
    if not given:
        return columns
    if len(given) > len(columns):
        raise QueryError(f"{len(given)} column names are given for {len(columns)} columns")
    given += [column.name for column in columns[len(given) :]]
    return name_columns([(name, column.type) for name, column in zip(given, columns, strict=True)])


def _column_name(node: exp.Expr) -> str:
    """DataFusion takes no notice of a type after the name."""
    if isinstance(node, exp.ColumnDef):
        pass_over(node.args.get("kind") or node.this)
        node = node.this
    return name_of(node)


def column_list(columns: list[Column]) -> str:
    return "(" + ", ".join(identifier(column.stored_as) for column in columns) + ")"


def _item(node: exp.Expr, names: Namespace) -> Source:
    alias = node.args.get("alias")
    if isinstance(node, exp.Subquery) and not alias and _is_join(node.this):
        inner = translate_from(node.this, (), names)
        return Source(f"({inner.sql})", inner.fields) if node.this.args.get("joins") else inner
    table, relation = _relation(node, names)
    columns = rename(relation.columns, alias)
    table = name_of(alias.this) if alias and alias.this else table
    stored_as, fields = names.offer(table, [*columns, *relation.by_name])
    fields[len(columns) :] = [field._replace(in_star=False, by_name=True) for field in fields[len(columns) :]]
    if node.meta.get(PIPED):
        fields = [_from_its_table(field, column) for field, column in zip(fields, columns, strict=True)]
    if isinstance(node, exp.Table) and "embedding_model" in (column.name for column in columns):
        fields.append(Field(table, "vector", VECTOR, in_star=False))
    renamed = columns != relation.columns or not isinstance(node.this, exp.Identifier | exp.Anonymous)
    return Source(f"{relation.sql} AS {stored_as}{column_list(columns) if renamed else ''}", fields)


def _from_its_table(field: Field, column: Column) -> Field:
    table = column.label.removesuffix(f".{column.name}")
    return field._replace(table=table) if table and table != column.label else field


def _relation(node: exp.Expr, names: Namespace) -> tuple[str | None, Relation]:
    """The name that a FROM item has without an alias, and its rows."""
    expect_only(node, "this db catalog expressions alias joins")
    if node.args.get("cross_apply") is False:
        raise unsupported(node, "Write LEFT JOIN LATERAL (...) ON true.")
    match node:
        case exp.Table(this=exp.Identifier()):
            return _named(node, names)
        case exp.Table(this=exp.Anonymous()) | exp.Lateral(this=exp.Anonymous()):
            return _function(node.this, names)
        case exp.Lateral():
            return _relation(node.this, names)
        case exp.Unnest():
            return None, _unnest([names.translate(argument) for argument in node.expressions])
        case exp.Subquery() | exp.Values():
            query = names.subquery(node.this if isinstance(node, exp.Subquery) else node)
            return None, Relation(f"({query.sql})", query.columns)
    raise unsupported(node)


def _named(node: exp.Table, names: Namespace) -> tuple[str, Relation]:
    *path, name = (name_of(part) for part in node.parts)
    if not path and name in names.ctes:
        return name, names.ctes[name]
    if path[-1:] == ["information_schema"] and (view := catalog.catalog_view(name)):
        return name, view
    schema = ".".join(path[1:] if path[:1] == [catalog.CATALOG] else path)
    return name, names.statement.resolve(CORE if schema == catalog.SCHEMA else schema or None, name)


def _function(call: exp.Anonymous, names: Namespace) -> tuple[str, Relation]:
    name = call.name.lower()
    arguments = [names.translate(argument) for argument in call.expressions]
    if name in ("generate_series", "range") and arguments:
        if arguments[0].type == types.NULL:
            arguments[0] = cast(arguments[0], types.BIGINT)
        elif not arguments[0].type.is_number:
            kind = types.TIMESTAMP._replace(zone=arguments[0].type.zone)
            arguments = [*(cast(end, kind) for end in arguments[:2]), *arguments[2:]]
        rows = f"(SELECT * FROM {name}({listing(arguments)}) AS series(value))"
        return f"{name}()", Relation(rows, name_columns([("value", arguments[0].type)]))
    sql = f"{identifier(name)}({listing(arguments)})"
    if name in SEARCH_FUNCTIONS and arguments and isinstance(arguments[0].constant, str):
        schema, _, table = arguments[0].constant.rpartition(".")
        found = names.statement.resolve(schema or None, table)._replace(sql=sql)
        if name in RANKING_FUNCTIONS:
            return f"{name}()", found._replace(columns=[*found.columns, Column("_score", types.FLOAT, "_score")])
        return name, found
    stand_ins = [
        value if value.constant is not None else build(value.type, f"NULL::{value.type.sql}") for value in arguments
    ]
    return name, Relation(sql, names.statement.describe(f"SELECT * FROM {identifier(name)}({listing(stand_ins)})"))


def _unnest(lists: list[Value]) -> Relation:
    columns = name_columns([(f"UNNEST({value.label})", item_type(value)) for value in lists])
    return Relation(f"(SELECT {', '.join(f'unnest({value.sql})' for value in lists)})", columns)


def _join(left: Source, join: exp.Join, names: Namespace) -> Source:
    expect_only(join, "this on using side kind method")
    keeps_left = join.kind in ("SEMI", "ANTI")
    if join.method not in ("", "NATURAL") or (keeps_left and join.side in ("RIGHT", "FULL")):
        raise unsupported(join)
    right = translate_from(join.this, (), replace(names, fields=left.fields))
    fields = [*left.fields, *right.fields]
    if not join.method:
        shared = [name_of(name) for name in join.args.get("using") or ()]
    else:
        offered = {field.name for field in right.fields if field.in_star}
        shared = [field.name for field in left.fields if field.in_star and field.name in offered]
    conditions = [replace(names, fields=fields).translate(join.args["on"])] if join.args.get("on") else []
    for name in shared:
        one, other = (replace(names, fields=side.fields).find_field(None, name) for side in (left, right))
        if not one or not other:
            raise UnknownColumnError(f"the column {name} of USING is not on both sides of the join")
        conditions.append(compare(one.value, "=", other.value))
        fields = _merge(fields, one, other, join.side)
    if keeps_left:
        operator, fields = f"{join.kind} JOIN", left.fields
    elif conditions or join.side:
        operator = f"{join.side} JOIN"
    else:
        # A comma binds more loosely than the joins after it.
        return Source(f"{left.sql}{' CROSS JOIN' if join.kind else ','} {right.sql}", fields)
    condition = " AND ".join(value.sql for value in conditions) or "true"
    return Source(f"{left.sql} {operator} {right.sql} ON {condition}", fields)


def _merge(fields: list[Field], one: Field, other: Field, side: str) -> list[Field]:
    """Makes one column of a USING pair. In ``*`` it stands with the table whose name sorts first, as in DataFusion."""
    value = other.value if side == "RIGHT" else one.value
    if side == "FULL":
        both = unify([one.value, other.value])
        value = build(both[0].type, "coalesce({0}, {1})", *both)
    first = min(one, other, key=lambda field: field.value.label)
    merged = []
    for field in fields:
        if field is first:
            merged.append(Field(None, field.name, value._replace(label=one.value.label), one.in_star or other.in_star))
        merged.append(field._replace(bare=False) if field is one or field is other else field)
    return merged


def _is_join(node: exp.Expr) -> bool:
    """Whether what stands in parentheses is a FROM item with its joins, and not a query."""
    return isinstance(node, exp.Table) or (not isinstance(node, exp.Select) and bool(node.args.get("joins")))
