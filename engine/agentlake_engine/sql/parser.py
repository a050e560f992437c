"""Turns SQL into DuckDB's own parse tree and back."""

import re
import sys

import duckdb
import msgspec

from agentlake_engine.errors import LimitError, ParseError, RefusedError, SeveralStatementsError, UnsupportedError
from agentlake_engine.sql.text import literal
from agentlake_engine.sql.tree import Node

READ_ONLY = "only one read-only query is allowed: SELECT, WITH, VALUES, DESCRIBE, SUMMARIZE, SHOW TABLES or EXPLAIN"

_GAP = r"(?:\s|--[^\n]*+|/\*.*?\*/)"
_EXPLAIN = re.compile(rf"{_GAP}*+EXPLAIN\b{_GAP}*+(?!QUERY\s+PLAN\b)(ANALY[SZ]E\b|\(\s*ANALY[SZ]E\s*\))?", re.I | re.S)
_PIVOT = re.compile(r"\bPIVOT(_WIDER)?\b", re.I)
_TOO_DEEP = "the statement is nested too deeply"

#: DuckDB allows expressions 1,000 deep, and each level is several of JSON.
_TREE_DEPTH = 6000


def split_explain(sql: str) -> tuple[str, str]:
    """The statement's ``EXPLAIN`` or ``EXPLAIN ANALYZE``, if any, and the rest. DuckDB gives no tree of these."""
    found = _EXPLAIN.match(sql)
    if found is None:
        return "", sql
    return "EXPLAIN ANALYZE" if found[1] else "EXPLAIN", sql[found.end() :]


def parse(cursor: duckdb.DuckDBPyConnection, sql: str) -> Node:
    options = "skip_null := true, skip_empty := true, skip_default := true"
    parsed = _decode(_value(cursor, f"json_serialize_sql({literal(sql)}, {options})"))
    if parsed["error"]:
        raise _failure(sql, parsed)
    match parsed["statements"]:
        case []:
            raise ParseError("the statement is empty")
        case [statement]:
            node: Node = statement["node"]
            return node
    raise SeveralStatementsError("only one statement is allowed at a time")


def unparse(cursor: duckdb.DuckDBPyConnection, node: Node) -> str:
    document = msgspec.json.encode({"error": False, "statements": [{"node": node}]}).decode()
    return _value(cursor, f"json_deserialize_sql({literal(document)})")


def _decode(document: str) -> Node:
    try:
        parsed: Node = msgspec.json.decode(document)
    except RecursionError:
        if sys.getrecursionlimit() >= _TREE_DEPTH:
            raise LimitError(_TOO_DEEP) from None
        sys.setrecursionlimit(_TREE_DEPTH)
        return _decode(document)
    return parsed


def _value(cursor: duckdb.DuckDBPyConnection, expression: str) -> str:
    text: str = cursor.execute(f"SELECT {expression}").fetchall()[0][0]
    return text


def _failure(sql: str, parsed: Node) -> Exception:
    message = parsed["error_message"]
    if parsed["error_type"] == "not implemented" and "Only SELECT" in message:
        if _PIVOT.search(sql):
            return UnsupportedError(
                f"{READ_ONLY}; a PIVOT without a list of values needs several statements",
                hint="List the values: PIVOT tool_uses ON outcome IN ('ok', 'error') USING count(*).",
            )
        return RefusedError(READ_ONLY, hint="To write a result to a file, use `agentlake sql QUERY -o FILE`.")
    if "depth" in message.lower():
        return LimitError(f"{_TOO_DEEP}: {message.partition('. Use')[0]}")
    return ParseError(message + _excerpt(sql, parsed.get("position")))


def _excerpt(sql: str, byte_position: str | None) -> str:
    if byte_position is None:
        return ""
    position = len(sql.encode()[: int(byte_position)].decode(errors="ignore"))
    number = sql.count("\n", 0, position) + 1
    before = f"LINE {number}: " + sql[:position].rpartition("\n")[2][-60:].replace("\t", " ")
    after = sql[position : position + 40].partition("\n")[0].rstrip()
    return f"\n{before}{after}\n{' ' * len(before)}^"
