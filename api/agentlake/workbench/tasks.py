"""What the page asks of the store. Each runs in one of the server's workers, and gives something that JSON can hold."""

from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from agentlake.read.filters import Exactly
from agentlake.read.schema import reserved_words
from agentlake_engine.errors import UsageError
from agentlake_engine.limits import MIB
from agentlake_engine.sql.text import identifier

if TYPE_CHECKING:
    from agentlake.lake import Lake

#: A page of long rows ends early. No value is clipped, and the total stays true.
PAGE_CHARACTERS = 8 * MIB
#: What SQLite reserves and DuckDB does not.
_SQLITE_WORDS = "add alter autoincrement commit delete drop escape index insert nothing set transaction update"


class Choice(NamedTuple):
    label: str
    #: What choosing nothing is called.
    every: str
    #: An expression on ``sessions`` for the values to choose from.
    values: str
    #: Whether a value matches only itself, whatever the filter would do with typed text.
    exact: bool = True


#: The filters beside the period, by their names in :mod:`agentlake.read.filters`. One that is listed here is on every
#: screen that has filters, and stays from one to the next.
CHOICES = {
    "project": Choice("Project", "All projects", "project"),
    "agent": Choice("Agent", "All agents", "split_part(source_agent, '/', 1)", exact=False),
}


def query(lake: "Lake", sql: str, limit: int, **how: Any) -> dict[str, object]:
    """Every value is text, since a browser would round a long number."""
    result = lake.sql(sql, **how)
    page = result.head(limit, as_text=True)
    sizes = accumulate(sum(len(cell or "") for cell in row) for row in page.rows)
    rows = page.rows[: max(sum(size <= PAGE_CHARACTERS for size in sizes), 1)]
    return vars(page) | {"rows": rows, "warnings": result.warnings}


def report(lake: "Lake", limit: int, **question: Any) -> dict[str, object]:
    return query(lake, statement(lake, **question), limit)


def statement(lake: "Lake", report: str, sort: str | None = None, descending: bool = False, **question: Any) -> str:
    sql = lake.report_sql(report, **_as_chosen(question))
    if sort is None:
        return sql
    return f"FROM (\n{sql}\n)\nORDER BY {identifier(sort)}{' DESC' * descending} NULLS LAST, 1"


def catalog(lake: "Lake") -> dict[str, object]:
    from agentlake_engine.dialects import DIALECTS

    lists = "".join(f", list(DISTINCT {choice.values})" for choice in CHOICES.values())
    [(earliest, *values)] = lake.sql(f"SELECT min(created_at){lists} FROM core.sessions").fetchall()
    filters = [
        {"name": name, "label": choice.label, "every": choice.every, "values": sorted(filter(None, found or ()))}
        for (name, choice), found in zip(CHOICES.items(), values, strict=True)
    ]
    reserved = sorted(reserved_words().union(_SQLITE_WORDS.split()))
    return {
        "tables": lake.schema().tables,
        "dialects": DIALECTS,
        "reserved": reserved,
        "filters": filters,
        "earliest": earliest,
    }


def search(lake: "Lake", words: str, substring: bool, **asked: Any) -> object:
    """None if there is no word to look for, which the page explains in its own terms."""
    from agentlake_engine.search.queries import plain_clauses
    from agentlake_engine.search.tokens import words_of

    if substring or any(words_of(terms) for kind, terms in plain_clauses(words) if kind != "excluded"):
        hits = lake.search(words, substring=substring, **_as_chosen(asked))
        return {"hits": hits.hits, "total": hits.total}
    return None


def entries(lake: "Lake", wanted: list[Any], **asked: Any) -> object:
    from agentlake.read.entries import Wanted, render

    try:
        return render(lake, wanted=msgspec.convert(wanted, list[Wanted]), **asked)
    except msgspec.ValidationError as error:
        raise UsageError(f"Validation error: {error}") from None


def find(lake: "Lake", **asked: Any) -> object:
    from agentlake.read.entries import find

    return find(lake, **asked)


def _as_chosen(options: dict[str, Any]) -> dict[str, Any]:
    exact = {name for name, choice in CHOICES.items() if choice.exact}
    return {name: Exactly(value) if name in exact else value for name, value in options.items()}
