"""Finds words or a substring in conversations and in tools' calls and results."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from agentlake.read.moments import Moment, parse_moment
from agentlake.read.snippets import Span, snippet_of_substring, snippet_of_words
from agentlake_engine.errors import UsageError
from agentlake_engine.search.documents import BODY_KEYS, strings_in, without_payloads
from agentlake_engine.search.queries import plain_clauses
from agentlake_engine.search.tokens import words_of

if TYPE_CHECKING:
    from agentlake.lake import Lake

Within = Literal["all", "conversation", "tools"]


@dataclass(frozen=True)
class Hit:
    session_id: str
    message_id: str
    #: None for a hit in the conversation.
    part_id: str | None
    #: The message's role, or ``tool_call`` or ``tool_result``.
    kind: str
    tool_name: str | None
    timestamp: datetime
    project: str
    source_agent: str
    #: BM25. Substring hits have none, and come newest first.
    score: float | None
    snippet: str = ""
    highlights: tuple[Span, ...] = ()


@dataclass(frozen=True)
class Hits:
    hits: list[Hit]
    total: int
    snapshot: str


@dataclass(frozen=True)
class _Place:
    """One of the two tables that are searched, as ``found``. Its message is ``message``."""

    table: str
    text: str
    columns: str
    join: str
    message: str


_CONVERSATION = _Place("messages", "search_text", "NULL, found.role, NULL", "", "found")
_TOOLS = _Place(
    "parts",
    "variant_data",
    "found.id, found.type, found.tool_name",
    "JOIN core.messages AS message USING (session_id, message_id)",
    "message",
)
_PLACES: dict[str, tuple[_Place, ...]] = {
    "all": (_CONVERSATION, _TOOLS),
    "conversation": (_CONVERSATION,),
    "tools": (_TOOLS,),
}
# The stored JSON spells a line break \n, so its text only proposes the rows. Their decoded strings decide.
_IN_DECODED_BODY = """found.type IN ('tool_call', 'tool_result') AND EXISTS (
    SELECT 1 FROM json_tree(found.variant_data) AS node
    WHERE node.type = 'VARCHAR' AND regexp_matches(node.fullkey, '^[$][.](params|result)')
      AND contains(lower(node.atom ->> '$'), lower($substring)))"""


def search(
    lake: "Lake",
    words: str,
    *,
    substring: bool = False,
    within: Within = "all",
    project: str | None = None,
    agent: str | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    limit: int = 20,
    timeout: float | None = None,
) -> Hits:
    """The best hits that have all the words and "phrases" and none of the -exclusions.

    ``project`` is any part of the project's path. ``agent`` takes in its subagents.
    """
    if within not in _PLACES or limit < 0:
        raise UsageError(f"search takes a limit of zero or more, within one of {', '.join(_PLACES)}")
    if not (words.strip() if substring else words_of(words)):
        raise UsageError("there is no word to search for", hint="To find punctuation, search with --substring.")
    lake = lake.pinned()
    filters = {
        "project": project,
        "agent": agent,
        "since": since and parse_moment(since).isoformat(),
        "until": until and parse_moment(until, end=True).isoformat(),
    }
    found: list[Hit] = []
    total = 0
    for place in _PLACES[within]:
        sql, params = _query(place, words, substring, {name: value for name, value in filters.items() if value})
        rows = lake.sql(f"{sql} LIMIT {min(max(limit, 1), 2**62)}", params, timeout=timeout).fetchall()
        total += rows[0][0] if rows else 0
        found += [Hit(*row[1:]) for row in rows]
    best = sorted(found, key=lambda hit: (hit.score or 0, hit.timestamp), reverse=True)[:limit]
    texts = _texts(lake, best, timeout)
    shown = words if substring else " ".join(terms for kind, terms in plain_clauses(words) if kind != "excluded")
    cut = snippet_of_substring if substring else snippet_of_words
    snippets = [cut(texts[hit.session_id, hit.message_id, hit.part_id], shown) for hit in best]
    hits = [replace(hit, snippet=s.text, highlights=tuple(s.highlights)) for hit, s in zip(best, snippets, strict=True)]
    return Hits(hits, total, lake.manifest.id)


def _query(place: _Place, words: str, substring: bool, filters: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    message = place.message
    tests = {
        "project": f"contains(lower({message}.project), lower($project))",
        "agent": f"starts_with({message}.source_agent || '/', $agent || '/')",
        "since": f"{message}.timestamp >= $since::TIMESTAMPTZ",
        "until": f"{message}.timestamp < $until::TIMESTAMPTZ",
    }
    conditions = [tests[name] for name in filters]
    if substring:
        source, score = f"core.{place.table}", "NULL"
        conditions.append(f"contains(lower(found.{place.text}), lower($stored))")
        params = {"stored": words}
        if place is _TOOLS:
            conditions.append(_IN_DECODED_BODY)
            params = {"stored": msgspec.json.encode(words).decode()[1:-1], "substring": words}
    else:
        source, score = f"fts('core.{place.table}', $query)", "found._score"
        params = {"query": _all_required(words)}
    sql = f"""
        SELECT count(*) OVER (), found.session_id, found.message_id, {place.columns},
               {message}.timestamp, {message}.project, {message}.source_agent, {score} AS score
        FROM {source} AS found {place.join}
        WHERE {" AND ".join(conditions) or "true"}
        ORDER BY score DESC, {message}.timestamp DESC, found.session_id, found.message_id"""
    return sql, params | filters


def _all_required(words: str) -> str:
    clauses = [(kind, {"phrase": {"terms": terms}}) for kind, terms in plain_clauses(words) if words_of(terms)]
    must = [query for kind, query in clauses if kind != "excluded"]
    must_not = [query for kind, query in clauses if kind == "excluded"]
    return msgspec.json.encode({"boolean": {"must": must, "must_not": must_not}}).decode()


def _texts(lake: "Lake", hits: list[Hit], timeout: float | None) -> dict[tuple[str, str, str | None], str]:
    """Read only now, and only for the hits that are shown."""
    texts = {}
    for place, part_id in ((_CONVERSATION, "NULL"), (_TOOLS, "id")):
        keys = [(hit.session_id, hit.message_id) for hit in hits if (hit.part_id is not None) == (place is _TOOLS)]
        if not keys:
            continue
        sessions, messages = (sorted(set(ids)) for ids in zip(*keys, strict=True))
        in_sessions, in_messages = (", ".join("?" * len(ids)) for ids in (sessions, messages))
        sql = f"""
            SELECT session_id, message_id, {part_id}, {place.text}::VARCHAR FROM core.{place.table}
            WHERE session_id IN ({in_sessions}) AND message_id IN ({in_messages})"""
        for session, message, part, text in lake.sql(sql, [*sessions, *messages], timeout=timeout).fetchall():
            texts[session, message, part] = without_payloads(_body(text) if place is _TOOLS else text or "")
    return texts


def _body(variant_data: str) -> str:
    variant = msgspec.json.decode(variant_data)
    return "\n".join(strings_in([variant.get(key) for key in BODY_KEYS] if isinstance(variant, dict) else []))
