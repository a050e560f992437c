"""The SQL that finds a search's hits: a query for each mode, over each place that holds words."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from agentlake.read import Reader
from agentlake.read.filters import Filters, conditions
from agentlake.read.sessions import has_column
from agentlake.read.wording import Terms, any_word, as_phrase, names_in, without_exclusions
from agentlake_engine.errors import UsageError
from agentlake_engine.search.vectors import EMBEDDED, is_embedded, require_model

TITLE, HARNESS = "title", "injected"
#: Of a blended score. The rest is BM25's.
_MEANING_SHARE = 0.7
#: How many of the nearest texts are blended. Their scores are stretched to run from 0 to 1, whatever the model.
_DEPTH = 1000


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
PLACES = {"all": (CONVERSATION, TITLES, TOOLS, INJECTED), "conversation": (CONVERSATION, TITLES), "tools": (TOOLS,)}
#: What each mode's query gives, and then ``score``.
COLUMNS = "session_id, message_id, part_id, kind, tool_name, timestamp, project, source_agent, root_session_id"


def place_of(kind: str, part_id: str | None) -> Place:
    return {TITLE: TITLES, HARNESS: INJECTED}.get(kind, CONVERSATION if part_id is None else TOOLS)


class Found(NamedTuple):
    #: The best hits, each by ``COLUMNS`` and ``score``.
    rows: list[dict[str, Any]]
    total: int
    warnings: tuple[str, ...]


class Matching:
    """Writes and runs the queries of one search."""

    def __init__(self, lake: Reader, places: Sequence[Place], filters: Filters, timeout: float | None) -> None:
        self._lake, self._filters, self._timeout = lake, filters, timeout
        #: A store that was last synced by an earlier release lacks some places, and knows neither roots nor copies.
        self._knows_families = has_column(lake.manifest, "messages", "is_copy")
        self._places = [place for place in places if has_column(lake.manifest, place.table, place.text)]
        self._params: dict[str, Any] = {}

    def with_substring(self, text: str, by: str, limit: int) -> Found:
        if not text.strip():
            raise UsageError("there is no text to search for")
        part = self._param(text)

        def holding(place: Place) -> str:
            test = f"contains_shown(found.{place.text}, {part})"
            test = f"found.type IN ('tool_call', 'tool_result') AND body_{test}" if place is TOOLS else test
            return self._rows(place, f"core.{place.table}", "NULL::FLOAT", test)

        return self._best(self._union(holding), by, limit)

    def with_terms(self, terms: Terms, by: str, limit: int) -> Found:
        return self._best(self._worded(terms), by, limit)

    def by_meaning(self, typed: str, by: str, limit: int) -> Found:
        """Looks further for as long as the nearest are all copies, or all in too few sessions."""
        require_model(manifest := self._lake.manifest)
        if CONVERSATION not in self._places:
            raise UsageError("tools' calls and results are not embedded", hint="Search them with --mode any.")
        depth, texts = _DEPTH, sum(table.rows for table in manifest.tables if is_embedded(table))
        while (found := self._best(self._blended(typed, depth), by, limit)).total < limit and depth < texts:
            depth *= 30
        return found

    def _best(self, found: str, by: str, limit: int) -> Found:
        order = "ORDER BY score DESC, timestamp DESC, session_id, message_id, part_id NULLS FIRST"
        if by == "session":
            if not self._knows_families:
                raise UsageError("this store does not know its root sessions yet", hint="Run `agentlake sync`.")
            found = f"FROM ({found}) QUALIFY row_number() OVER (PARTITION BY root_session_id {order}) = 1"
        sql = f"SELECT count(*) OVER (), {COLUMNS}, score FROM ({found}) {order} LIMIT {min(max(limit, 1), 2**62)}"
        result, self._params = self._lake.sql(sql, self._params, timeout=self._timeout), {}
        rows = result.fetchall()
        hits = [dict(zip(result.columns[1:], row[1:], strict=True)) for row in rows[:limit]]
        return Found(hits, rows[0][0] if rows else 0, result.warnings)

    def _worded(self, terms: Terms) -> str:
        def ranked(place: Place) -> str:
            weight = place.weight if terms.should or place is INJECTED else 1
            return self._rows(place, self._scored(place, terms), f"found._score * {weight}")

        return self._union(ranked)

    def _blended(self, typed: str, depth: int) -> str:
        """The ``depth`` nearest texts and all that have any word, by a blend of the two scores.

        What has the query's names, or else the whole query as a phrase, goes before all the rest. For a phrase, tools'
        bodies do so only if nobody said it, since they are full of common words.
        """
        terms, names = any_word(typed), names_in(typed)
        exact = (names if names.must else as_phrase(typed))._replace(must_not=terms.must_not)
        exact = exact._replace(must=(*exact.must, *terms.must))
        query = self._param(without_exclusions(typed))
        near = [self._near(place, query, terms, depth) for place in self._places if place.table in EMBEDDED]
        said = f"(part_id IS NULL AND kind <> '{HARNESS}')"
        lifted = "exact" if names.must else f"exact AND ({said} OR NOT bool_or(exact AND {said}) OVER ())"
        return f"""
            WITH near AS (FROM ({" UNION ALL ".join(near)}) ORDER BY score DESC LIMIT {depth}),
            scores AS (
                SELECT {COLUMNS}, score AS worded, 0 AS near, false AS exact FROM ({self._worded(terms)})
                UNION ALL SELECT {COLUMNS}, 0, 0, true FROM ({self._worded(exact)})
                UNION ALL SELECT {COLUMNS}, 0, coalesce((score - low) / nullif(high - low, 0), 1), false
                FROM near, (SELECT min(score) AS low, max(score) AS high FROM near)
            )
            SELECT {COLUMNS}, ({_MEANING_SHARE} * near + ({lifted})::INTEGER
                + (1 - {_MEANING_SHARE}) * coalesce(worded / nullif(max(worded) OVER (), 0), 0))::FLOAT AS score
            FROM (SELECT {COLUMNS}, max(worded) AS worded, max(near) AS near, bool_or(exact) AS exact
                FROM scores GROUP BY ALL)"""

    def _near(self, place: Place, query: str, terms: Terms, depth: int) -> str:
        """Phrases, exclusions and filters all apply before the cut. Without any, the engine makes the cut itself."""
        key = "session_id" if place is TITLES else "session_id, message_id"
        tests = [
            f"({', '.join(f'found.{name}' for name in key.split(', '))}) {test}"
            f" (SELECT {key} FROM {self._scored(place, wanted)})"
            for test, wanted in (("IN", Terms(terms.must)), ("NOT IN", Terms((), terms.must_not)))
            if any(wanted)
        ]
        rows = f"semantic('core.{place.table}', {query})"
        if place is CONVERSATION and not tests and not conditions(self._filters):
            named = "session_id, message_id, role, timestamp, project, source_agent, root_session_id, is_copy, _score"
            rows = f"(SELECT {named} FROM {rows} ORDER BY _score DESC LIMIT {depth})"
        return self._rows(place, rows, "found._score", *tests)

    def _scored(self, place: Place, terms: Terms) -> str:
        if place is not TITLES:
            return f"fts('core.{place.table}', {self._param(terms.query())})"
        # As text, since a statement with a list among its parameters is compiled anew for each run.
        scores = self._param(msgspec.json.encode(terms.scores(self._titles)).decode())
        return f"(SELECT key AS session_id, value::FLOAT AS _score FROM json_each({scores}))"

    @cached_property
    def _titles(self) -> dict[str, str]:
        sql = "SELECT session_id, title FROM core.session_stats WHERE title IS NOT NULL"
        return dict(self._lake.sql(sql, timeout=self._timeout).fetchall())

    def _rows(self, place: Place, rows: str, score: str, *tests: str) -> str:
        message = place.message
        root = f"{message}.root_session_id" if self._knows_families else "NULL"
        own = [f"NOT {message}.is_copy"] * (self._knows_families and place in (CONVERSATION, TOOLS))
        return f"""FROM (
            SELECT found.session_id, {place.columns},
                   {message}.timestamp, {message}.project, {message}.source_agent, {root}, {score}
            FROM {rows} AS found {place.join}
            WHERE {" AND ".join([*conditions(self._filters, message), *own, *tests]) or "true"}
        ) AS hit({COLUMNS}, score)"""

    def _union(self, rows: Callable[[Place], str]) -> str:
        return " UNION ALL ".join(map(rows, self._places))

    def _param(self, value: object) -> str:
        self._params[name := f"p{len(self._params)}"] = value
        return f"${name}"
