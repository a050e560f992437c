"""What the page asks of the store. Each runs in one of the server's workers, and gives something that JSON can hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

import msgspec

from agentlake.read.filters import Exactly, constant, values_of
from agentlake.read.schema import reserved_words
from agentlake.read.sessions import has_column, is_subagent
from agentlake.server.workers.bodies import Body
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
    #: An expression for the values to choose from, if they are not just those of the filter's column.
    values: str = ""


#: The filters beside the period, by their names in :mod:`agentlake.read.filters`. One that is listed here is on every
#: screen that has filters, and stays from one to the next. A value of the column itself matches only itself.
CHOICES = {
    "user": Choice("Person", "Everyone"),
    "repo": Choice("Repository", "All repositories"),
    "branch": Choice("Branch", "All branches"),
    "project": Choice("Project", "All projects"),
    "agent": Choice("Agent", "All agents", "split_part(source_agent, '/', 1)"),
    "model": Choice("Model", "All models"),
}


@dataclass(frozen=True)
class Having:
    """Keeps the rows that have the text in one of the columns, in any case."""

    text: str
    columns: list[str]


def query(lake: "Lake", sql: str, limit: int, **how: Any) -> dict[str, object]:
    """Every value is text, since a browser would round a long number."""
    result = lake.sql(sql, **how)
    page = result.head(limit, as_text=True)
    sizes = accumulate(sum(len(cell or "") for cell in row) for row in page.rows)
    rows = page.rows[: max(sum(size <= PAGE_CHARACTERS for size in sizes), 1)]
    return vars(page) | {"rows": rows, "warnings": result.warnings}


def report(lake: "Lake", limit: int, **question: Any) -> dict[str, object]:
    """With the ``names`` of the sessions in its rows."""
    lake = lake.pinned()
    page: dict[str, Any] = query(lake, statement(lake, **question), limit)
    if "session_id" in page["columns"] and "name" not in page["columns"]:
        place = page["columns"].index("session_id")
        page["names"] = _names_of(lake, [row[place] for row in page["rows"] if row[place]])
    return page


def statement(
    lake: "Lake",
    report: str,
    sort: str | None = None,
    descending: bool = False,
    having: Having | None = None,
    some: Sequence[str] = (),
    under: Sequence[str] | None = None,
    only: Sequence[str] = (),
    **question: Any,
) -> str:
    """Only rows are kept that are neither NULL nor zero in the columns that ``some`` names. ``only`` spares the
    work for all other columns, and gives the rows in any order unless there is a ``sort``.

    The list of sessions has no subagent whose parent it has. It has only those instead if ``under`` names the parents.
    """
    sql = lake.report_sql(report, compared=not only, **_as_chosen(question))
    if report == "sessions":
        heads = f"session_id <> head AND head IN ({', '.join(map(constant, under))})" if under else "session_id = head"
        family = {"sessions": sql, "is_subagent": is_subagent(lake.manifest), "name": _name(lake), "shown": heads}
        sql = Path(__file__).with_name("families.sql").read_text("utf-8").format(**family)
    tests = [f"{identifier(column)}::VARCHAR <> '0'" for column in some]
    if having:
        columns = ", ".join(map(identifier, having.columns))
        tests.append(f"contains(lower(concat_ws(' ', {columns})), lower({constant(having.text)}))")
    narrowed = f"\nWHERE {' AND '.join(tests)}" * bool(tests)
    order = f"\nORDER BY {identifier(sort)}{' DESC' * descending} NULLS LAST, 1, 2" if sort else ""
    selected = f"SELECT {', '.join(map(identifier, only))} " * bool(only)
    return f"{selected}FROM (\n{sql.rstrip()}\n){narrowed}{order}" if only or narrowed or order else sql


def catalog(lake: "Lake") -> dict[str, object]:
    from agentlake_engine.dialects import DIALECTS

    # A store of the first format has no activity tables until it is synced.
    has_activity = has_column(lake.manifest, "session_stats", "kind")
    offered = {name: each for name, each in CHOICES.items() if has_activity or name in ("project", "agent", "model")}
    lists = "".join(
        f", (SELECT list(DISTINCT {choice.values or column}) FROM {rows})"
        for choice, (column, rows) in zip(offered.values(), map(values_of, offered), strict=True)
    )
    [(earliest, *values)] = lake.sql(f"SELECT min(created_at){lists} FROM core.sessions").fetchall()
    filters = [
        {"name": name, "label": choice.label, "every": choice.every, "values": sorted(filter(None, found or ()))}
        for (name, choice), found in zip(offered.items(), values, strict=True)
    ]
    reserved = sorted(reserved_words().union(_SQLITE_WORDS.split()))
    return {
        "tables": lake.schema().tables,
        "dialects": DIALECTS,
        "reserved": reserved,
        "filters": filters,
        "earliest": earliest,
        "has_activity": has_activity,
        "has_meaning": lake.manifest.model is not None,
    }


def search(lake: "Lake", words: str, mode: str, **asked: Any) -> object:
    """None if there is no word to look for, which the page explains in its own terms."""
    from agentlake_engine.search.queries import plain_clauses
    from agentlake_engine.search.tokens import words_of

    if mode not in ("words", "any") or any(
        words_of(terms) for kind, terms in plain_clauses(words) if kind != "excluded"
    ):
        lake = lake.pinned()
        hits = lake.search(words, mode=mode, partial=True, **_as_chosen(asked))
        names = _names_of(lake, [key for hit in hits.hits for key in (hit.session_id, hit.root_session_id) if key])
        return {
            "hits": hits.hits,
            "total": hits.total,
            "partial": hits.partial,
            "warnings": hits.warnings,
            "names": names,
        }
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


def export(lake: "Lake", body: Body, session: str, **how: Any) -> None:
    lake.export_sessions(session, output=cast(BinaryIO, body), **how)


def _name(lake: "Lake") -> str:
    """What a session is called, from its row in the list of sessions."""
    return "coalesce(title, first_prompt)" if has_column(lake.manifest, "session_stats", "opening") else "first_prompt"


def _names_of(lake: "Lake", ids: list[str]) -> dict[str, str | None]:
    from agentlake.read.reports.relations import named_sessions

    sql = f"""
        WITH {named_sessions(lake, ())}
        SELECT session_id, {_name(lake)} FROM names WHERE session_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY 1"""
    return dict(lake.sql(sql, [ids]).fetchall()) if ids else {}


def _as_chosen(options: dict[str, Any]) -> dict[str, Any]:
    exact = {name for name, choice in CHOICES.items() if not choice.values}
    return {name: Exactly(value) if name in exact else value for name, value in options.items()}
