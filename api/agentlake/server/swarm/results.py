"""The tasks behind ``db-query``: a result as agent-swarm writes it, for HTTP and for MCP."""

import math
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from agentlake_engine.errors import QueryError

if TYPE_CHECKING:
    from agentlake.lake import Lake

Document = dict[str, Any]

_DETAILS_KEPT = 1200
_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|_KEY)$")
#: A shorter value is likely to be an ordinary word too.
_SHORTEST_SECRET = 12
_RETRIEVAL = "Select fewer rows or columns, cut long text with substr(), or use POST /api/db-query."
#: Room for the names and punctuation of the MCP result around the text and the document.
_ENVELOPE_BYTES = 300


def tool_document(lake: "Lake", sql: str, params: list[Any], max_rows: int, max_bytes: int) -> Document:
    """The tool's structured content, within ``max_bytes`` together with its text."""
    found = http_document(lake, sql, params, max_rows)
    redact = _redactor()
    rows = [[redact(value) if isinstance(value, str) else value for value in row] for row in found["rows"]]
    total, elapsed = found["total"], found["elapsed"]
    lines = [" | ".join(map(_cell, row)) for row in (found["columns"], ["---"] * len(found["columns"]), *rows)]
    lines += [f"(Showing {len(rows)} of {total} rows)"] * (total > len(rows))
    whole = found | {
        "rows": rows,
        "truncated": total > len(rows),
        "success": True,
        "message": f"{total} row(s) in {elapsed}ms",
        "details": "\n".join([*lines, "", f"{total} rows in {elapsed}ms"]),
    }
    return whole if _size(whole) <= max_bytes else _cut(whole, max_bytes)


def text_of(document: Document) -> str:
    return f"{document['message']}\n\n{document['details']}"


def http_document(lake: "Lake", sql: str, params: list[Any], max_rows: int) -> Document:
    try:
        result = lake.sql(sql, _bound(params), dialect="sqlite")
        page = result.head(max_rows)
    except QueryError as error:
        # Scripts show only the message, and a note on a column that people often guess is too useful to lose.
        if any(note.text in (error.hint or "") for source in lake.manifest.sources for note in source.notes):
            raise type(error)(f"{error.message}. {error.hint}") from None
        raise
    rows = [[_as_javascript(value) for value in row] for row in page.rows]
    warnings = {"warnings": result.warnings} if result.warnings else {}
    return {"columns": page.columns, "rows": rows, "elapsed": page.elapsed_ms, "total": page.total, **warnings}


def _bound(value: Any) -> Any:
    """JavaScript has one kind of number, and binds a whole one as an integer."""
    match value:
        case list():
            return [_bound(each) for each in value]
        case dict():
            return {name: _bound(each) for name, each in value.items()}
    return _as_javascript(value)


def _as_javascript(value: Any) -> Any:
    if isinstance(value, float):
        return None if not math.isfinite(value) else int(value) if value.is_integer() and abs(value) < 2**53 else value
    return list(value) if isinstance(value, bytes) else value


def _cell(value: Any) -> str:
    return "NULL" if value is None else ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _redactor() -> Callable[[str], str]:
    """The secrets that a server knows are those of its own environment."""
    names = {value: name for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    secrets = sorted((value for value in names if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, secrets)))
    return (lambda text: pattern.sub(lambda found: f"[REDACTED:{names[found[0]]}]", text)) if secrets else str


def _size(document: Document) -> int:
    return len(msgspec.json.encode([document, text_of(document)])) + _ENVELOPE_BYTES


def _cut(whole: Document, max_bytes: int) -> Document:
    original = _size(whole)
    notice = f"\n(Cut to fit: the result has {original} bytes, and the limit is {max_bytes}. {_RETRIEVAL})"
    truncation = {"truncated": True, "originalBytes": original, "limitBytes": max_bytes, "retrieval": _RETRIEVAL}
    cut = whole | {"columns": [], "rows": [], "details": notice, "truncated": True, "truncation": truncation}

    def fill(key: str, items: Sequence[Any], suffix: Any) -> None:
        def size_with(count: int) -> int:
            return _size(cut | {key: items[:count] + suffix})

        cut[key] = items[: bisect_right(range(1, min(len(items), max_bytes) + 1), max_bytes, key=size_with)] + suffix

    fill("columns", whole["columns"], [])
    fill("details", whole["details"][:_DETAILS_KEPT], notice)
    fill("rows", whole["rows"], [])
    return cut
