"""The SQL that finds a search's hits: a query for each mode, over each place that holds words."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from agentlake.read import Reader
from agentlake.read.filters import Filters, conditions
from agentlake.read.sessions import has_column
from agentlake_engine.errors import UsageError

if TYPE_CHECKING:
    from agentlake.read.wording import Terms

TITLE, HARNESS = "title", "injected"


class Place(NamedTuple):
    """A table that is searched, as ``found``. The row that says when and where is ``message``."""

    table: str
    text: str
    #: A hit's message, part, kind and tool.
    columns: str
    join: str = ""
    message: str = "found"
    #: A long output holds a few of any sentence's words by chance, so it counts for less than what was said.
    weight: float = 1


CONVERSATION = Place("messages", "search_text", "found.message_id, NULL, found.role, NULL")
TOOLS = Place(
    "parts",
    "variant_data",
    "found.message_id, found.id, found.type, found.tool_name",
    "JOIN core.messages AS message USING (session_id, message_id)",
    "message",
    weight=0.5,
)
INJECTED = Place("injected_texts", "text", f"found.message_id, NULL, '{HARNESS}', NULL", weight=0.5)
TITLES = Place(
    "session_stats",
    "title",
    f"'', NULL, '{TITLE}', NULL",
    """JOIN (SELECT session_id, started_at AS timestamp, project, source_agent, user_name, repo, root_session_id
        FROM core.session_stats
        QUALIFY row_number() OVER (PARTITION BY root_session_id, title ORDER BY started_at, session_id) = 1
    ) AS message USING (session_id)""",
    "message",
)
#: What each mode's query gives, and then ``score``.
COLUMNS = "session_id, message_id, part_id, kind, tool_name, timestamp, project, source_agent, root_session_id"


class Matching:
    """Writes the query of one search, and collects its parameters."""

    def __init__(self, lake: Reader, places: Sequence[Place], filters: Filters, timeout: float | None) -> None:
        self._lake, self._filters, self._timeout = lake, filters, timeout
        #: A store that was last synced by an earlier release lacks some places, and knows neither roots nor copies.
        self.knows_families = has_column(lake.manifest, "messages", "is_copy")
        self._places = [place for place in places if has_column(lake.manifest, place.table, place.text)]
        self.params: dict[str, Any] = {}

    def substring(self, text: str) -> str:
        if not text.strip():
            raise UsageError("there is no text to search for")
        part = self._param(text)

        def holding(place: Place) -> str:
            test = f"contains_shown(found.{place.text}, {part})"
            test = f"found.type IN ('tool_call', 'tool_result') AND body_{test}" if place is TOOLS else test
            return self._rows(place, f"core.{place.table}", "NULL::FLOAT", test)

        return self._union(holding)

    def terms(self, terms: "Terms") -> str:
        return self._union(lambda place: self._ranked(place, terms))

    def _ranked(self, place: Place, terms: "Terms") -> str:
        if place is TITLES:
            sql = "SELECT session_id, title FROM core.session_stats WHERE title IS NOT NULL"
            scores = terms.scores(dict(self._lake.sql(sql, timeout=self._timeout).fetchall()))
            ids, values = self._param([*scores]), self._param([*scores.values()])
            rows = f"(SELECT unnest({ids}::VARCHAR[]) AS session_id, unnest({values}::FLOAT[]) AS _score)"
        else:
            rows = f"fts('core.{place.table}', {self._param(terms.query())})"
        return self._rows(place, rows, f"found._score * {place.weight if terms.should or place is INJECTED else 1}")

    def _rows(self, place: Place, rows: str, score: str, *tests: str) -> str:
        message = place.message
        root = f"{message}.root_session_id" if self.knows_families else "NULL"
        own = [f"NOT {message}.is_copy"] * (self.knows_families and place in (CONVERSATION, TOOLS))
        return f"""FROM (
            SELECT found.session_id, {place.columns},
                   {message}.timestamp, {message}.project, {message}.source_agent, {root}, {score}
            FROM {rows} AS found {place.join}
            WHERE {" AND ".join([*conditions(self._filters, message), *own, *tests]) or "true"}
        ) AS hit({COLUMNS}, score)"""

    def _union(self, rows: Callable[[Place], str]) -> str:
        return " UNION ALL ".join(map(rows, self._places))

    def _param(self, value: object) -> str:
        self.params[name := f"p{len(self.params)}"] = value
        return f"${name}"
