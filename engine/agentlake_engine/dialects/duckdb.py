"""The ``duckdb`` dialect: DuckDB's own SQL, with pond's JSON getters."""

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.dialects.json_getters import GETTER_READERS, JSON_GETTERS


class DuckDBDialect(Dialect):
    name = "duckdb"
    macros = JSON_GETTERS
    path_readers = GETTER_READERS
    refuses_unused_params = True
    key_functions = frozenset(name for name in JSON_GETTERS if name.startswith("json_get"))


DIALECT = DuckDBDialect()
