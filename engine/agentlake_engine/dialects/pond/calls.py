"""Reading a call: its arguments, and the DISTINCT, ORDER BY, FILTER and OVER that may come with it."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from agentlake_engine.dialects.pond.functions import aggregates, run
from agentlake_engine.dialects.pond.functions.base import Call, SortKey
from agentlake_engine.dialects.pond.intervals import read_interval
from agentlake_engine.dialects.pond.namespace import Namespace
from agentlake_engine.dialects.pond.rules import Rules
from agentlake_engine.dialects.pond.syntax import name_of, unsupported
from agentlake_engine.dialects.pond.values import Value, listing, literal
from agentlake_engine.errors import ParseError, QueryError

RULES = Rules()

#: Calls with a syntax of their own: the function that each means, and the parts that are its arguments.
_SPECIAL: dict[type, tuple[str, str]] = {
    exp.Substring: ("substr", "this start length"),
    exp.StrPosition: ("strpos", "this substr"),
    exp.Trim: ("btrim", "this expression"),
    exp.Overlay: ("overlay", "this expression from_ for_"),
    exp.Extract: ("date_part", "this expression"),
    exp.CurrentDate: ("current_date", ""),
    exp.CurrentTime: ("current_time", ""),
    exp.CurrentTimestamp: ("current_timestamp", ""),
}
_WRAPPERS = (exp.Window, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_WINDOW_PARTS = ("alias", "partition_by", "order", "spec", "over")


def direction(key: exp.Expr) -> str:
    return f"{'DESC' if key.args.get('desc') else 'ASC'} NULLS {'FIRST' if key.args.get('nulls_first') else 'LAST'}"


@RULES.define(exp.Anonymous, exp.Array, *_SPECIAL, *_WRAPPERS)
def _call(node: exp.Expr, names: Namespace) -> Value:
    written: list[exp.Expr] = []
    while isinstance(node, _WRAPPERS):
        written.append(node)
        node = node.this
    name, arguments = _name_and_arguments(node)
    while arguments and _is_clause(arguments[-1]):
        written.append(arguments[-1])
        arguments[-1] = arguments[-1].this
    clauses = {type(clause): clause for clause in written}
    if len(clauses) < len(written):
        raise unsupported(written[0])
    if None in arguments:
        raise ParseError(f"an argument of {name} is missing")
    distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
    if distinct:
        arguments[:1] = arguments[0].expressions
    if name in aggregates.FUNCTIONS and exp.Window not in clauses:
        names = replace(names, aliases_first=False)

    def value(part: exp.Expr) -> Value:
        if isinstance(part, exp.Star) and name == "count":
            return literal(1)._replace(label="*")
        return literal(part.name) if isinstance(part, exp.Var) else names.translate(part)

    order = clauses[exp.WithinGroup].expression if exp.WithinGroup in clauses else clauses.get(exp.Order)
    call = Call(
        name,
        [value(argument) for argument in arguments],
        names.statement,
        distinct=distinct,
        order=_sort_keys(order, value),
        within_group=exp.WithinGroup in clauses,
        condition=value(clauses[exp.Filter].expression.this) if exp.Filter in clauses else None,
        ignore_nulls=exp.IgnoreNulls in clauses,
        window=_window(clauses[exp.Window], names, value) if exp.Window in clauses else None,
    )
    return run(call)


def _is_clause(argument: exp.Expr) -> bool:
    """Whether the last argument ends with a clause of its call. IGNORE NULLS straight after a call is that call's."""
    if isinstance(argument, exp.IgnoreNulls | exp.RespectNulls):
        return not isinstance(argument.this, exp.Anonymous | exp.Filter | exp.WithinGroup)
    return isinstance(argument, exp.Order)


def _name_and_arguments(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    if isinstance(node, exp.Anonymous | exp.Array):
        if isinstance(node.this, exp.Identifier):
            return name_of(node.this).lower(), list(node.expressions)
        return node.name.lower() or "make_array", list(node.expressions)
    if type(node) not in _SPECIAL:
        raise unsupported(node)
    name, parts = _SPECIAL[type(node)]
    if isinstance(node, exp.Trim):
        name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(node.args.get("position")), name)
    return name, [node.args[part] for part in parts.split() if node.args.get(part)]


def _sort_keys(order: exp.Expr | None, value: Callable[[exp.Expr], Value]) -> list[SortKey]:
    return [SortKey(value(key.this), direction(key)) for key in order.expressions] if order else []


def _window(node: exp.Expr, names: Namespace, value: Callable[[exp.Expr], Value]) -> tuple[str, str]:
    """The text inside OVER (...), and DataFusion's name for it."""
    clauses = _inherit(node, names)
    partition = [value(key) for key in clauses.get("partition_by", ())]
    order = _sort_keys(clauses.get("order"), value)
    sql, label = "", ""
    if partition:
        sql += f"PARTITION BY {listing(partition)} "
        label += f"PARTITION BY [{', '.join(key.label for key in partition)}] "
    if order:
        sql += f"ORDER BY {', '.join(key.sql for key in order)} "
        label += f"ORDER BY [{', '.join(key.label for key in order)}] "
    if frame := clauses.get("spec"):
        start, end = (_bound(frame, side, value, order) for side in ("start", "end"))
        between = f"{frame.args['kind'].upper()} BETWEEN {{}} AND {{}}"
        return sql + between.format(start[0], end[0]), label + between.format(start[1], end[1])
    whole = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
    return sql, label + ("RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW" if order else whole)


def _inherit(window: exp.Expr, names: Namespace) -> dict[str, exp.Expr]:
    """A window's clauses, with those of the named window that it builds on."""
    own = {clause: part for clause in _WINDOW_PARTS if (part := window.args.get(clause))}
    if "alias" not in own:
        return own
    others = dict(names.windows)
    if not (base := others.pop(name_of(own["alias"]), None)):
        raise QueryError(f"there is no window named {own['alias'].name}")
    return _inherit(base, replace(names, windows=others)) | own


def _bound(frame: exp.Expr, end: str, value: Callable[[exp.Expr], Value], order: list[SortKey]) -> tuple[str, str]:
    bound, side = frame.args.get(end) or "CURRENT ROW", (frame.args.get(f"{end}_side") or "").upper()
    if isinstance(bound, str):
        text = f"{bound.upper()} {side}".strip()
        return text, text
    written = f"{bound.name} {bound.text('unit').lower()}".strip()
    distance = value(bound)
    if isinstance(distance.constant, str):
        is_time = frame.text("kind").upper() == "RANGE" and not any(key.value.type.is_number for key in order)
        distance = read_interval(bound.name) if is_time else value(exp.Literal.number(bound.name))
    return f"{distance.sql} {side}", f"{written} {side}"
