"""Sends a call to its function's rewrite."""

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.functions import dates, general, json, numbers, patterns, printf, text  # noqa: F401
from agentlake_engine.dialects.sqlite.functions.aggregates import is_aggregate
from agentlake_engine.dialects.sqlite.functions.registry import FUNCTIONS
from agentlake_engine.dialects.sqlite.functions.windows import translate_window
from agentlake_engine.dialects.sqlite.queries.stages import misplaced_aggregate
from agentlake_engine.dialects.sqlite.replica.constants import evaluate
from agentlake_engine.dialects.sqlite.syntax.tree import Call
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.errors import UnsupportedError


def translate_call(call: Call, context: Context) -> Value:
    if call.window:
        return translate_window(call, call.window, context)
    if is_aggregate(call):
        if context.stage is None:
            raise misplaced_aggregate(call)
        return context.stage.aggregate(call)
    if call.name in patterns.FULL_TEXT_FUNCTIONS:
        raise patterns.refused_full_text()
    arguments = [context.value(argument) for argument in call.arguments]
    if call.name in dates.TIME_ARGUMENT:
        arguments = dates.with_clock(call.name, arguments, context.statement.now)
    known = FUNCTIONS.get(call.name)
    if (known is None or known.folds) and (folded := evaluate(_spelled(call), arguments)):
        return folded
    if known is None:
        raise UnsupportedError(
            f"the function {call.name}() is not available on a snapshot's data",
            hint="The duckdb dialect may have an equivalent (--dialect duckdb).",
        )
    return known.rewrite(*arguments)


def _spelled(call: Call) -> str:
    return f'"{call.name}"({", ".join("?" * len(call.arguments))})'
