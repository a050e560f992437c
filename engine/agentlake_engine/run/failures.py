"""Turns DuckDB's exceptions into errors that name the cause and the next thing to try."""

import re
from collections.abc import Sequence

import duckdb

from agentlake_engine.errors import (
    Error,
    OutOfMemoryError,
    ParseError,
    QueryError,
    RefusedError,
)
from agentlake_engine.schema import hints
from agentlake_engine.sql.parser import too_deep
from agentlake_engine.store.folder import Snapshot
from agentlake_engine.store.manifest import Table

_UNKNOWN_COLUMN = re.compile(
    r'Referenced column "?(?P<bare>.+?)"? (?:was )?not found'
    r'|"?(?P<table>[^"\s]+)"? does not have a column named "?(?P<of>[^"\n]+)'
)
_ADVICE = (
    (
        r"Malformed JSON",
        "json_extract and -> give JSON, in which a string keeps its quotes. To compare with plain text, use"
        " json_get_string(column, 'key', ...) or ->>. If the column itself may hold text that is not JSON,"
        " add WHERE json_valid(column).",
    ),
    (
        r"INT128.*out of range.*INT64",
        "Arrow and Parquet have no 128-bit integer. Cast the column to DOUBLE, DECIMAL(38, 0) or VARCHAR.",
    ),
    (r"contains_tokens\(|contains_one_token", "Write contains_tokens(text, 'words')."),
    (
        r"Function with name \"?json_",
        "JSON is read with json_extract(column, '$.path'), or json_get_string, json_get_int, json_get_float and"
        " json_get_bool(column, 'key', ...).",
    ),
    (
        r"Function with name \"?(datetime|julianday|unixepoch|iif|json_group_array|total)\b",
        "That is SQLite's function: use the sqlite dialect (--dialect sqlite).",
    ),
    (
        r"Function with name \"?(date_bin|to_char|approx_distinct|approx_percentile_cont|regexp_like|regexp_match)\b",
        "That is DataFusion's function: use the pond dialect (--dialect pond).",
    ),
)


def explain_failure(error: duckdb.Error, snapshot: Snapshot, tables: Sequence[Table]) -> Error:
    # What follows LINE quotes the planned statement, which is not the user's.
    message = re.sub(r"\s*\nLINE \d+:.*", "", str(error), flags=re.S).strip()
    if isinstance(error, duckdb.OutOfMemoryException):
        return OutOfMemoryError(
            f"the query ran out of memory: {message.splitlines()[0].removeprefix('Out of Memory Error: ')}",
            hint="Select fewer or shorter columns, filter earlier, or aggregate before sorting and joining.",
        )
    if "Max expression depth limit" in message[:60]:
        return too_deep()
    if isinstance(error, duckdb.PermissionException):
        return RefusedError(message)
    if isinstance(error, duckdb.ParserException):
        return ParseError(message.removeprefix("Parser Error: "))
    if isinstance(error, duckdb.BinderException) and (found := _UNKNOWN_COLUMN.search(message)):
        return hints.unknown_column(found["bare"] or f"{found['table']}.{found['of']}", tables, snapshot.manifest)
    files = (segment.file for table in tables for segment in table.segments)
    if _may_be_damage(error, message) and (damage := snapshot.store.read_failure(message, files)):
        return damage
    return QueryError(message, hint=next((hint for sign, hint in _ADVICE if re.search(sign, message)), None))


def _may_be_damage(error: duckdb.Error, message: str) -> bool:
    about_files = re.search(r"parquet|thrift|zstd|decompress|TProtocol|\bfile\b", message, re.I) is not None
    return about_files or type(error) in (duckdb.Error, duckdb.IOException, duckdb.InternalException)
