"""``information_schema`` as pond shows it: the core tables in ``datafusion.public``, with Arrow's type names."""

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.namespace import Relation, name_columns
from agentlake_engine.dialects.pond.types import BIGINT, TEXT, UNSIGNED, Type
from agentlake_engine.store.manifest import CORE

CATALOG, SCHEMA = "datafusion", "public"

ARROW_NAMES = {
    types.TEXT: "Utf8",
    types.JSON: "LargeBinary",
    types.BLOB: "Binary",
    types.BOOLEAN: "Boolean",
    Type("TINYINT"): "Int8",
    Type("SMALLINT"): "Int16",
    types.INTEGER: "Int32",
    types.BIGINT: "Int64",
    types.FLOAT: "Float32",
    types.DOUBLE: "Float64",
    types.DATE: "Date32",
    Type("TIMESTAMP", scale=6, zone="UTC"): 'Timestamp(µs, "UTC")',
}
_NULLABLE = (
    "parent_session_id", "parent_message_id", "content", "search_text", "embedding_model", "tool_name", "call_id",
    "is_failure",
)  # fmt: skip
_TYPE_NAME = "".join(
    f" WHEN '{kind.sql.replace('TZ', ' WITH TIME ZONE')}' THEN '{name}'" for kind, name in ARROW_NAMES.items()
)
_REQUIRED = (
    f"table_schema = '{CORE}' AND table_name IN ('sessions', 'messages', 'parts') AND column_name NOT IN {_NULLABLE}"
)
_TABLE = {
    "table_catalog": (f"'{CATALOG}'", TEXT),
    "table_schema": (f"CASE table_schema WHEN '{CORE}' THEN '{SCHEMA}' ELSE table_schema END", TEXT),
    "table_name": ("table_name", TEXT),
}
_SIZES = ("character_maximum_length", "character_octet_length", "numeric_precision", "numeric_precision_radix")
_VIEWS = {
    "schemata": {
        "catalog_name": (f"'{CATALOG}'", TEXT),
        "schema_name": (f"CASE schema_name WHEN '{CORE}' THEN '{SCHEMA}' ELSE schema_name END", TEXT),
    },
    "tables": {**_TABLE, "table_type": ("table_type", TEXT)},
    "columns": {
        **_TABLE,
        "column_name": ("column_name", TEXT),
        "ordinal_position": ("ordinal_position - 1", UNSIGNED),
        "column_default": ("NULL", TEXT),
        "is_nullable": (f"CASE WHEN {_REQUIRED} THEN 'NO' ELSE 'YES' END", TEXT),
        "data_type": (f"CASE data_type{_TYPE_NAME} ELSE data_type END", TEXT),
        **dict.fromkeys((*_SIZES, "numeric_scale", "datetime_precision"), ("NULL", BIGINT)),
        "interval_type": ("NULL", TEXT),
    },
}


def catalog_view(name: str) -> Relation | None:
    if name not in _VIEWS:
        return None
    columns = _VIEWS[name].items()
    listed = ", ".join(f"({sql})::{kind.sql} AS {column}" for column, (sql, kind) in columns)
    return Relation(
        f"(SELECT {listed} FROM information_schema.{name})",
        name_columns([(column, kind) for column, (_, kind) in columns]),
    )
