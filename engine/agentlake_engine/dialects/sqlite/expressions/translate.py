"""Sends each kind of expression to its rewrite."""

from collections.abc import Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context, Resolved
from agentlake_engine.dialects.sqlite.conversions import affinity_of, as_integer, as_truth, cast, holds
from agentlake_engine.dialects.sqlite.expressions import arithmetic, choices, comparisons, names, subqueries
from agentlake_engine.dialects.sqlite.functions.calls import translate_call
from agentlake_engine.dialects.sqlite.replica.constants import evaluate
from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.values import INTEGER, Value, boolean, constant, typed
from agentlake_engine.errors import QueryError

_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "IS")
_ZERO = constant(0)


def translate_expression(expression: tree.Expression, context: Context) -> Value:
    if context.stage and (computed := context.stage.term(expression)):
        return computed
    match expression:
        case tree.Literal(scalar):
            return constant(scalar)
        case tree.Name():
            return names.resolve(expression, context)
        case Resolved(column):
            return names.column_value(column, context)
        case tree.Collate(operand, collation):
            return replace(context.value(operand), collation=collation, collation_stated=True)
        case tree.Cast(operand, type_name):
            value, affinity = context.value(operand), affinity_of(type_name or "NUMERIC")
            result = evaluate(f"CAST(? AS {affinity})", [value]) or cast(value, affinity)
            return replace(
                result, affinity=affinity, collation=value.collation, collation_stated=value.collation_stated
            )
        case tree.Operation("unary +", (operand,)):
            return replace(context.value(operand), affinity=None)
        case tree.Subquery(select):
            return subqueries.first_row(select, context)[0]
        case tree.Exists(select):
            return subqueries.exists(select, context)
    return _with_stated_collation(_compute(expression, context), expression)


def _compute(expression: tree.Expression, context: Context) -> Value:
    match expression:
        case tree.Call():
            return translate_call(expression, context)
        case tree.Case(conditions, results):
            branches = [*(_knowing(condition, context) for condition in conditions), context]
            return choices.case([*map(context.value, conditions)], [*map(translate_expression, results, branches)])
        case tree.In(operand, candidates):
            return _is_in(_row(operand, context), candidates, context)
        case tree.Operation("IS", (left, right)) if (word := names.truth_word(right, context)) is not None:
            return boolean(f"{as_truth(context.value(left))} IS NOT DISTINCT FROM {word}")
        case tree.Operation(operator, (left, right)) if operator in _COMPARISONS:
            return _compare_rows(operator, _row(left, context), _row(right, context))
        case tree.Operation("->" | "->>" as operator, operands):
            return translate_call(tree.Call(operator, operands), context)
        case tree.Operation(operator, operands):
            return _operate(operator, [*map(context.value, operands)])
    raise QueryError("row value misused")


def _knowing(condition: tree.Expression, context: Context) -> Context:
    tests = (test for test in tree.operands(condition, "AND") if isinstance(test, tree.Call))
    valid = tuple(context.value(test.arguments[0]).sql for test in tests if test.name == "json_valid")
    return replace(context, valid_json=context.valid_json + valid) if valid else context


def _operate(operator: str, operands: Sequence[Value]) -> Value:
    if operator in ("AND", "OR"):
        return _connect(operator, operands)
    if operator == "NOT":
        return boolean(f"NOT {as_truth(operands[0])}")
    if folded := evaluate(f"{operator[-1]} ?" if len(operands) == 1 else f"? {operator} ?", operands):
        return folded
    if operator == "unary -":
        return arithmetic.calculate("-", _ZERO, *operands)
    if operator == "unary ~":
        return typed(INTEGER, f"(~{as_integer(*operands)})")
    if operator == "||":
        return arithmetic.concatenate(*operands)
    if operator in arithmetic.BITWISE:
        return arithmetic.combine_bits(operator, *operands)
    return arithmetic.calculate(operator, *operands)


def _connect(operator: str, operands: Sequence[Value]) -> Value:
    if len(operands) == 1:
        return operands[0]
    return boolean(f" {operator} ".join(map(as_truth, operands)), f" {operator} ".join(map(holds, operands)))


def _row(expression: tree.Expression, context: Context) -> list[Value]:
    if isinstance(expression, tree.Subquery):
        return subqueries.first_row(expression.select, context)
    return [*map(context.value, expression.items if isinstance(expression, tree.Row) else [expression])]


def _compare_rows(operator: str, left: Sequence[Value], right: Sequence[Value]) -> Value:
    if len(left) == 1:
        return comparisons.compare(operator, left[0], right[0])
    rest = _compare_rows(operator, left[1:], right[1:])
    if operator in ("=", "IS", "<>"):
        return _connect("OR" if operator == "<>" else "AND", [comparisons.compare(operator, left[0], right[0]), rest])
    decided, tied = (comparisons.compare(test, left[0], right[0]) for test in (operator[0], "="))
    return _connect("OR", [decided, _connect("AND", [tied, rest])])


def _is_in(subject: list[Value], candidates: tuple[tree.Expression, ...] | tree.Select, context: Context) -> Value:
    if isinstance(candidates, tree.Select):
        return subqueries.is_in_query(subject, candidates, context)
    if len(subject) > 1 and candidates:
        return _connect("OR", [_compare_rows("=", subject, _row(row, context)) for row in candidates])
    return comparisons.is_in_list(subject[0], [*map(context.value, candidates)])


def _with_stated_collation(value: Value, expression: tree.Expression) -> Value:
    """A COLLATE anywhere inside an expression holds for the whole."""
    if not expression.collation_inside:
        return value
    return replace(value, collation=expression.collation_inside, collation_stated=True)
