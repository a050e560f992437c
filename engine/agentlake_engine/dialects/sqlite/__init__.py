"""SQLite's dialect: the same rows, types, order and column names, from DuckDB.

``syntax`` parses a statement and ``replica`` has SQLite itself judge and plan it, without data. ``queries``,
``expressions`` and ``functions`` then write DuckDB's SQL, knowing the storage classes that each value can have.
"""

import re
from typing import ClassVar

from agentlake_engine.dialects.base import Dialect, Params, Scope, Translation
from agentlake_engine.dialects.sqlite.functions.json import PATH_MACROS, PATH_READERS
from agentlake_engine.dialects.sqlite.functions.patterns import LIKE_MACROS
from agentlake_engine.dialects.sqlite.macros import load_macros
from agentlake_engine.dialects.sqlite.statements import translate_statement
from agentlake_engine.errors import Error, QueryError, UnsupportedError
from agentlake_engine.schema.extracts import ANY_KIND, HAS_NUL

_MALFORMED_HINT = (
    "Some text is not JSON. Add WHERE json_valid(column), or wrap the call in CASE WHEN json_valid(column)."
)
#: What the macros raise, which is already SQLite's text.
_RAISED = re.compile(r"Invalid Input Error: (unsupported: .*|datatype mismatch|JSON .*|json_object\(\) .*)")


class SqliteDialect(Dialect):
    name = "sqlite"
    settings: ClassVar = {
        "order_by_non_integer_literal": "true",
        # DuckDB takes a correlated query's rows for few, and would then search them by a nested loop.
        "asof_loop_join_threshold": "0",
    }
    macros = load_macros()
    json_as_text = True
    sees_hidden = True
    assumes_only_source = True
    has_own_explain = True
    path_functions = PATH_MACROS
    path_readers = PATH_READERS
    length_functions: ClassVar = {"sqlite_length": ANY_KIND.replace(HAS_NUL, "")}
    validity_functions = frozenset({"sqlite_json_valid"})
    time_functions: ClassVar = {"sqlite_text_moment": "sqlite_moment({0})"}
    like_functions = LIKE_MACROS

    def translate(self, sql: str, params: Params, scope: Scope) -> Translation:
        return translate_statement(sql, params, scope)

    def reword(self, error: Error) -> Error:
        return _in_sqlites_words(error)


def _in_sqlites_words(error: Error) -> Error:
    if type(error) is not QueryError:
        return error
    message = error.message
    if found := _RAISED.match(message):
        text = found[1].removeprefix("unsupported: ")
        return QueryError(text) if text == found[1] else UnsupportedError(text)
    if "Malformed JSON" in message:
        return QueryError("malformed JSON", hint=_MALFORMED_HINT)
    if re.search(r"INT128.*out of range|Overflow on abs", message):
        return QueryError("integer overflow", hint="total() adds without overflowing.")
    if re.search(r"Overflow in \w+ of", message):
        return UnsupportedError(
            "integer arithmetic went past 64 bits, where SQLite changes to real numbers",
            hint="Multiply an operand by 1.0 first.",
        )
    if "Failure in decode" in message:
        return UnsupportedError("a BLOB that is not UTF-8 cannot be read as text", hint="Use hex(column).")
    return error


DIALECT = SqliteDialect()
