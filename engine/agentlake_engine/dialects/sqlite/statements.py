"""Tells the kinds of statement apart, and translates the one that reads."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from agentlake_engine.dialects.base import Params, Scope, Translation
from agentlake_engine.dialects.sqlite.context import Context, SqliteStatement
from agentlake_engine.dialects.sqlite.conversions import as_result
from agentlake_engine.dialects.sqlite.expressions import translate_expression
from agentlake_engine.dialects.sqlite.functions.defined import called_macros
from agentlake_engine.dialects.sqlite.queries.constant_rows import rows_query
from agentlake_engine.dialects.sqlite.queries.select import translate_select
from agentlake_engine.dialects.sqlite.replica import catalog
from agentlake_engine.dialects.sqlite.replica.check import Checked
from agentlake_engine.dialects.sqlite.replica.database import READ_ONLY
from agentlake_engine.dialects.sqlite.rows import Query
from agentlake_engine.dialects.sqlite.syntax.parameters import bind_parameters
from agentlake_engine.dialects.sqlite.syntax.parser import Parser
from agentlake_engine.dialects.sqlite.syntax.tokens import Token, read_statement
from agentlake_engine.dialects.translating import refusing
from agentlake_engine.errors import ParseError, RefusedError, UnsupportedError

_WRITES = (
    *("ALTER", "ANALYZE", "ATTACH", "BEGIN", "COMMIT", "CREATE", "DELETE", "DETACH", "DROP", "END", "INSERT"),
    *("REINDEX", "RELEASE", "REPLACE", "ROLLBACK", "SAVEPOINT", "UPDATE", "VACUUM"),
)


def translate_statement(sql: str, params: Params, scope: Scope) -> Translation:
    tokens = read_statement(sql)
    _refuse_write(tokens)
    parser = Parser(sql, tokens, bind_parameters(tokens, params))
    with refusing("sqlite"):
        if answer := {"PRAGMA": catalog.answer_pragma, "EXPLAIN": catalog.answer_explain}.get(tokens[0].key):
            return _translation(rows_query(answer(parser, scope), "answer"))
        return _query(parser, scope)


def _query(parser: Parser, scope: Scope) -> Translation:
    parser.macros = called_macros(parser.tokens, scope)
    try:
        select = parser.statement()
    except ParseError as error:
        complaint = catalog.syntax_error(parser.sql, parser.tokens, parser.parameters, scope)
        if complaint:
            raise complaint if isinstance(complaint, ParseError) else error from None
        raise UnsupportedError(f"this syntax is not supported: {error.message}") from None
    checked = Checked(parser, scope)
    if rows := checked.answer():
        return _translation(rows_query(rows, "answer"))
    statement = SqliteStatement(checked, translate_expression, translate_select)
    return replace(_translation(translate_select(select, Context(statement))), lasting=statement.moment is None)


def _translation(query: Query) -> Translation:
    sql = query.select([as_result(value) for value in query.values], outermost=True)
    return Translation(sql, names=[column.name for column in query.columns])


def _refuse_write(tokens: Sequence[Token]) -> None:
    keys = [token.key for token in tokens]
    verb = keys[0]
    if verb == "WITH":
        # The verb follows the parenthesis that closes the last CTE.
        depth = 0
        for key, following in pairwise(keys):
            depth += (key == "(") - (key == ")")
            if key == ")" and depth == 0 and following not in (",", "AS"):
                verb = following
                break
    if verb in _WRITES:
        raise RefusedError("attempt to write a readonly database" if "RETURNING" in keys else READ_ONLY)
