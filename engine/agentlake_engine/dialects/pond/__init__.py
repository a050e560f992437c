"""The ``pond`` dialect: DataFusion's SQL with pond's functions.

Most differences from DuckDB depend on types, so the translation types each expression as DataFusion would, and writes
SQL that spells out every conversion.
"""

from collections.abc import Mapping
from typing import ClassVar

from agentlake_engine.dialects.base import Dialect, Params, Scope, Translation
from agentlake_engine.dialects.json_getters import JSON_GETTERS
from agentlake_engine.dialects.pond import arithmetic, casts, rendering
from agentlake_engine.dialects.pond.expressions import translate_expression
from agentlake_engine.dialects.pond.functions import json_paths, lists
from agentlake_engine.dialects.pond.namespace import Namespace, PondStatement
from agentlake_engine.dialects.pond.queries import translate_query
from agentlake_engine.dialects.pond.syntax import parse_query
from agentlake_engine.errors import LimitError


class Pond(Dialect):
    name = "pond"
    macros: ClassVar[Mapping[str, str]] = (
        JSON_GETTERS | json_paths.MACROS | lists.MACROS | arithmetic.MACROS | casts.MACROS | rendering.MACROS
    )
    case_sensitive_tokens = True
    json_as_text = True
    iso_durations = True
    path_functions = frozenset({"pond_json_extract"})
    key_functions = frozenset({"json_get", "json_get_string", "json_get_int", "json_get_float", "json_get_bool"})

    def translate(self, sql: str, params: Params, scope: Scope) -> Translation:
        untouched = super().translate(sql, params, scope)
        try:
            tree = parse_query(sql)
            if tree is None:
                # The guard runs DESCRIBE and SHOW, and refuses the rest by name.
                return untouched
            statement = PondStatement(scope, untouched.params, translate_query, translate_expression)
            query = translate_query(tree, Namespace(statement))
        except RecursionError:
            raise LimitError("the query is nested too deeply", hint="Name its inner parts in a WITH clause.") from None
        return Translation(query.sql, names=[column.name for column in query.columns])


DIALECT = Pond()
