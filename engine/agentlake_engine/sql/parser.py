"""Turns SQL into DuckDB's own parse tree and back."""

import re
import secrets
import sys
from typing import Any

import duckdb
import msgspec

from agentlake_engine.errors import LimitError, ParseError, RefusedError, SeveralStatementsError, UnsupportedError
from agentlake_engine.sql import tree
from agentlake_engine.sql.text import literal
from agentlake_engine.sql.tree import Node

READ_ONLY = "only one read-only query is allowed: SELECT, WITH, VALUES, DESCRIBE, SUMMARIZE, SHOW TABLES or EXPLAIN"

_GAP = r"(?:\s|--[^\n]*+|/\*.*?\*/)"
_EXPLAIN = re.compile(rf"{_GAP}*+EXPLAIN\b{_GAP}*+(?!QUERY\s+PLAN\b)(ANALY[SZ]E\b|\(\s*ANALY[SZ]E\s*\))?", re.I | re.S)
_PIVOT = re.compile(r"\bPIVOT(_WIDER)?\b", re.I)

#: DuckDB recurses through an expression, so this is bounded by the stack of a thread, and is no setting.
MAX_DEPTH = 1200
#: DuckDB writes each operation in parentheses, which its parser counts as another level.
DUCKDB_DEPTH = 2 * MAX_DEPTH + 200
#: Each level of an expression is several of JSON.
_TREE_DEPTH = 4 * DUCKDB_DEPTH
#: A shorter tree cannot be too deep for Python as it starts.
_SHALLOW_BYTES = 20_000
_PIECE_LEVELS = 150
_OPERATIONS = ("BETWEEN", "CASE", "CAST", "COMPARISON", "CONJUNCTION", "FUNCTION", "OPERATOR")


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
    try:
        return _unparse_whole(cursor, node)
    except duckdb.SerializationException:
        return _unparse_in_pieces(cursor, tree.copy(node))


def unparse_expression(cursor: duckdb.DuckDBPyConnection, node: Node) -> str:
    return unparse(cursor, tree.select(node)).removeprefix("SELECT ")


def _unparse_whole(cursor: duckdb.DuckDBPyConnection, node: Node) -> str:
    document = msgspec.json.encode({"error": False, "statements": [{"node": node}]}).decode()
    return _value(cursor, f"json_deserialize_sql({literal(document)})")


def _unparse_in_pieces(cursor: duckdb.DuckDBPyConnection, root: Node) -> str:
    """DuckDB reads a tree of 256 levels at most. What lies deeper is written apart, and put where its name stands."""
    pieces: list[tuple[Node, Node, str]] = []
    pending: list[tuple[Any, int]] = [(root, 0)]
    for item, level in pending:
        if level > _PIECE_LEVELS and type(item) is dict and (cut := _cut(item, f"piece_{secrets.token_hex(8)}")):
            pieces.append(cut)
            pending.append((cut[0], 0))
            continue
        children = item.values() if type(item) is dict else item
        pending += [(child, level + 1) for child in children if type(child) in (dict, list)]
    text = _unparse_whole(cursor, root)
    for piece, name, frame in pieces:
        before, after = (_unparse_whole(cursor, each).removeprefix(frame) for each in (name, piece))
        text = text.replace(before, after)
    return text


def _cut(node: Node, name: str) -> tuple[Node, Node, str] | None:
    """Leaves a name in a node's place. Gives a query of each of the two, and the text that these begin with."""
    piece = {key: value for key, value in node.items() if key != "alias"}
    named = tree.select(tree.column(name))
    if node.get("class") in _OPERATIONS:
        tree.overwrite(node, tree.column(name))
        return tree.select(piece), named, "SELECT "
    if "cte_map" in node:
        tree.overwrite(node, named)
        return piece, named, ""
    if node.get("type") == "JOIN" and node.keys().isdisjoint(("alias", "sample")):
        tree.overwrite(node, {"type": "BASE_TABLE", "table_name": name, "qualified_name": {"path": [name]}})
        return {**named, "from_table": piece}, {**named, "from_table": node}, f"SELECT {name} FROM "
    return None


def _decode(document: str) -> Node:
    if len(document) > _SHALLOW_BYTES and sys.getrecursionlimit() < _TREE_DEPTH:
        sys.setrecursionlimit(_TREE_DEPTH)
    try:
        parsed: Node = msgspec.json.decode(document)
    except RecursionError:
        raise too_deep() from None
    return parsed


def too_deep() -> LimitError:
    return LimitError(
        f"the statement is nested too deeply: the limit is {MAX_DEPTH:,} levels",
        hint="Each operator of a chain such as a + b + c is a level. Put parts of the chain in parentheses.",
    )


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
        return too_deep()
    return ParseError(message + _excerpt(sql, parsed.get("position")))


def _excerpt(sql: str, byte_position: str | None) -> str:
    if byte_position is None:
        return ""
    position = len(sql.encode()[: int(byte_position)].decode(errors="ignore"))
    number = sql.count("\n", 0, position) + 1
    before = f"LINE {number}: " + sql[:position].rpartition("\n")[2][-60:].replace("\t", " ")
    after = sql[position : position + 40].partition("\n")[0].rstrip()
    return f"\n{before}{after}\n{' ' * len(before)}^"
