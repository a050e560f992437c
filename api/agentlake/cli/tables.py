"""Lays out rows as a text table."""

import unicodedata
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from agentlake.terminal import one_line

if TYPE_CHECKING:
    from agentlake_engine.run.result import Result

TEXT_ROWS = 100
CELL_CHARACTERS = 120

_NUMBERS = ("BIGINT", "DECIMAL", "DOUBLE", "FLOAT", "HUGEINT", "INTEGER", "SMALLINT", "TINYINT", "UBIGINT", "UINTEGER")


def render_result(result: "Result", limit: int = TEXT_ROWS) -> str:
    """The first rows, and a line with the true total."""
    page = result.head(limit, as_text=True)
    if list(page.columns) == ["plan_type", "plan"]:
        return "\n".join(one_line(line) for _, plan in page.rows for line in str(plan).splitlines())
    rows = [["NULL" if cell is None else _clipped(cell) for cell in row] for row in page.rows]
    numbers = [position for position, kind in enumerate(page.types) if kind.startswith(_NUMBERS)]
    summary = f"{page.total:,} {'row' if page.total == 1 else 'rows'} in {page.elapsed_ms:,} ms"
    if page.truncated:
        summary += f"; showing the first {len(rows):,}. For all of them, use --format or -o."
    return f"{render_table(page.columns, rows, numbers)}\n({summary})"


def render_table(header: Sequence[str], rows: Sequence[Sequence[str]], right_aligned: Collection[int] = ()) -> str:
    lines = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - _width(cell))
        return padding + cell if position in right_aligned else cell + padding

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(line)).rstrip() for line in lines)


def _clipped(text: str) -> str:
    hidden = len(text) - CELL_CHARACTERS
    return f"{text[:CELL_CHARACTERS]}… [+{hidden:,} chars]" if hidden > 0 else text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
