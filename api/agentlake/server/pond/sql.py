"""The tasks behind ``pond_sql`` and ``/v1/x/sql``."""

import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from rich.cells import cell_len

from agentlake.server.pond.values import as_json, as_text
from agentlake.server.workers.bodies import prepared

if TYPE_CHECKING:
    from agentlake.lake import Lake

TEXT_ROWS = 100
TABLE_BYTES = 80_000
CELL_CHARACTERS = 1000

_CLIPPED = "pond_get_message has a whole message, format=ndjson whole cells; or select a narrower path"
_OMITTED = (
    "To page, ORDER BY a unique key such as timestamp, message_id, and ask for the rows after the last one shown."
    " format=parquet or format=ndjson exports them all."
)
_DECODER = msgspec.json.Decoder(float_hook=Decimal)


def table_text(lake: "Lake", query: str) -> str:
    page = _first_rows(lake, query, TEXT_ROWS, as_text)
    total, elapsed = page["total"], page["elapsed_ms"]
    header, *rows = ([_cell(text) for text in row] for row in (page["columns"], *page["rows"]))
    if not rows:
        return f"0 rows ({elapsed} ms).\n{_table(header, rows)}"
    while len((table := _table(header, rows)).encode()) > TABLE_BYTES and len(rows) > 1:
        rows = rows[: len(rows) // 2]
    omitted = f"\n... {total - len(rows)} row(s) omitted. {_OMITTED}" if total > len(rows) else ""
    return f"{total} row(s) in {elapsed} ms; showing {len(rows)}.\n{table}{omitted}"


def rows_document(lake: "Lake", query: str, limit: int) -> dict[str, Any]:
    from agentlake_engine.run.subquery import distinct_names

    page = _first_rows(lake, query, limit, as_json)
    names = distinct_names(page["columns"]) if len(set(page["columns"])) < len(page["columns"]) else page["columns"]
    rows = [{name: value for name, value in zip(names, row, strict=True) if value is not None} for row in page["rows"]]
    summary = {"row_count": len(rows), "truncated": page["truncated"], "elapsed_ms": page["elapsed_ms"]}
    summary |= {"warnings": page["warnings"]} if "warnings" in page else {}
    return {"columns": names, "rows": rows, **summary}


def export(lake: "Lake", query: str, path: Path) -> tuple[int, list[str]]:
    """The number of rows, and the columns."""
    result = lake.sql(query, dialect="pond")
    return result.export(prepared(path), omit_nulls=True), result.columns


def _first_rows(lake: "Lake", query: str, limit: int, convert: Callable[[Any, Any], Any]) -> dict[str, Any]:
    import duckdb

    result = lake.sql(query, dialect="pond")
    page: dict[str, Any] = _DECODER.decode(result.to_json(limit))
    kinds = [duckdb.sqltype("VARCHAR" if name == "JSON" else name) for name in result.types]
    return page | {"rows": [list(map(convert, row, kinds)) for row in page["rows"]]}


def _cell(text: str) -> str:
    if len(text) > CELL_CHARACTERS:
        text = f"{text[:CELL_CHARACTERS]} [+{len(text) - CELL_CHARACTERS} chars - {_CLIPPED}]"
    return re.sub(r"\r\n|\r|\n", r"\\n", text)


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    rule = f"+{'+'.join('-' * (width + 2) for width in widths)}+"

    def line(row: list[str]) -> str:
        return (
            f"| {' | '.join(text + ' ' * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))} |"
        )

    return "\n".join([rule, line(header), rule, *map(line, rows), rule])
