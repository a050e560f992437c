"""SQLite's dialect: the same rows, types, order and column names, from DuckDB.

``syntax`` parses a statement and ``replica`` has SQLite itself judge and plan it, without data. ``queries``,
``expressions`` and ``functions`` then write DuckDB's SQL, knowing the storage classes that each value can have.
"""

from typing import ClassVar

from agentlake_engine.dialects.base import Dialect, Params, Scope, Translation
from agentlake_engine.dialects.sqlite.failures import reword
from agentlake_engine.dialects.sqlite.functions.json import PATH_MACROS
from agentlake_engine.dialects.sqlite.functions.patterns import LIKE_MACROS
from agentlake_engine.dialects.sqlite.macros import load_macros
from agentlake_engine.dialects.sqlite.statements import translate_statement
from agentlake_engine.errors import Error


class SqliteDialect(Dialect):
    name = "sqlite"
    settings: ClassVar = {"order_by_non_integer_literal": "true"}
    macros = load_macros()
    json_as_text = True
    sees_hidden = True
    assumes_only_source = True
    has_own_explain = True
    path_functions = PATH_MACROS
    like_functions = LIKE_MACROS

    def translate(self, sql: str, params: Params, scope: Scope) -> Translation:
        return translate_statement(sql, params, scope)

    def reword(self, error: Error) -> Error:
        return reword(error)


DIALECT = SqliteDialect()
