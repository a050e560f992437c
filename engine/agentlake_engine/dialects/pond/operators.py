"""Arithmetic, bitwise and concatenation operators, and subscripts."""

from collections.abc import Callable
from functools import partial

from sqlglot import exp

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.arithmetic import calculate
from agentlake_engine.dialects.pond.casts import cast, unify
from agentlake_engine.dialects.pond.functions import call_function
from agentlake_engine.dialects.pond.namespace import Namespace
from agentlake_engine.dialects.pond.rules import Rules, infix
from agentlake_engine.dialects.pond.syntax import check_length, name_of, unsupported
from agentlake_engine.dialects.pond.types import TEXT
from agentlake_engine.dialects.pond.values import Value, build, fill, listing, literal
from agentlake_engine.dialects.translating import folded
from agentlake_engine.errors import QueryError

RULES = Rules()

_ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
#: DataFusion's name, DuckDB's form, and how tightly it binds in DataFusion. A shift wraps around, as Rust's does.
_BITWISE: dict[type, tuple[str, str, int]] = {
    exp.BitwiseAnd: ("&", "{0} & {1}", 3),
    exp.BitwiseXor: ("BIT_XOR", "xor({0}, {1})", 2),
    exp.BitwiseLeftShift: (
        "<<",
        "((({0}::HUGEINT * (1::HUGEINT << ({1} & TOP)) + HALF) & (2 * HALF - 1)) - HALF)::KIND",
        2,
    ),
    exp.BitwiseRightShift: (">>", "({0} >> ({1} & TOP))::KIND", 2),
    exp.BitwiseOr: ("|", "{0} | {1}", 1),
}
_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
_CHAINED = (*_ARITHMETIC, *_BITWISE, exp.DPipe)


@RULES.define(exp.Neg)
def _minus(node: exp.Neg, names: Namespace) -> Value:
    value = names.translate(node.this)
    if node.this.is_number and isinstance(node.this, exp.Literal):
        return literal(-value.constant)
    return Value(f"(- {value.sql})", value.type, f"(- {value.label})")


@RULES.define(*_CHAINED)
def _chain(node: exp.Expr, names: Namespace) -> Value:
    """``a + b - c`` is a tree that grows to the left, and may be far deeper than Python or DuckDB can descend."""
    links = []
    while isinstance(node, _CHAINED):
        links.append(node)
        node = node.this
    check_length(len(links) + 1, "operands in a chain")
    links.reverse()
    operands = [names.translate(operand) for operand in (node, *(link.expression for link in links))]
    return folded(operands, [partial(_operate, link, names) for link in links], _let)


def _let(function: Callable[..., Value], *values: Value) -> Value:
    # A run inside another is shorter, so its names differ.
    named = [
        value if value.plain else value._replace(sql=f"_link{len(values)}_{place}", plain=True)
        for place, value in enumerate(values)
    ]
    passed = {name.sql: value for name, value in zip(named, values, strict=True) if name is not value}
    result = function(*named)
    if not passed:
        return result
    return result._replace(sql=f"invoke(lambda {', '.join(passed)}: {result.sql}, {listing(passed.values())})")


def _operate(node: exp.Expr, names: Namespace, left: Value, right: Value) -> Value:
    if operator := _ARITHMETIC.get(type(node)):
        return infix(calculate(left, operator, right), left, operator, right)
    return _bitwise(node, left, right) if type(node) in _BITWISE else _concatenation(node, left, right, names)


def _bitwise(node: exp.Expr, left: Value, right: Value) -> Value:
    operator, template, binding = _BITWISE[type(node)]
    if type(node.this) in _BITWISE and _BITWISE[type(node.this)][2] < binding:
        raise unsupported(node, "Put parentheses around the bitwise operation that comes first.")
    if not all(value.type.is_integer or value.type == types.NULL for value in (left, right)):
        raise unsupported(
            node, "Bitwise operators take integers, and ^ is exclusive or. For a power, write power(x, y)."
        )
    integers = unify([left, right])
    kind = integers[0].type
    top = _BITS.get(kind.sql, 64) - 1
    template = template.replace("TOP", str(top)).replace("HALF", f"{2**top}::HUGEINT").replace("KIND", kind.sql)
    return infix(build(kind, template, *integers), left, operator, right)


def _concatenation(node: exp.Expr, left: Value, right: Value, names: Namespace) -> Value:
    # The parser notes that operands of other types become text, as they do here.
    node.args.get("safe")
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
        return infix(literal(left.constant + right.constant), left, "||", right)
    return infix(build(TEXT, "{0} || {1}", cast(left, TEXT), cast(right, TEXT)), left, "||", right)


@RULES.define(exp.Bracket, exp.Dot)
def _subscript(node: exp.Expr, names: Namespace) -> Value:
    whole = names.translate(node.this)
    if isinstance(node, exp.Dot):
        return member(whole, literal(name_of(node.expression)), names)
    if len(node.expressions) != 1:
        raise QueryError("a subscript takes one index")
    index = node.expressions[0]
    if not isinstance(index, exp.Slice):
        return member(whole, names.translate(index), names)
    start = names.translate(index.this) if index.this else literal(1)
    end = names.translate(index.expression) if index.expression else literal(-1)
    sliced = call_function("array_slice", [whole, start, end], names)
    return sliced._replace(label=f"{whole.label}[{start.label}:{end.label}:Int64(1)]")


def member(whole: Value, key: Value, names: Namespace) -> Value:
    known = whole.type.item or dict(whole.type.fields).get(key.constant)
    kind = known or names.statement.type_of(lambda parts: fill("{0}[{1}]", *parts), [whole, key])
    label = key.constant if isinstance(key.constant, str) else key.label
    return Value(f"({whole.sql})[{key.sql}]", kind, f"{whole.label}[{label}]")
