"""The task behind ``pond_search`` and ``/v1/search``: conversations by BM25 or by meaning, grouped by session."""

from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import msgspec

from agentlake.read.sessions import is_subagent
from agentlake.server.pond.messages import Document, part_summaries, records
from agentlake_engine.errors import UsageError

if TYPE_CHECKING:
    from agentlake.lake import Lake

SNIPPET_CHARACTERS = 600
#: Shared among the sessions that are shown, of which each gets at least one.
_HITS = 200
#: By meaning every message matches a little, so only this many count for each session that is asked for.
_NEAREST = 20

_FILTERS = {
    "project_contains": "contains(project, $project_contains)",
    "project_regex": "regexp_matches(project, $project_regex)",
    "session_id": "session_id = $session_id",
    "source_agent": "starts_with(source_agent || '/', $source_agent || '/')",
    "from_date": "timestamp >= $from_date::DATE",
    "to_date": "timestamp < $to_date::DATE + 1",
}
_SCOPE = "SELECT count(search_text) FROM core.messages WHERE {scope}"
_FOUND = {
    "fts": "FROM fts('core.messages', $query) WHERE {scope}",
    "vector": """FROM semantic('core.messages', $query) WHERE {scope} AND _score > 0
        ORDER BY _score DESC, session_id, message_id LIMIT {nearest:d}""",
}
_RANKED = """
    WITH hits AS MATERIALIZED (SELECT session_id, message_id, timestamp, _score::DOUBLE AS score {found}), best AS (
        SELECT session_id, count(*) AS matched, max({key}) AS rank, count(*) OVER () AS sessions
        FROM hits GROUP BY session_id ORDER BY rank DESC, session_id LIMIT {sessions:d}
    )
    SELECT session_id, message_id, matched, sessions, (SELECT count(*) FROM hits) AS total,
           coalesce(score / (SELECT nullif(max(score), 0) FROM hits), 0) AS score
    FROM hits JOIN best USING (session_id)
    QUALIFY row_number() OVER (PARTITION BY session_id ORDER BY hits.{key} DESC, message_id) <= {each:d}
    ORDER BY rank DESC, session_id, timestamp DESC, message_id DESC"""
_TEXTS = """
    SELECT session_id, message_id, role, timestamp, search_text AS text FROM core.messages
    WHERE session_id IN ({}) AND message_id IN (SELECT unnest(?::VARCHAR[]))"""
_SESSIONS = """
    SELECT session_id, any_value(project) AS project, any_value(source_agent) AS source_agent,
           count(*) AS session_messages_count
    FROM core.messages WHERE session_id IN ({}) GROUP BY session_id"""


def leaves_out_subagents(filters: dict[str, str]) -> bool:
    return "session_id" not in filters and "/" not in filters.get("source_agent", "")


def search(lake: "Lake", query: str, mode: str, sort_by: str, limit: int, filters: dict[str, str]) -> Document:
    if mode == "vector" and lake.manifest.model is None:
        raise UsageError(
            "mode vector needs embeddings, and this store has none",
            hint="Use mode fts, or run `agentlake sync --embed`.",
        )
    conditions = [_FILTERS[name] for name in filters]
    conditions += [f"NOT ({is_subagent(lake.manifest)})"] * leaves_out_subagents(filters)
    scope = " AND ".join(conditions)
    key = "timestamp" if sort_by == "recency" else "score"
    found = _FOUND[mode].format(scope=scope, nearest=max(_HITS, _NEAREST * limit))
    ranked = _RANKED.format(found=found, key=key, sessions=limit, each=max(_HITS // limit, 1))
    asked = query if mode == "vector" else msgspec.json.encode({"match": {"terms": query}}).decode()
    hits = records(lake, ranked, {"query": asked, **filters})
    return {
        "sessions": _sessions(lake, hits, query) if hits else [],
        "matched_total": hits[0]["total"] if hits else 0,
        "searchable_in_scope": lake.sql(_SCOPE.format(scope=scope), filters).fetchall()[0][0],
        "has_more": bool(hits) and hits[0]["sessions"] > limit,
    }


def _sessions(lake: "Lake", hits: list[Document], query: str) -> list[Document]:
    """Texts are read only now, and only for the hits that are shown."""
    key_of = itemgetter("session_id", "message_id")
    ids = sorted({hit["session_id"] for hit in hits})
    marks = ", ".join("?" * len(ids))
    sessions = {row["session_id"]: row for row in records(lake, _SESSIONS.format(marks), ids)}
    texts = {key_of(row): row for row in records(lake, _TEXTS.format(marks), [*ids, [h["message_id"] for h in hits]])}
    summaries = part_summaries(lake, map(key_of, hits))

    def match(hit: Document) -> Document:
        message = {name: value for name, value in texts[key_of(hit)].items() if name != "session_id"}
        return message | {"text": _snippet(message["text"], query), "score": hit["score"]} | summaries[key_of(hit)]

    return [
        sessions[session_id] | {"matched_message_count": matched, "matches": [*map(match, its_hits)]}
        for (session_id, matched), its_hits in groupby(hits, itemgetter("session_id", "matched"))
    ]


def _snippet(text: str, query: str) -> str:
    from agentlake.read.snippets import snippet_of_words
    from agentlake_engine.search.tokens import fold_for_ranking

    # Quotes and minus signs mean nothing in pond's search.
    words = fold_for_ranking(query)
    return text if len(text) <= SNIPPET_CHARACTERS else snippet_of_words(text, words, SNIPPET_CHARACTERS).text
