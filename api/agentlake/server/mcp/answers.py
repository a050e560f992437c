"""The tasks behind agentlake's own tools. Each gives text that fits an agent's context, and says what it left out."""

from itertools import accumulate
from typing import TYPE_CHECKING, Any

from agentlake.terminal import one_line
from agentlake.text.readings import PARTIAL, hit_lines, hits_shown, schema_lines, table_lines, transcript_lines
from agentlake.text.tables import clipped, counted
from agentlake_engine.store.manifest import CORE

if TYPE_CHECKING:
    from agentlake.lake import Lake
    from agentlake_engine.run.result import Result

CHARACTERS = 80_000
CELL_CHARACTERS = 1000
MESSAGES = 50
MOST_HITS = 100
#: An agent's window wraps nothing, so this only keeps the lines whole.
_WIDTH = 10_000
#: For the lines around a table or a transcript.
_BODY_CHARACTERS = CHARACTERS - 2000


def sql(lake: "Lake", sql: str, limit: int, **how: Any) -> str:
    return _rows(lake.sql(sql, **how), limit, "aggregate, or page with ORDER BY and OFFSET")


def report(lake: "Lake", limit: int, **options: Any) -> str:
    return _rows(lake.report(**options), limit, "narrow it with the filters")


def search(lake: "Lake", limit: int = 20, by: str = "message", partial: bool = True, **options: Any) -> str:
    found = lake.search(limit=min(limit, MOST_HITS), by=by, partial=partial, **options)
    if found.total:
        summary = f"{hits_shown(found, by)}. Read one with lake_transcript(session, around=message).\n"
        summary = f"{PARTIAL} {summary}" if found.partial else summary
    else:
        summary = "No hits. Try fewer words, or substring=true to look inside words."
    warnings = (f"warning: {warning}" for warning in found.warnings)
    return "\n".join([summary, *warnings, *(line for hit in found.hits for line in hit_lines(hit))])


def transcript(lake: "Lake", limit: int | None = None, full: bool = False, **options: Any) -> str:
    if limit is None and not options.get("around"):
        limit = MESSAGES
    while True:
        page = lake.transcript(limit=limit, full=full, **options)
        text = "\n".join(transcript_lines(page, full=full, how_to_unclip="full=true"))
        if len(text) <= _BODY_CHARACTERS or len(page.messages) <= 1:
            break
        limit = len(page.messages) // 2
    end = page.offset + len(page.messages)
    return clipped(text, _BODY_CHARACTERS) + f" For the next page, pass offset={end}." * (end < page.total)


def schema(lake: "Lake", table: str | None = None, **options: Any) -> str:
    found = lake.schema(table, **options)
    lines = table_lines(found.tables[0], _WIDTH) if table else schema_lines(found.tables, found.macros, _WIDTH)
    last = [] if table else ["Name a table for its types, the meaning of each column, and example queries."]
    return "\n".join([*(f"warning: {warning}" for warning in found.warnings), *lines, *last])


def guide(lake: "Lake") -> str:
    """Our own tables in full, and the others in short."""
    tables = (found := lake.schema()).tables
    ours = ["\n".join(table_lines(table, _WIDTH)) for table in tables if table.schema == CORE]
    others = "\n".join(schema_lines([table for table in tables if table.schema != CORE], found.macros, _WIDTH))
    return "\n\n".join([f"The tables of snapshot {lake.manifest.id}, for lake_sql.", *ours, others])


def _rows(result: "Result", limit: int, for_the_rest: str) -> str:
    """Separated by tabs, which cost fewer tokens than padding and cannot occur in a cell."""
    page = result.head(limit, as_text=True)
    header, *rows = (
        "\t".join("NULL" if cell is None else one_line(clipped(cell, CELL_CHARACTERS)) for cell in row)
        for row in (page.columns, *page.rows)
    )
    sizes = accumulate(len(row) + 1 for row in rows)
    rows = rows[: max(sum(len(header) + size <= _BODY_CHARACTERS for size in sizes), 1)]
    rest = f"; showing the first {len(rows):,}. For the rest, {for_the_rest}" * (len(rows) < page.total)
    summary = f"{counted(page.total, 'row')} in {page.elapsed_ms:,} ms{rest}."
    return clipped("\n".join([summary, header, *rows]), CHARACTERS - 100)
