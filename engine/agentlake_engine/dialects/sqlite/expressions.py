"""Expressions: what a name means, and which rewrite each operator and call goes to."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from agentlake_engine.dialects.sqlite import subqueries
from agentlake_engine.dialects.sqlite.context import Context, Resolved, misplaced_aggregate
from agentlake_engine.dialects.sqlite.conversions import affinity_of, as_integer, as_truth, cast, holds
from agentlake_engine.dialects.sqlite.functions import dates, general, json, numbers, patterns, printf, text  # noqa: F401
from agentlake_engine.dialects.sqlite.functions.aggregates import is_aggregate
from agentlake_engine.dialects.sqlite.functions.defined import call_macro
from agentlake_engine.dialects.sqlite.functions.registry import FUNCTIONS
from agentlake_engine.dialects.sqlite.functions.windows import translate_window
from agentlake_engine.dialects.sqlite.operators import arithmetic, choices, comparisons
from agentlake_engine.dialects.sqlite.replica.constants import evaluate
from agentlake_engine.dialects.sqlite.replica.sources import refused_full_text
from agentlake_engine.dialects.sqlite.rows import Column
from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.values import INTEGER, Junction, Value, boolean, constant, let_values, typed
from agentlake_engine.dialects.translating import folded
from agentlake_engine.errors import QueryError, UnsupportedError
from agentlake_engine.schema import hints
from agentlake_engine.sql.text import folded_name

_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "IS")
_ZERO = constant(0)
_TRUTHS = {"true": 1, "false": 0}


def translate_expression(expression: tree.Expression, context: Context) -> Value:
    if context.stage and (computed := context.stage.term(expression)):
        return computed
    match expression:
        case tree.Literal(scalar):
            return constant(scalar)
        case tree.Name():
            return _resolve(expression, context)
        case Resolved(column):
            return _column_value(column, context)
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
            return _translate_call(expression, context)
        case tree.Case(conditions, results):
            branches = [*(_knowing(condition, context) for condition in conditions), context]
            return choices.case([*map(context.value, conditions)], [*map(translate_expression, results, branches)])
        case tree.Chain(operands, operators):
            return folded([*map(context.value, operands)], [partial(_apply, each) for each in operators], let_values)
        case tree.In(operand, candidates):
            return _is_in(_row(operand, context), candidates, context)
        case tree.Operation("IS", (left, right)) if (word := _truth_word(right, context)) is not None:
            return boolean(f"{as_truth(context.value(left))} IS NOT DISTINCT FROM {word}")
        case tree.Operation(operator, (left, right)) if operator in _COMPARISONS:
            return _compare_rows(operator, _row(left, context), _row(right, context))
        case tree.Operation("->" | "->>" as operator, operands):
            return _translate_call(tree.Call(operator, operands), context)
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
    if known := evaluate(f"{operator[-1]} ?" if len(operands) == 1 else f"? {operator} ?", operands):
        return known
    if operator == "unary -":
        return arithmetic.calculate("-", _ZERO, *operands)
    if operator == "unary ~":
        return typed(INTEGER, f"(~{as_integer(*operands)})")
    if operator == "||":
        return arithmetic.concatenate(*operands)
    if operator in arithmetic.BITWISE:
        return arithmetic.combine_bits(operator, *operands)
    return arithmetic.calculate(operator, *operands)


def _apply(operator: str, left: Value, right: Value) -> Value:
    return _operate(operator, [left, right])


def _connect(operator: str, operands: Sequence[Value]) -> Value:
    if len(operands) == 1:
        return operands[0]
    truth, held = (f" {operator} ".join(map(form, operands)) for form in (as_truth, holds))
    return replace(boolean(truth, held), logic=Junction(operator, operands))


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


def _resolve(name: tree.Name, context: Context) -> Value:
    """A column, a named result, an outer query's column, or a constant."""
    for level in context.levels():
        if column := level.column(name):
            if column.withheld:
                raise column.withheld()
            return _column_value(column, level)
        if name.table is None and (expression := level.aliases.get(folded_name(name.column))):
            return replace(level, aliases={}).value(expression)
    if name.may_be_string:
        return constant(name.column)
    if name.table is None and folded_name(name.column) in _TRUTHS:
        return constant(_TRUTHS[folded_name(name.column)])
    tables = [relation.table for level in context.levels() for relation in level.relations if relation.table]
    written = f"{name.table}.{name.column}" if name.table else name.column
    raise hints.unknown_column(written, tables, context.statement.checked.manifest)


def _column_value(column: Column, context: Context) -> Value:
    context.used.append(column)
    return context.stage.bare(column.value) if context.stage else column.value


def _truth_word(expression: tree.Expression, context: Context) -> bool | None:
    """What TRUE or FALSE says, if the expression is that word and no column has its name."""
    if not isinstance(expression, tree.Name) or expression.table or expression.may_be_string:
        return None
    word = folded_name(expression.column)
    if word not in _TRUTHS or any(level.column(expression) for level in context.levels()):
        return None
    return word == "true"


def _translate_call(call: tree.Call, context: Context) -> Value:
    # The one clause that SQLite has not judged, since only its recent releases read it.
    if call.order and not is_aggregate(call):
        raise QueryError(f"ORDER BY may not be used with non-aggregate {call.name}()")
    if call.window:
        return translate_window(call, call.window, context)
    if is_aggregate(call):
        if context.stage is None:
            raise misplaced_aggregate(call)
        return context.stage.aggregate(call)
    if call.name in patterns.FULL_TEXT_FUNCTIONS:
        raise refused_full_text()
    arguments = [context.value(argument) for argument in call.arguments]
    if call.macro:
        return call_macro(call.name, arguments, context)
    if call.name in dates.TIME_ARGUMENT:
        arguments = dates.with_clock(call.name, arguments, context.statement.now)
    known = FUNCTIONS.get(call.name)
    if (known is None or known.folds) and (result := evaluate(_spelled(call), arguments)):
        return result
    if known is None:
        raise UnsupportedError(
            f"the function {call.name}() is not available on a snapshot's data",
            hint="The duckdb dialect may have an equivalent (--dialect duckdb).",
        )
    return known.rewrite(*arguments)


def _spelled(call: tree.Call) -> str:
    return f'"{call.name}"({", ".join("?" * len(call.arguments))})'
