"""Conditions. A column keeps its own type where it can, so that indexes and statistics still serve it."""

import re

from sqlglot import exp

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.casts import cast, unify
from agentlake_engine.dialects.pond.functions import call_function
from agentlake_engine.dialects.pond.namespace import Namespace
from agentlake_engine.dialects.pond.rules import Rules, infix, operands
from agentlake_engine.dialects.pond.syntax import check_length, unsupported
from agentlake_engine.dialects.pond.types import BOOLEAN, TEXT
from agentlake_engine.dialects.pond.values import Value, build, fill, listing, literal

RULES = Rules()

_COMPARISONS = {
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}


def comparable(values: list[Value]) -> list[Value]:
    if all(value.type.is_integer for value in values):
        return values
    kind = types.common_type(*(value.type for value in values))
    if kind.kind == "TIMESTAMP":
        # A timestamp without a zone is in UTC, so the stored column need not be converted to meet one.
        zone = kind.zone or next(("UTC" for value in values if value.type.zone == "UTC"), None)
        return [cast(value, kind._replace(zone=zone)) for value in values]
    return unify(values)


def compare(left: Value, operator: str, right: Value) -> Value:
    return build(BOOLEAN, f"{{0}} {operator} {{1}}", *comparable([left, right]))


def _compare_rows(left: list[Value], operator: str, right: list[Value]) -> Value:
    pairs = [comparable(list(pair)) for pair in zip(left, right, strict=True)]
    rows = (listing(row) for row in zip(*pairs, strict=True))
    return Value("((" + f") {operator} (".join(rows) + "))", BOOLEAN)


def _match_like(text: Value, operator: str, pattern: Value, escape: Value | None) -> Value:
    """A backslash escapes the next character, and stands for itself at the end."""
    text, pattern = (value if value.type.is_text else cast(value, TEXT) for value in (text, pattern))
    if escape and escape.constant != "\\":
        return build(BOOLEAN, f"{{0}} {operator} {{1}} ESCAPE {{2}}", text, pattern, escape)
    if pattern.constant is None:
        pattern = build(TEXT, r"regexp_replace({0}, '(?s)^((?:[^\\]|\\.)*)\\$', '\1\\\\')", pattern)
    elif "\\" not in pattern.constant:
        return build(BOOLEAN, f"{{0}} {operator} {{1}}", text, pattern)
    else:
        pattern = literal(re.sub(r"(?s)(\\.)|\\", lambda escaped: escaped[1] or "\\\\", pattern.constant))
    return build(BOOLEAN, f"{{0}} {operator} {{1}} ESCAPE '\\'", text, pattern)


@RULES.define(exp.And, exp.Or)
def _connective(node: exp.Connector, names: Namespace) -> Value:
    first, rest = node, []
    while type(first) is type(node):
        rest.append(first.expression)
        first = first.this
    check_length(len(rest) + 1, "operands in a chain")
    terms = [names.translate(term) for term in (first, *reversed(rest))]
    word = f" {node.key.upper()} "
    return Value(f"({word.join(term.sql for term in terms)})", BOOLEAN, word.join(term.label for term in terms))


@RULES.define(exp.Not)
def _negation(node: exp.Not, names: Namespace) -> Value:
    value = names.translate(node.this)
    return Value(f"(NOT {value.sql})", BOOLEAN, value.label if _takes_not(node.this) else f"NOT {value.label}")


@RULES.define(*_COMPARISONS)
def _comparison(node: exp.Binary, names: Namespace) -> Value:
    operator, other = _COMPARISONS[type(node)], node.expression
    if isinstance(other, exp.Any | exp.All):
        return _quantified(names.translate(node.this), f"{operator} {other.key.upper()}", other.this, names)
    left, right = operands(node, names)
    if isinstance(node.this, exp.Tuple) and len(node.this.expressions) == len(other.expressions):
        rows = [[names.translate(item) for item in row.expressions] for row in (node.this, other)]
        return infix(_compare_rows(rows[0], operator, rows[1]), left, operator, right)
    return infix(compare(left, operator, right), left, operator, right)


def _quantified(left: Value, operator: str, rows: exp.Expr, names: Namespace) -> Value:
    """A comparison with each row of a subquery, or with each item of a list."""
    if not isinstance(rows, exp.Query):
        items = names.translate(rows)
        if operator == "= ANY":
            return call_function("array_has", [items, left], names)
        return infix(build(BOOLEAN, f"{{0}} {operator} ({{1}})", left, items), left, operator, items)
    query = names.subquery(rows)
    label, sql = f"{left.label} {operator}", query.sql
    if len(query.columns) == 1:
        item = Value("_item", query.columns[0].type, plain=True)
        left, coerced = comparable([left, item])
        sql = sql if coerced is item else f"SELECT {coerced.sql} FROM ({sql}) AS _items(_item)"
    return Value(f"({left.sql} {operator} ({sql}))", BOOLEAN, label)


@RULES.define(exp.In)
def _membership(node: exp.In, names: Namespace) -> Value:
    left = names.translate(node.this)
    if query := node.args.get("query"):
        return _quantified(left, "IN", query, names)
    items = [names.translate(item) for item in node.expressions]
    label = f"{left.label} {_not(node)}IN {', '.join(item.label for item in items)}"
    left, *items = comparable([left, *items])
    return Value(f"({left.sql} IN ({listing(items)}))" if items else "false", BOOLEAN, label)


@RULES.define(exp.Between)
def _between(node: exp.Between, names: Namespace) -> Value:
    value, low, high = (names.translate(node.args[part]) for part in ("this", "low", "high"))
    sql = fill("{0} BETWEEN {1} AND {2}", *comparable([value, low, high]))
    return Value(sql, BOOLEAN, f"{value.label} {_not(node)}BETWEEN {low.label} AND {high.label}")


@RULES.define(exp.Is)
def _is(node: exp.Is, names: Namespace) -> Value:
    value, state = operands(node, names)
    sql = f"({value.sql} IS {'NOT ' if node.args.get('negate') else ''}{state.sql})"
    return Value(sql, BOOLEAN, f"{value.label} IS {_not(node)}{state.sql.upper()}")


@RULES.define(exp.Like, exp.ILike, exp.Escape)
def _like(node: exp.Binary, names: Namespace) -> Value:
    escape = names.translate(node.expression) if isinstance(node, exp.Escape) else None
    node = node.this if escape else node
    if not isinstance(node, exp.Like | exp.ILike):
        raise unsupported(node)
    text, pattern = operands(node, names)
    operator = ("NOT " if node.args.get("negate") else "") + node.key.upper()
    result = infix(_match_like(text, operator, pattern, escape), text, operator, pattern)
    return result._replace(label=f"{result.label} CHAR '{escape.constant}'") if escape else result


@RULES.define(exp.RegexpLike, exp.RegexpILike)
def _regex_match(node: exp.Binary, names: Namespace) -> Value:
    text, pattern = operands(node, names)
    flags = [literal("i")] if isinstance(node, exp.RegexpILike) else []
    operator = ("!~" if _not(node) else "~") + "*" * len(flags)
    return infix(call_function("regexp_like", [text, pattern, *flags], names), text, operator, pattern)


@RULES.define(exp.SimilarTo)
def _similar_to(node: exp.SimilarTo, names: Namespace) -> Value:
    text, pattern = operands(node, names)
    if not isinstance(pattern.constant, str) or "%" in pattern.constant or "_" in pattern.constant:
        raise unsupported(node, "pond reads this pattern as a regular expression. Write LIKE, or ~ for that meaning.")
    return infix(call_function("regexp_like", [text, pattern], names), text, f"{_not(node)}SIMILAR TO", pattern)


def _not(node: exp.Expr) -> str:
    """The NOT that belongs in a predicate's name."""
    return "NOT " if node.args.get("negate") or (isinstance(node.parent, exp.Not) and _takes_not(node)) else ""


def _takes_not(node: exp.Expr) -> bool:
    """Whether sqlglot reads this predicate's negated form as a NOT around it."""
    if isinstance(node, exp.Is):
        return not isinstance(node.expression, exp.Null)
    return isinstance(node, exp.In | exp.Between | exp.RegexpLike | exp.RegexpILike | exp.SimilarTo)
