"""Translates an expression from its leaves up, finding its SQL, its type and its DataFusion name together."""

import re
from collections.abc import Callable
from typing import Any

from sqlglot import exp

from agentlake_engine.dialects.pond import calls, predicates, types
from agentlake_engine.dialects.pond.arithmetic import calculate
from agentlake_engine.dialects.pond.casts import cast, try_cast, unify
from agentlake_engine.dialects.pond.functions import call_function
from agentlake_engine.dialects.pond.intervals import read_interval
from agentlake_engine.dialects.pond.namespace import Namespace
from agentlake_engine.dialects.pond.syntax import expect_only, name_of, unsupported
from agentlake_engine.dialects.pond.type_names import read_type
from agentlake_engine.dialects.pond.types import BOOLEAN, TEXT
from agentlake_engine.dialects.pond.values import Value, build, fill, listing, literal, quote_name
from agentlake_engine.errors import QueryError, UsageError

Rule = Callable[[Any, Namespace], Value]
_RULES: dict[type, Rule] = {}

_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
#: DataFusion's name, DuckDB's form, and how tightly it binds in DataFusion.
_BITWISE = {
    exp.BitwiseAnd: ("&", "{0} & {1}", 3),
    exp.BitwiseXor: ("BIT_XOR", "xor({0}, {1})", 2),
    exp.BitwiseLeftShift: ("<<", "{0} << {1}", 2),
    exp.BitwiseRightShift: (">>", "{0} >> {1}", 2),
    exp.BitwiseOr: ("|", "{0} | {1}", 1),
}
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


def translate(node: exp.Expr, names: Namespace) -> Value:
    if type(node) not in _RULES:
        raise unsupported(node)
    return _RULES[type(node)](node, names)


def _rule(*kinds: type) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


def _operands(node: exp.Expr, names: Namespace) -> tuple[Value, Value]:
    return translate(node.this, names), translate(node.expression, names)


def _infix(result: Value, left: Value, operator: str, right: Value) -> Value:
    return result._replace(label=f"{left.label} {operator} {right.label}")


def _not(node: exp.Expr) -> str:
    """The NOT that belongs in a predicate's name."""
    return "NOT " if node.args.get("negate") or (isinstance(node.parent, exp.Not) and _takes_not(node)) else ""


def _takes_not(node: exp.Expr) -> bool:
    """Whether sqlglot reads this predicate's negated form as a NOT around it."""
    if isinstance(node, exp.Is):
        return not isinstance(node.expression, exp.Null)
    return isinstance(node, exp.In | exp.Between | exp.RegexpLike | exp.RegexpILike | exp.SimilarTo)


@_rule(exp.Literal, exp.National, exp.ByteString, exp.Boolean, exp.Null)
def _literal(node: exp.Expr, names: Namespace) -> Value:
    if isinstance(node, exp.Literal) and node.is_number:
        return literal(int(node.name) if node.name.isdigit() else float(node.name))
    return literal(node.this)


@_rule(exp.Parameter, exp.Placeholder)
def _parameter(node: exp.Expr, names: Namespace) -> Value:
    if node.name not in names.statement.params:
        raise UsageError(f"no value is given for the parameter ${node.name}")
    return literal(names.statement.params[node.name])._replace(label=f"${node.name}")


@_rule(exp.Interval)
def _interval(node: exp.Interval, names: Namespace) -> Value:
    amount = translate(node.this, names)
    if amount.constant is None:
        return calculate(read_interval(f"1 {node.text('unit')}"), "*", amount)._replace(label=amount.label)
    return read_interval(f"{amount.constant} {node.text('unit')}")


@_rule(exp.Column)
def _column(node: exp.Column, names: Namespace) -> Value:
    *path, name = (name_of(part) for part in node.parts)
    if found := names.find(path[-1] if path else None, name):
        return found
    if path and (struct := names.find(path[-2] if path[1:] else None, path[-1])):
        return _member(struct, literal(name), names)
    # The engine words the error, since it knows what was withheld and which table a name hides.
    return Value(".".join(map(quote_name, [*path[-1:], name])), types.NULL, name)


@_rule(exp.Paren)
def _parentheses(node: exp.Paren, names: Namespace) -> Value:
    return translate(node.this, names)


@_rule(exp.Cast, exp.TryCast)
def _cast(node: exp.Cast, names: Namespace) -> Value:
    expect_only(node, "this to safe")
    value, target = translate(node.this, names), read_type(node.to)
    convert = try_cast if isinstance(node, exp.TryCast) else cast
    if target == types.INTERVAL and isinstance(value.constant, str):
        return read_interval(value.constant)._replace(label=value.label)
    if target == types.TIMESTAMP and value.type.is_integer:
        return cast(convert(value, target._replace(scale=0)), target)._replace(label=value.label)
    return convert(value, target)._replace(label=value.label)


@_rule(exp.AtTimeZone)
def _at_time_zone(node: exp.AtTimeZone, names: Namespace) -> Value:
    value, zone = translate(node.this, names), translate(node.args["zone"], names).constant
    if not isinstance(zone, str) or not re.fullmatch(r"[\w/:+-]+", zone):
        raise unsupported(node, "Name the zone in a literal such as 'Europe/Berlin' or '+02:00'.")
    return cast(value, types.TIMESTAMP._replace(zone=zone))._replace(label=value.label)


@_rule(exp.Neg)
def _minus(node: exp.Neg, names: Namespace) -> Value:
    value = translate(node.this, names)
    if node.this.is_number and isinstance(node.this, exp.Literal):
        return literal(-value.constant)
    return Value(f"(- {value.sql})", value.type, f"(- {value.label})")


@_rule(*_ARITHMETIC)
def _arithmetic(node: exp.Binary, names: Namespace) -> Value:
    left, right = _operands(node, names)
    operator = _ARITHMETIC[type(node)]
    return _infix(calculate(left, operator, right), left, operator, right)


@_rule(*_BITWISE)
def _bitwise(node: exp.Binary, names: Namespace) -> Value:
    operator, template, binding = _BITWISE[type(node)]
    if type(node.this) in _BITWISE and _BITWISE[type(node.this)][2] < binding:
        raise unsupported(node, "Put parentheses around the bitwise operation that comes first.")
    left, right = _operands(node, names)
    if not all(value.type.is_integer or value.type == types.NULL for value in (left, right)):
        raise unsupported(
            node, "Bitwise operators take integers, and ^ is exclusive or. For a power, write power(x, y)."
        )
    operands = unify([left, right])
    return _infix(build(operands[0].type, template, *operands), left, operator, right)


@_rule(exp.DPipe)
def _concatenation(node: exp.DPipe, names: Namespace) -> Value:
    left, right = _operands(node, names)
    if left.type.item or right.type.item:
        name = (
            "array_concat"
            if left.type.item and right.type.item
            else "array_append"
            if left.type.item
            else "array_prepend"
        )
        return call_function(name, [left, right], names)
    if isinstance(left.constant, str) and isinstance(right.constant, str):
        return _infix(literal(left.constant + right.constant), left, "||", right)
    return _infix(build(TEXT, "{0} || {1}", cast(left, TEXT), cast(right, TEXT)), left, "||", right)


@_rule(exp.And, exp.Or)
def _connective(node: exp.Connector, names: Namespace) -> Value:
    terms = [translate(term, names) for term in node.flatten(unnest=False)]
    word = f" {node.key.upper()} "
    return Value(f"({word.join(term.sql for term in terms)})", BOOLEAN, word.join(term.label for term in terms))


@_rule(exp.Not)
def _negation(node: exp.Not, names: Namespace) -> Value:
    value = translate(node.this, names)
    return Value(f"(NOT {value.sql})", BOOLEAN, value.label if _takes_not(node.this) else f"NOT {value.label}")


@_rule(*_COMPARISONS)
def _comparison(node: exp.Binary, names: Namespace) -> Value:
    operator, other = _COMPARISONS[type(node)], node.expression
    if isinstance(other, exp.Any | exp.All):
        return _quantified(translate(node.this, names), f"{operator} {other.key.upper()}", other.this, names)
    left, right = _operands(node, names)
    if isinstance(node.this, exp.Tuple) and len(node.this.expressions) == len(other.expressions):
        rows = [[translate(item, names) for item in row.expressions] for row in (node.this, other)]
        return _infix(predicates.compare_rows(rows[0], operator, rows[1]), left, operator, right)
    return _infix(predicates.compare(left, operator, right), left, operator, right)


def _quantified(left: Value, operator: str, rows: exp.Expr, names: Namespace) -> Value:
    """A comparison with each row of a subquery, or with each item of a list."""
    if not isinstance(rows, exp.Query):
        items = translate(rows, names)
        if operator == "= ANY":
            return call_function("array_has", [items, left], names)
        return _infix(build(BOOLEAN, f"{{0}} {operator} ({{1}})", left, items), left, operator, items)
    query = names.subquery(rows)
    label, sql = f"{left.label} {operator}", query.sql
    if len(query.columns) == 1:
        item = Value("_item", query.columns[0].type, plain=True)
        left, coerced = predicates.comparable([left, item])
        sql = sql if coerced is item else f"SELECT {coerced.sql} FROM ({sql}) AS _items(_item)"
    return Value(f"({left.sql} {operator} ({sql}))", BOOLEAN, label)


@_rule(exp.In)
def _membership(node: exp.In, names: Namespace) -> Value:
    expect_only(node, "this expressions query")
    left = translate(node.this, names)
    if query := node.args.get("query"):
        return _quantified(left, "IN", query, names)
    items = [translate(item, names) for item in node.expressions]
    label = f"{left.label} {_not(node)}IN {', '.join(item.label for item in items)}"
    left, *items = predicates.comparable([left, *items])
    return Value(f"({left.sql} IN ({listing(items)}))" if items else "false", BOOLEAN, label)


@_rule(exp.Between)
def _between(node: exp.Between, names: Namespace) -> Value:
    expect_only(node, "this low high")
    value, low, high = (translate(node.args[part], names) for part in ("this", "low", "high"))
    sql = fill("{0} BETWEEN {1} AND {2}", *predicates.comparable([value, low, high]))
    return Value(sql, BOOLEAN, f"{value.label} {_not(node)}BETWEEN {low.label} AND {high.label}")


@_rule(exp.Is)
def _is(node: exp.Is, names: Namespace) -> Value:
    value, state = _operands(node, names)
    sql = f"({value.sql} IS {'NOT ' if node.args.get('negate') else ''}{state.sql})"
    return Value(sql, BOOLEAN, f"{value.label} IS {_not(node)}{state.sql.upper()}")


@_rule(exp.Like, exp.ILike, exp.Escape)
def _like(node: exp.Binary, names: Namespace) -> Value:
    escape = translate(node.expression, names) if isinstance(node, exp.Escape) else None
    node = node.this if escape else node
    if not isinstance(node, exp.Like | exp.ILike):
        raise unsupported(node)
    text, pattern = _operands(node, names)
    operator = ("NOT " if node.args.get("negate") else "") + node.key.upper()
    result = _infix(predicates.like(text, operator, pattern, escape), text, operator, pattern)
    return result._replace(label=f"{result.label} CHAR '{escape.constant}'") if escape else result


@_rule(exp.RegexpLike, exp.RegexpILike)
def _regex_match(node: exp.Binary, names: Namespace) -> Value:
    text, pattern = _operands(node, names)
    flags = [literal("i")] if isinstance(node, exp.RegexpILike) else []
    operator = ("!~" if _not(node) else "~") + "*" * len(flags)
    return _infix(call_function("regexp_like", [text, pattern, *flags], names), text, operator, pattern)


@_rule(exp.SimilarTo)
def _similar_to(node: exp.SimilarTo, names: Namespace) -> Value:
    text, pattern = _operands(node, names)
    if pattern.constant is None or "%" in pattern.constant or "_" in pattern.constant:
        raise unsupported(node, "pond reads this pattern as a regular expression. Write LIKE, or ~ for that meaning.")
    return _infix(call_function("regexp_like", [text, pattern], names), text, f"{_not(node)}SIMILAR TO", pattern)


@_rule(exp.Case)
def _case(node: exp.Case, names: Namespace) -> Value:
    subject = [translate(node.this, names)] if node.this else []
    tests = [translate(branch.this, names) for branch in node.args["ifs"]]
    outcomes = [translate(branch.args["true"], names) for branch in node.args["ifs"]]
    outcomes += [translate(node.args["default"], names)] if node.args.get("default") else []
    words = [
        "CASE",
        *["{}"] * len(subject),
        *["WHEN {} THEN {}"] * len(tests),
        *["ELSE {}"] * (len(outcomes) - len(tests)),
    ]

    def write(heads: list[Value], results: list[Value], part: str) -> str:
        pairs = zip(heads[len(subject) :], results, strict=False)
        ordered = [*heads[: len(subject)], *(value for pair in pairs for value in pair), *results[len(tests) :]]
        return " ".join([*words, "END"]).format(*(getattr(value, part) for value in ordered))

    results = unify(outcomes, text_wins=True)
    heads = predicates.comparable([*subject, *tests]) if subject else tests
    return Value(f"({write(heads, results, 'sql')})", results[0].type, write([*subject, *tests], outcomes, "label"))


@_rule(exp.Subquery, exp.Select, exp.Union)
def _scalar_subquery(node: exp.Query, names: Namespace) -> Value:
    query = names.subquery(node)
    return Value(f"({query.sql})", query.columns[0].type, query.columns[0].name)


@_rule(exp.Exists)
def _exists(node: exp.Exists, names: Namespace) -> Value:
    return Value(f"(EXISTS ({names.subquery(node.this).sql}))", BOOLEAN, "EXISTS")


@_rule(exp.Tuple)
def _row(node: exp.Tuple, names: Namespace) -> Value:
    items = [translate(item, names) for item in node.expressions]
    kind = types.Type(f"STRUCT({', '.join(f'c{place} {item.type.sql}' for place, item in enumerate(items))})")
    return Value(f"({listing(items)})", kind, f"struct({','.join(item.label for item in items)})")


@_rule(exp.Bracket, exp.Dot)
def _subscript(node: exp.Expr, names: Namespace) -> Value:
    whole = translate(node.this, names)
    if isinstance(node, exp.Dot):
        return _member(whole, literal(name_of(node.expression)), names)
    if len(node.expressions) != 1:
        raise QueryError("a subscript takes one index")
    index = node.expressions[0]
    if not isinstance(index, exp.Slice):
        return _member(whole, translate(index, names), names)
    expect_only(index, "this expression")
    start = translate(index.this, names) if index.this else literal(1)
    end = translate(index.expression, names) if index.expression else literal(-1)
    sliced = call_function("array_slice", [whole, start, end], names)
    return sliced._replace(label=f"{whole.label}[{start.label}:{end.label}:Int64(1)]")


def _member(whole: Value, key: Value, names: Namespace) -> Value:
    kind = whole.type.item or names.statement.type_of(lambda parts: fill("{0}[{1}]", *parts), [whole, key])
    label = key.constant if isinstance(key.constant, str) else key.label
    return Value(f"({whole.sql})[{key.sql}]", kind, f"{whole.label}[{label}]")


@_rule(*calls.NODES)
def _call(node: exp.Expr, names: Namespace) -> Value:
    return calls.translate_call(node, names, translate)
