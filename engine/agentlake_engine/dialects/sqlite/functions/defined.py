"""Calls of the macros in a store's ``views.sql``. Their bodies are DuckDB's SQL, which the planner puts in."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from agentlake_engine.dialects.base import Scope, Translation
from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import from_type
from agentlake_engine.dialects.sqlite.replica.sources import replica_of
from agentlake_engine.dialects.sqlite.syntax.tokens import Token
from agentlake_engine.dialects.sqlite.values import TYPES, Value
from agentlake_engine.errors import UnsupportedError
from agentlake_engine.sql.text import folded_name, identifier


def called_macros(tokens: Sequence[Token], scope: Scope) -> dict[str, str]:
    """The kind of each, by its name. A function of SQLite's own keeps its meaning."""
    names = {folded_name(token.content) for token, following in pairwise(tokens) if following.key == "("}
    kinds = {name: kind for name in names if (kind := scope.macro_kind(name))}
    own = replica_of(None, scope).run("SELECT name FROM pragma_function_list").rows if kinds else []
    return {name: kind for name, kind in kinds.items() if (name,) not in own}


def _plain(value: Value) -> str:
    """A bare number fits whichever integer type the macro's body wants."""
    return f"({value.constant})" if isinstance(value.constant, int) else value.sql


def call_macro(name: str, arguments: Sequence[Value], context: Context, keep: Callable[[str], str] = str) -> Value:
    """``keep`` gives the SQL by which the call's value is read."""
    if any(argument.dynamic for argument in arguments):
        raise UnsupportedError(f"the macro {name} cannot take values of several classes", "CAST the argument.")
    columns = {
        f"_{n}": TYPES[min(each.classes)] for n, each in enumerate(arguments) if each.classes and not each.is_constant
    }
    stand_ins = ", ".join(f"_{n}" if f"_{n}" in columns else _plain(each) for n, each in enumerate(arguments))
    nulls = "".join(f", NULL::{kind} AS {column}" for column, kind in columns.items())
    probe = Translation(f"SELECT {identifier(name)}({stand_ins}) FROM (SELECT 1{nulls})")
    [(_, kind)] = context.statement.checked.describe(probe)
    return from_type(keep(f"{identifier(name)}({', '.join(map(_plain, arguments))})"), kind)
