"""One SELECT: its list, and the clauses that may refer to that list by name or position."""

from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from agentlake_engine.dialects.pond.calls import direction
from agentlake_engine.dialects.pond.namespace import Column, Namespace, Relation, name_columns
from agentlake_engine.dialects.pond.syntax import expect_only, name_of, pass_over, unsupported
from agentlake_engine.dialects.pond.tables import VECTOR, translate_from
from agentlake_engine.dialects.pond.values import Value
from agentlake_engine.errors import ParseError, QueryError, UnknownColumnError, UnknownTableError
from agentlake_engine.sql.text import identifier

_GROUPINGS: dict[type, str] = {exp.Rollup: "ROLLUP", exp.Cube: "CUBE", exp.GroupingSets: "GROUPING SETS", exp.Tuple: ""}


class Output(NamedTuple):
    name: str
    value: Value


def translate_select(node: exp.Select, names: Namespace) -> Relation:
    expect_only(node, "with_ distinct expressions from_ joins where group having windows qualify order limit offset")
    clauses = ""
    if from_clause := node.args.get("from_"):
        source = translate_from(from_clause.this, node.args.get("joins") or (), names)
        clauses, names = f" FROM {source.sql}", replace(names, fields=source.fields)
    names = replace(names, windows={name_of(window.this): window for window in node.args.get("windows") or ()})
    used = (
        {name_of(window.args["alias"]) for window in node.find_all(exp.Window) if window.args.get("alias")}
        if names.windows
        else set()
    )
    for name in names.windows.keys() - used:
        pass_over(names.windows[name])
    outputs: list[Output] = []
    for item in node.expressions:
        outputs += _outputs(item, replace(names, aliases=dict(outputs)))
    if not outputs:
        raise ParseError("SELECT lists no columns")
    names = replace(names, aliases=dict(reversed(outputs)))
    for clause in ("where", "group", "having", "qualify"):
        if part := node.args.get(clause):
            clauses += _group_by(part, outputs, names) if clause == "group" else _condition(part, names)
    listed, columns = select_list(outputs)
    distinct = _distinct(node.args.get("distinct"), outputs, names)
    return Relation(f"SELECT {distinct}{listed}{clauses}{translate_tail(node, outputs, names)}", columns)


def select_list(outputs: list[Output]) -> tuple[str, list[Column]]:
    columns = name_columns([(name, value.type) for name, value in outputs])
    pairs = [(output.value, column) for output, column in zip(outputs, columns, strict=True)]
    return ", ".join(f"{value.sql} AS {identifier(column.stored_as)}" for value, column in pairs), [
        column._replace(label=value.label) if value.plain and value.label.endswith(f".{column.name}") else column
        for value, column in pairs
    ]


def translate_tail(node: exp.Expr, outputs: list[Output], names: Namespace) -> str:
    """ORDER BY, LIMIT and OFFSET."""
    sql = ""
    if order := node.args.get("order"):
        names = replace(names, aliases_first=True)
        keys = [
            ("ALL" if _is_all(key.this) else _key(key.this, outputs, names)) + f" {direction(key)}"
            for key in order.expressions
        ]
        sql += f" ORDER BY {', '.join(keys)}"
    for clause in ("limit", "offset"):
        if part := node.args.get(clause):
            # FETCH FIRST and FETCH NEXT are one, as are ROW and ROWS.
            part.args.get("direction")
            if options := part.args.get("limit_options"):
                options.args.get("rows")
            count = part.expression or part.args.get("count") or exp.Literal.number(1)
            sql += "" if _is_all(count) else f" {clause.upper()} {_count(names.translate(count))}"
    return sql


def _count(value: Value) -> str:
    # DuckDB plans a top-N only for a bare number.
    return str(value.constant) if value.type.is_integer and value.constant is not None else value.sql


def _is_all(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and not node.table and not node.this.quoted and node.name.lower() == "all"


def _outputs(item: exp.Expr, names: Namespace) -> list[Output]:
    if isinstance(item, exp.Star):
        return _star(item, None, names)
    if isinstance(item, exp.Column) and isinstance(item.this, exp.Star):
        *path, _ = names.from_table_on([*map(name_of, item.parts[:-1]), "*"])
        return _star(item.this, ".".join(path), names)
    expression = item.this if isinstance(item, exp.Alias) else item
    value = names.translate(expression)
    if value is VECTOR:
        raise QueryError(
            "the vector column cannot be selected", hint="It is always NULL here. Search with fts() or semantic()."
        )
    while isinstance(expression, exp.Paren):
        expression = expression.this
    if isinstance(item, exp.Alias):
        return [Output(name_of(item.args["alias"]), value)]
    return [Output(name_of(expression.this) if isinstance(expression, exp.Column) else value.label, value)]


def _star(star: exp.Star, table: str | None, names: Namespace) -> list[Output]:
    fields = [field for field in names.fields if field.in_star and (field.table == table if table else field.bare)]
    if not fields:
        raise UnknownTableError(f"the query has no table {table}" if table else "SELECT * needs a FROM clause")
    dropped = {_excepted(column, names) for column in star.args.get("except_") or ()}
    replaced = dict(output for item in star.args.get("replace") or () for output in _outputs(item, names))
    if unknown := (dropped | set(replaced)) - {field.name for field in names.fields}:
        raise UnknownColumnError(f"* has no column {min(unknown)}")
    return [Output(field.name, replaced.get(field.name, field.value)) for field in fields if field.name not in dropped]


def _excepted(column: exp.Expr, names: Namespace) -> str:
    if not isinstance(column, exp.Column):
        raise unsupported(column, "EXCEPT lists the names of columns.")
    if column.table:
        names.translate(column)
        if sum(field.name == name_of(column.this) for field in names.fields) > 1:
            raise unsupported(column, "Several tables have this column. Write table.* EXCEPT (column).")
    return name_of(column.this)


def _condition(clause: exp.Expr, names: Namespace) -> str:
    return f" {clause.key.upper()} {names.translate(clause.this).sql}"


def _key(node: exp.Expr, outputs: list[Output], names: Namespace) -> str:
    """A key to group or sort by: its position if it is in the select list."""
    if isinstance(node, exp.Literal) and node.is_int:
        return node.name
    value = names.translate(node)
    listed = [output.value.sql for output in outputs]
    return str(listed.index(value.sql) + 1) if value.sql in listed else value.sql


def _group_by(group: exp.Group, outputs: list[Output], names: Namespace) -> str:
    def grouping(node: exp.Expr) -> str:
        if type(node) not in _GROUPINGS:
            return _key(node, outputs, names)
        if not node.expressions and not isinstance(node, exp.Tuple):
            raise unsupported(group, "Write GROUP BY ROLLUP (a, b).")
        return f"{_GROUPINGS[type(node)]}({', '.join(map(grouping, node.expressions))})"

    if group.args.get("all") is False:
        raise unsupported(group, "List each grouping set once.")
    return f" GROUP BY {', '.join(map(grouping, group.expressions)) or 'ALL'}"


def _distinct(clause: exp.Distinct | None, outputs: list[Output], names: Namespace) -> str:
    if not clause:
        return ""
    if on := clause.args.get("on"):
        names = replace(names, aliases_first=True)
        return f"DISTINCT ON ({', '.join(_key(key, outputs, names) for key in on.expressions or [on.this])}) "
    return "DISTINCT "
