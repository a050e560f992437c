"""Arithmetic, bitwise and concatenation operators, and subscripts."""

from sqlglot import exp

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.arithmetic import calculate
from agentlake_engine.dialects.pond.casts import cast, unify
from agentlake_engine.dialects.pond.functions import call_function
from agentlake_engine.dialects.pond.namespace import Namespace
from agentlake_engine.dialects.pond.rules import Rules, infix, operands
from agentlake_engine.dialects.pond.syntax import expect_only, name_of, unsupported
from agentlake_engine.dialects.pond.types import TEXT
from agentlake_engine.dialects.pond.values import Value, build, fill, literal
from agentlake_engine.errors import QueryError

RULES = Rules()

_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
#: DataFusion's name, DuckDB's form, and how tightly it binds in DataFusion.
_BITWISE = {
    exp.BitwiseAnd: ("&", "{0} & {1}", 3),
    exp.BitwiseXor: ("BIT_XOR", "xor({0}, {1})", 2),
    exp.BitwiseLeftShift: ("<<", "{0} << {1}", 2),
    exp.BitwiseRightShift: (">>", "{0} >> {1}", 2),
    exp.BitwiseOr: ("|", "{0} | {1}", 1),
}


@RULES.define(exp.Neg)
def _minus(node: exp.Neg, names: Namespace) -> Value:
    value = names.translate(node.this)
    if node.this.is_number and isinstance(node.this, exp.Literal):
        return literal(-value.constant)
    return Value(f"(- {value.sql})", value.type, f"(- {value.label})")


@RULES.define(*_ARITHMETIC)
def _arithmetic(node: exp.Binary, names: Namespace) -> Value:
    left, right = operands(node, names)
    operator = _ARITHMETIC[type(node)]
    return infix(calculate(left, operator, right), left, operator, right)


@RULES.define(*_BITWISE)
def _bitwise(node: exp.Binary, names: Namespace) -> Value:
    operator, template, binding = _BITWISE[type(node)]
    if type(node.this) in _BITWISE and _BITWISE[type(node.this)][2] < binding:
        raise unsupported(node, "Put parentheses around the bitwise operation that comes first.")
    left, right = operands(node, names)
    if not all(value.type.is_integer or value.type == types.NULL for value in (left, right)):
        raise unsupported(
            node, "Bitwise operators take integers, and ^ is exclusive or. For a power, write power(x, y)."
        )
    integers = unify([left, right])
    return infix(build(integers[0].type, template, *integers), left, operator, right)


@RULES.define(exp.DPipe)
def _concatenation(node: exp.DPipe, names: Namespace) -> Value:
    left, right = operands(node, names)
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
    expect_only(index, "this expression")
    start = names.translate(index.this) if index.this else literal(1)
    end = names.translate(index.expression) if index.expression else literal(-1)
    sliced = call_function("array_slice", [whole, start, end], names)
    return sliced._replace(label=f"{whole.label}[{start.label}:{end.label}:Int64(1)]")


def member(whole: Value, key: Value, names: Namespace) -> Value:
    kind = whole.type.item or names.statement.type_of(lambda parts: fill("{0}[{1}]", *parts), [whole, key])
    label = key.constant if isinstance(key.constant, str) else key.label
    return Value(f"({whole.sql})[{key.sql}]", kind, f"{whole.label}[{label}]")
