"""What the page asks of the store. Each runs in one of the server's workers, and gives something that JSON can hold."""

from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from agentlake_engine.limits import MIB

if TYPE_CHECKING:
    from agentlake.lake import Lake
    from agentlake_engine.run.result import Page

#: A page of long rows ends early. No value is clipped, and the total stays true.
PAGE_CHARACTERS = 8 * MIB

_CHOICES = """
    SELECT list(DISTINCT project ORDER BY project), list(DISTINCT agent ORDER BY agent), min(created_at)
    FROM (SELECT project, split_part(source_agent, '/', 1) AS agent, created_at FROM core.sessions)"""


def query(lake: "Lake", sql: str, limit: int, **how: Any) -> "Page":
    """Every value is text, since a browser would round a long number."""
    page = lake.sql(sql, **how).head(limit, as_text=True)
    sizes = accumulate(sum(len(cell or "") for cell in row) for row in page.rows)
    return replace(page, rows=page.rows[: max(sum(size <= PAGE_CHARACTERS for size in sizes), 1)])


def report(lake: "Lake", limit: int, **question: Any) -> "Page":
    return query(lake, statement(lake, **question), limit)


def statement(lake: "Lake", report: str, **question: Any) -> str:
    return lake.report_sql(report, **question)


def catalog(lake: "Lake") -> dict[str, object]:
    from agentlake_engine.dialects import DIALECTS

    [(projects, agents, earliest)] = lake.sql(_CHOICES).fetchall()
    tables = lake.schema().tables
    return {
        "tables": tables,
        "dialects": DIALECTS,
        "projects": projects or [],
        "agents": agents or [],
        "earliest": earliest,
    }


def search(lake: "Lake", **asked: Any) -> object:
    return lake.search(**asked)


def transcript(lake: "Lake", with_system: bool, **asked: Any) -> object:
    return lake.transcript(full=with_system, **asked)
