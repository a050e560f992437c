"""Lays out rows as a text table."""

import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from agentlake.terminal import one_line

if TYPE_CHECKING:
    from agentlake_engine.run.result import Page, Result

TEXT_ROWS = 100
CELL_CHARACTERS = 120
GAP = "  "

_NUMBERS = ("BIGINT", "DECIMAL", "DOUBLE", "FLOAT", "HUGEINT", "INTEGER", "SMALLINT", "TINYINT", "UBIGINT", "UINTEGER")
_NARROWEST_PROSE = 30


def render_result(result: "Result", limit: int = TEXT_ROWS) -> str:
    """The first rows, and a line with the true total."""
    page = result.head(limit, as_text=True)
    if list(page.columns) == ["plan_type", "plan"]:
        return "\n".join(one_line(line) for _, plan in page.rows for line in str(plan).splitlines())
    rows = [["NULL" if cell is None else clipped(cell) for cell in row] for row in page.rows]
    return f"{render_table(page.columns, rows, numeric_positions(page.types))}\n({summary_of(page)})"


def summary_of(page: "Page") -> str:
    summary = f"{counted(page.total, 'row')} in {page.elapsed_ms:,} ms"
    if page.truncated:
        summary += f"; showing the first {len(page.rows):,}. For all of them, use --format or -o."
    return summary


def numeric_positions(types: Sequence[str]) -> list[int]:
    return [position for position, kind in enumerate(types) if kind.startswith(_NUMBERS)]


def render_table(
    header: Sequence[str | list[str]],
    rows: Sequence[Sequence[str]],
    right_aligned: Collection[int] = (),
    wrap_last_at: int | None = None,
) -> str:
    """A heading may be a list of lines. With ``wrap_last_at``, the last column is prose that ends at that width."""
    headings = [[each] if isinstance(each, str) else each for each in header]
    depth = max(map(len, headings))
    above = zip(*([""] * (depth - len(heading)) + heading for heading in headings), strict=True)
    lines = [[one_line(cell) for cell in row] for row in (*above, *rows)]
    widths = [max(map(width_of, column)) for column in zip(*lines, strict=True)]
    if wrap_last_at:
        margin = sum(widths[:-1]) + len(GAP) * len(widths[:-1])
        widths[-1] = min(widths[-1], max(wrap_last_at - margin, _NARROWEST_PROSE))
        for line in lines:
            line[-1] = wrapped(line[-1], widths[-1]).replace("\n", "\n" + " " * margin)
    lines.insert(depth, ["-" * width for width in widths])

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - width_of(cell))
        return padding + cell if position in right_aligned else cell + padding

    return "\n".join(GAP.join(padded(*cell) for cell in enumerate(line)).rstrip() for line in lines)


def wrapped(text: str, width: int, lead: str = "") -> str:
    margin = " " * len(lead)
    return textwrap.fill(one_line(text), width, initial_indent=lead, subsequent_indent=margin, break_on_hyphens=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clipped(text: str, most: int = CELL_CHARACTERS) -> str:
    hidden = len(text) - most
    return f"{text[:most]}… [+{hidden:,} chars]" if hidden > 0 else text


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
