"""What a name in an expression means: a column, a named result, an outer query's column, or a constant."""

from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Column, Context
from agentlake_engine.dialects.sqlite.syntax.tree import Expression, Name
from agentlake_engine.dialects.sqlite.values import Value, constant
from agentlake_engine.schema import hints
from agentlake_engine.sql.text import folded_name

_TRUTHS = {"true": 1, "false": 0}


def resolve(name: Name, context: Context) -> Value:
    for level in context.levels():
        if column := level.column(name):
            if column.withheld:
                raise column.withheld()
            return column_value(column, level)
        if name.table is None and (expression := level.aliases.get(folded_name(name.column))):
            return replace(level, aliases={}).value(expression)
    if name.may_be_string:
        return constant(name.column)
    if name.table is None and folded_name(name.column) in _TRUTHS:
        return constant(_TRUTHS[folded_name(name.column)])
    tables = [relation.table for level in context.levels() for relation in level.relations if relation.table]
    written = f"{name.table}.{name.column}" if name.table else name.column
    raise hints.unknown_column(written, tables, context.statement.checked.manifest)


def column_value(column: Column, context: Context) -> Value:
    context.used.append(column)
    return context.stage.bare(column.value) if context.stage else column.value


def truth_word(expression: Expression, context: Context) -> bool | None:
    """What TRUE or FALSE says, if the expression is that word and no column has its name."""
    if not isinstance(expression, Name) or expression.table or expression.may_be_string:
        return None
    word = folded_name(expression.column)
    if word not in _TRUTHS or any(level.column(expression) for level in context.levels()):
        return None
    return word == "true"
