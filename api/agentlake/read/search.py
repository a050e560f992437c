"""Finds words or a substring in conversations, in their titles, in what harnesses wrote, and in tools' bodies."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Unpack

import msgspec

from agentlake.read import Reader
from agentlake.read.filters import Filters, unmatched, valid_text
from agentlake.read.matching import COLUMNS, CONVERSATION, HARNESS, INJECTED, TITLE, TITLES, TOOLS, Matching, Place
from agentlake.read.options import About
from agentlake_engine.errors import UsageError

_MODES = ("words", "any", "substring")
_UNITS = ("message", "session")
_PLACES = {
    "all": (CONVERSATION, TITLES, TOOLS, INJECTED),
    "conversation": (CONVERSATION, TITLES),
    "tools": (TOOLS,),
}


@dataclass(frozen=True)
class Hit:
    session_id: str
    #: For a title, the first message of its session.
    message_id: str
    #: None for a hit in the conversation.
    part_id: str | None
    #: The message's role, or ``title``, ``injected``, ``tool_call`` or ``tool_result``.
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
    #: The session at the top of its chain of parents. None until a store of the first release is synced again.
    root_session_id: str | None = None


@dataclass(frozen=True)
class Hits:
    hits: list[Hit]
    total: int
    snapshot: str
    warnings: tuple[str, ...] = ()
    #: No hit has all the words, and these are the best of those that have some.
    partial: bool = False


def search(
    lake: Reader,
    words: Annotated[str, About('Words, "phrases" and -exclusions', "WORDS")],
    *,
    mode: Annotated[
        str, About("words needs them all, in any of their forms; any ranks by those that occur", choices=_MODES)
    ] = "words",
    substring: Annotated[bool, About("Find this exact text, in any case, also inside words; newest first")] = False,
    within: Annotated[str, About("tools means their calls and results", choices=tuple(_PLACES))] = "all",
    by: Annotated[
        str, About("session gives the best hit of each session, with its subagents and forks", choices=_UNITS)
    ] = "message",
    partial: Annotated[bool, About("If no hit has all the words, give the best partial matches, as text does")] = False,
    limit: Annotated[int, About("Hits to give", "HITS")] = 20,
    timeout: float | None = None,
    **filters: Unpack[Filters],
) -> Hits:
    """The best hits in conversations, titles, tools' calls and results, and what harnesses wrote, with snippets.

    History that a fork copied is found once, in the session that it belongs to.
    """
    from agentlake.read.snippets import snippet_of_substring, snippet_of_words
    from agentlake.read.wording import all_words, any_word

    if mode not in _MODES:
        raise UsageError(f"there is no search mode {mode!r}", hint=f"Name one of {', '.join(_MODES)}.")
    if by not in _UNITS:
        raise UsageError(f"search cannot go by {by!r}", hint=f"Name one of {', '.join(_UNITS)}.")
    if within not in _PLACES or limit < 0:
        raise UsageError(f"search takes a limit of zero or more, within one of {', '.join(_PLACES)}")
    lake, mode, words = lake.pinned(), "substring" if substring else mode, valid_text(words)
    matching = Matching(lake, _PLACES[within], filters, timeout)
    if by == "session" and not matching.knows_families:
        raise UsageError("this store does not know its root sessions yet", hint="Run `agentlake sync`.")
    if mode == "substring":
        found, marked = matching.substring(words), words
    else:
        terms = all_words(words) if mode == "words" else any_word(words)
        found, marked = matching.terms(terms), terms.marked()
    rows = lake.sql(_best(found, by, limit), matching.params, timeout=timeout).fetchall()
    if not rows and partial and mode == "words":
        some = search(lake, words, mode="any", within=within, by=by, limit=limit, timeout=timeout, **filters)
        return replace(some, partial=bool(some.total))
    best = [Hit(**dict(zip([*COLUMNS.split(", "), "score"], row, strict=False))) for row in rows[:limit]]
    hits = []
    for hit, text in _with_texts(lake, best, timeout):
        snippet = snippet_of_substring(text, marked) if mode == "substring" else snippet_of_words(text, marked)
        hits.append(replace(hit, snippet=snippet.text, highlights=tuple(snippet.highlights)))
    total = rows[0][-1] if rows else 0
    return Hits(hits, total, lake.manifest.id, () if total else unmatched(lake, filters, timeout=timeout))


def _best(found: str, by: str, limit: int) -> str:
    order = "ORDER BY score DESC, timestamp DESC, session_id, message_id, part_id NULLS FIRST"
    if by == "session":
        found = f"FROM ({found}) QUALIFY row_number() OVER (PARTITION BY root_session_id {order}) = 1"
    return f"SELECT {COLUMNS}, score, count(*) OVER () FROM ({found}) {order} LIMIT {min(max(limit, 1), 2**62)}"


def _with_texts(lake: Reader, hits: list[Hit], timeout: float | None) -> list[tuple[Hit, str]]:
    """Read only now, and only for the hits that are shown."""
    from agentlake_engine.search.documents import without_payloads

    texts: dict[tuple[Place, str, str, str | None], str] = {}
    for place, part_id in ((CONVERSATION, "NULL"), (INJECTED, "NULL"), (TOOLS, "id")):
        own = [hit for hit in hits if _place_of(hit) is place]
        if not own:
            continue
        sessions, messages = sorted({hit.session_id for hit in own}), sorted({hit.message_id for hit in own})
        sql = f"""
            SELECT session_id, message_id, {part_id}, {place.text}::VARCHAR FROM core.{place.table}
            WHERE session_id IN ({_marks(sessions)}) AND message_id IN ({_marks(messages)})"""
        for session, message, part, text in lake.sql(sql, [*sessions, *messages], timeout=timeout).fetchall():
            texts[place, session, message, part] = without_payloads(_body(text) if place is TOOLS else text or "")
    titles: dict[str, tuple[str, str]] = {}
    if titled := [hit.session_id for hit in hits if hit.kind == TITLE]:
        sql = f"""
            SELECT session_id, coalesce(arg_min(message_id, seq), ''), any_value(title) FROM core.session_stats
            LEFT JOIN (SELECT session_id, message_id, seq FROM core.messages WHERE session_id IN ({_marks(titled)}))
            USING (session_id) WHERE session_id IN ({_marks(titled)}) GROUP BY session_id"""
        titles = {row[0]: row[1:] for row in lake.sql(sql, titled * 2, timeout=timeout).fetchall()}
    return [
        (replace(hit, message_id=titles[hit.session_id][0]), titles[hit.session_id][1])
        if hit.kind == TITLE
        else (hit, texts[_place_of(hit), hit.session_id, hit.message_id, hit.part_id])
        for hit in hits
    ]


def _place_of(hit: Hit) -> Place:
    return {TITLE: TITLES, HARNESS: INJECTED}.get(hit.kind, CONVERSATION if hit.part_id is None else TOOLS)


def _marks(values: list[str]) -> str:
    return ", ".join("?" * len(values))


def _body(variant_data: str) -> str:
    from agentlake_engine.search.documents import BODY_KEYS, strings_in

    variant = msgspec.json.decode(variant_data)
    return "\n".join(strings_in([variant.get(key) for key in BODY_KEYS] if isinstance(variant, dict) else []))
