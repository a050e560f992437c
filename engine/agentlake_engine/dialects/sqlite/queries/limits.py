"""LIMIT and OFFSET, where a negative number means none."""

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import with_numeric_affinity
from agentlake_engine.dialects.sqlite.syntax.tree import Expression, Select
from agentlake_engine.dialects.sqlite.values import NUMBERS, macro, widen

#: DuckDB takes no larger limit.
_ENDLESS = 2**62


def limit_clause(select: Select, context: Context) -> str:
    clauses = (("LIMIT", select.limit), ("OFFSET", select.offset))
    return "".join(f" {word} {_row_count(count, context)}" for word, count in clauses if count)


def _row_count(expression: Expression, context: Context) -> str:
    value = with_numeric_affinity(context.value(expression))
    if isinstance(value.constant, int):
        return "NULL" if value.constant < 0 else str(min(value.constant, _ENDLESS))
    return f"(SELECT {macro('row_count', widen(value, value.classes | NUMBERS))})"
