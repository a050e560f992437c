"""Finds words or a substring in conversations and in tools' calls and results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, NamedTuple, Unpack

import msgspec

from agentlake.read import Reader
from agentlake.read.filters import Filters, conditions, unmatched, valid_text
from agentlake.read.options import About
from agentlake_engine.errors import UsageError

if TYPE_CHECKING:
    from agentlake.read.snippets import Snippet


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
    #: Where the matches are in the snippet, as ranges of code points.
    highlights: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class Hits:
    hits: list[Hit]
    total: int
    snapshot: str
    warnings: tuple[str, ...] = ()


class _Place(NamedTuple):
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


class _Match(NamedTuple):
    """How a mode finds the rows of one place."""

    rows: str
    score: str
    conditions: list[str]
    params: dict[str, str]


class _Mode(NamedTuple):
    match: Callable[[_Place, str], _Match]
    #: Cuts the stretch of a hit's text that shows what was asked for.
    snippet: Callable[[str, str], "Snippet"]


def _with_all_words(place: _Place, words: str) -> _Match:
    from agentlake_engine.search.queries import plain_clauses
    from agentlake_engine.search.tokens import words_of

    if not words_of(words):
        raise UsageError("there is no word to search for", hint="To find punctuation, search with --substring.")
    clauses = [(kind, {"phrase": {"terms": terms}}) for kind, terms in plain_clauses(words) if words_of(terms)]
    must = [query for kind, query in clauses if kind != "excluded"]
    must_not = [query for kind, query in clauses if kind == "excluded"]
    query = msgspec.json.encode({"boolean": {"must": must, "must_not": must_not}}).decode()
    return _Match(f"fts('core.{place.table}', $query)", "found._score", [], {"query": query})


def _words_snippet(text: str, words: str) -> "Snippet":
    from agentlake.read.snippets import snippet_of_words

    return snippet_of_words(text, words)


def _with_substring(place: _Place, text: str) -> _Match:
    if not text.strip():
        raise UsageError("there is no text to search for")
    if place is _TOOLS:
        tests = ["found.type IN ('tool_call', 'tool_result')", "body_contains_shown(found.variant_data, $substring)"]
    else:
        tests = ["contains_shown(found.search_text, $substring)"]
    return _Match(f"core.{place.table}", "NULL", tests, {"substring": text})


def _substring_snippet(text: str, substring: str) -> "Snippet":
    from agentlake.read.snippets import snippet_of_substring

    return snippet_of_substring(text, substring)


_MODES = {"words": _Mode(_with_all_words, _words_snippet), "substring": _Mode(_with_substring, _substring_snippet)}


def search(
    lake: Reader,
    words: Annotated[str, About('Words, "phrases" and -exclusions', "WORDS")],
    *,
    mode: Annotated[str, About("words needs them all, in any of their forms", choices=tuple(_MODES))] = "words",
    substring: Annotated[bool, About("Find this exact text, in any case, also inside words; newest first")] = False,
    within: Annotated[str, About("tools means their calls and results", choices=tuple(_PLACES))] = "all",
    limit: Annotated[int, About("Hits to give", "HITS")] = 20,
    timeout: float | None = None,
    **filters: Unpack[Filters],
) -> Hits:
    """The best hits in conversations and in tools' calls and results, each with a snippet."""
    if mode not in _MODES:
        raise UsageError(f"there is no search mode {mode!r}", hint=f"Name one of {', '.join(_MODES)}.")
    if within not in _PLACES or limit < 0:
        raise UsageError(f"search takes a limit of zero or more, within one of {', '.join(_PLACES)}")
    lake, how = lake.pinned(), _MODES["substring" if substring else mode]
    found: list[Hit] = []
    total = 0
    for place in _PLACES[within]:
        match = how.match(place, valid_text(words))
        sql = f"{_query(place, match, filters)} LIMIT {min(max(limit, 1), 2**62)}"
        rows = lake.sql(sql, match.params, timeout=timeout).fetchall()
        total += rows[0][0] if rows else 0
        found += [Hit(*row[1:]) for row in rows]
    best = sorted(found, key=lambda hit: (hit.score or 0, hit.timestamp), reverse=True)[:limit]
    texts = _texts(lake, best, timeout)
    snippets = [how.snippet(texts[hit.session_id, hit.message_id, hit.part_id], words) for hit in best]
    hits = [replace(hit, snippet=s.text, highlights=tuple(s.highlights)) for hit, s in zip(best, snippets, strict=True)]
    return Hits(hits, total, lake.manifest.id, () if total else unmatched(lake, filters, timeout=timeout))


def _query(place: _Place, match: _Match, filters: Filters) -> str:
    message = place.message
    return f"""
        SELECT count(*) OVER (), found.session_id, found.message_id, {place.columns},
               {message}.timestamp, {message}.project, {message}.source_agent, {match.score} AS score
        FROM {match.rows} AS found {place.join}
        WHERE {" AND ".join([*conditions(filters, message), *match.conditions]) or "true"}
        ORDER BY score DESC, {message}.timestamp DESC, found.session_id, found.message_id"""


def _texts(lake: Reader, hits: list[Hit], timeout: float | None) -> dict[tuple[str, str, str | None], str]:
    """Read only now, and only for the hits that are shown."""
    from agentlake_engine.search.documents import without_payloads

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
    from agentlake_engine.search.documents import BODY_KEYS, strings_in

    variant = msgspec.json.decode(variant_data)
    return "\n".join(strings_in([variant.get(key) for key in BODY_KEYS] if isinstance(variant, dict) else []))
