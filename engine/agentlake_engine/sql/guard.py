"""The first layer of the guard: allows only the nodes of a query that reads tables.

Being a SELECT is not enough. In DuckDB a CTE can hold a COPY or a DELETE, and a table function can read any file.
"""

from collections.abc import Collection

from agentlake_engine.errors import QueryError, RefusedError
from agentlake_engine.sql.parser import READ_ONLY
from agentlake_engine.sql.references import SEARCH_FUNCTIONS, references
from agentlake_engine.sql.tree import Node, walk

#: These make rows from their arguments alone.
TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")

_QUERIES = frozenset({"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"})
_RELATIONS = frozenset(
    {"BASE_TABLE", "EMPTY", "EXPRESSION_LIST", "JOIN", "PIVOT", "SHOW_REF", "SUBQUERY", "TABLE_FUNCTION"}
)
_RELATION_SLOTS = {"SELECT_NODE": ("from_table",), "JOIN": ("left", "right"), "PIVOT": ("source",)}
#: These read settings or the catalog, change state, wait, or bind SQL that the guard has not seen.
_REFUSED_FUNCTIONS = frozenset(
    "current_query current_setting currval get_block_size getenv getvariable json_deserialize_sql json_serialize_plan"  # noqa: SIM905
    " json_serialize_sql nextval pg_get_constraintdef pg_get_viewdef pg_sleep setseed setval sleep_ms write_log".split()
)


def guard(root: Node, scans: Collection[str] | None = None) -> None:
    """Raises unless the query only reads. With ``scans``, it is the final one, and reads only those and its CTEs."""
    for node in walk(root):
        kind = node.get("type")
        if not isinstance(kind, str):
            continue
        if kind.endswith("_NODE") and kind not in _QUERIES:
            raise RefusedError(f"{READ_ONLY}; this one holds a {kind.split('_')[0]}")
        for slot in _RELATION_SLOTS.get(kind, ()):
            if node[slot]["type"] not in _RELATIONS:
                raise RefusedError(f"{READ_ONLY}; this one reads from a {node[slot]['type']}")
        if kind == "TABLE_FUNCTION":
            _check_table_function(node["function"].get("function_name", "").lower(), final=scans is not None)
        if node.get("function_name", "").lower() in _REFUSED_FUNCTIONS:
            raise RefusedError(f"the function {node['function_name']} is not allowed: a query reads tables only")
    if scans is not None:
        _check_only_reads(root, scans)


def _check_table_function(name: str, *, final: bool) -> None:
    if name in TABLE_FUNCTIONS or (name in SEARCH_FUNCTIONS and not final):
        return
    raise RefusedError(
        f"the table function {name} is not allowed: a query reads the snapshot's tables, and no file or setting",
        hint=f"Allowed are {', '.join(sorted(SEARCH_FUNCTIONS + TABLE_FUNCTIONS))}."
        " information_schema.tables and information_schema.columns describe the tables.",
    )


def _check_only_reads(root: Node, scans: Collection[str]) -> None:
    for reference in references(root):
        if reference.node["type"] != "BASE_TABLE" or reference.path[-1] not in scans or len(reference.path) > 1:
            raise QueryError(f"the name {'.'.join(reference.path)} cannot be read here")
