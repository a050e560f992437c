"""The ``pond`` dialect: DataFusion's SQL with pond's functions.

Most differences from DuckDB depend on types, so the translation types each expression as DataFusion would, and writes
SQL that spells out every conversion.
"""

import re
from collections.abc import Mapping
from typing import ClassVar

from agentlake_engine.dialects.base import Dialect, Params, PathReader, Scope, Translation
from agentlake_engine.dialects.json_getters import GETTER_READERS, JSON_GETTERS
from agentlake_engine.dialects.pond import arithmetic, casts, rendering
from agentlake_engine.dialects.pond.expressions import translate_expression
from agentlake_engine.dialects.pond.functions import json_paths, lists
from agentlake_engine.dialects.pond.namespace import Namespace, PondStatement
from agentlake_engine.dialects.pond.queries import translate_query
from agentlake_engine.dialects.pond.syntax import DUCKDB_HINT, parse_query, reading_all_of
from agentlake_engine.dialects.translating import refusing
from agentlake_engine.errors import Error, QueryError, UnsupportedError

#: Failures of statements that pond may well run. The last is a time with nanoseconds that is read by a format.
_DUCKDB_LACKS = re.compile(
    r"^Invalid Input Error: unsupported: (?P<ours>.*)|^Out of Range Error: Overflow in|an interval of months"
    r"|Unimplemented type for cast|^Binder Error: .*(is|are) not (supported|implemented)|^Binder Error: TRY can not"
    r'|Could not parse string "[^"]*\.\d{7}.*%f'
)


class Pond(Dialect):
    name = "pond"
    settings: ClassVar = {"order_by_non_integer_literal": "true"}
    macros: ClassVar[Mapping[str, str]] = (
        JSON_GETTERS | json_paths.MACROS | lists.MACROS | arithmetic.MACROS | casts.MACROS | rendering.MACROS
    )
    case_sensitive_tokens = True
    json_as_text = True
    iso_durations = True
    path_functions = frozenset({"pond_json_extract"})
    path_readers: ClassVar = {**GETTER_READERS, "pond_json_extract": PathReader()}
    key_functions = frozenset({"json_get", "json_get_string", "json_get_int", "json_get_float", "json_get_bool"})

    def translate(self, sql: str, params: Params, scope: Scope) -> Translation:
        untouched = super().translate(sql, params, scope)
        with refusing(self.name):
            tree = parse_query(sql)
            if tree is None:
                # The guard runs DESCRIBE and SHOW, and refuses the rest by name.
                return untouched
            statement = PondStatement(scope, untouched.params, translate_query, translate_expression)
            with reading_all_of(tree):
                query = translate_query(tree, Namespace(statement))
        return Translation(query.sql, names=[column.name for column in query.columns], lasting=True)

    def reword(self, error: Error) -> Error:
        if type(error) is QueryError and (found := _DUCKDB_LACKS.search(error.message)):
            return UnsupportedError(found["ours"] or error.message, hint=error.hint or DUCKDB_HINT)
        return error


DIALECT = Pond()
