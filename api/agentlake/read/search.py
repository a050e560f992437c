"""Finds words, a meaning or a substring in conversations, their titles, tools' bodies and what harnesses wrote."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Unpack

import msgspec

from agentlake.read import Reader
from agentlake.read.filters import Filters, unmatched, valid_text
from agentlake.read.options import About
from agentlake_engine.errors import UsageError

_MODES = ("words", "any", "meaning", "substring")
_UNITS = ("message", "session")
_PLACES = ("all", "conversation", "tools")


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
    #: BM25, or by meaning a blend from 0 to 1, plus 1 for an exact match.
    #: Substring hits have none, and come newest first.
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
        str,
        About(
            "words needs them all, in any of their forms; any ranks by those that occur;"
            " meaning also finds other wordings, after `sync --embed`",
            choices=_MODES,
        ),
    ] = "words",
    substring: Annotated[bool, About("Find this exact text, in any case, also inside words; newest first")] = False,
    within: Annotated[str, About("tools means their calls and results", choices=_PLACES)] = "all",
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
    from agentlake.read.matching import PLACES, Matching
    from agentlake.read.wording import all_words, any_word

    if mode not in _MODES:
        raise UsageError(f"there is no search mode {mode!r}", hint=f"Name one of {', '.join(_MODES)}.")
    if by not in _UNITS:
        raise UsageError(f"search cannot go by {by!r}", hint=f"Name one of {', '.join(_UNITS)}.")
    if within not in _PLACES or limit < 0:
        raise UsageError(f"search takes a limit of zero or more, within one of {', '.join(_PLACES)}")
    lake, mode, words = lake.pinned(), "substring" if substring else mode, valid_text(words)
    matching = Matching(lake, PLACES[within], filters, timeout)
    if mode == "substring":
        found = matching.with_substring(words, by, limit)
    elif mode == "meaning":
        found = matching.by_meaning(words, by, limit)
    else:
        found = matching.with_terms(all_words(words) if mode == "words" else any_word(words), by, limit)
    if is_partial := partial and mode == "words" and not found.total:
        found, mode = matching.with_terms(any_word(words), by, limit), "any"
    hits = [
        _with_snippet(*each, words, mode) for each in _with_texts(lake, [Hit(**row) for row in found.rows], timeout)
    ]
    warnings = (*found.warnings, *(() if found.total else unmatched(lake, filters, timeout=timeout)))
    return Hits(hits, found.total, lake.manifest.id, warnings, is_partial and found.total > 0)


def _with_snippet(hit: Hit, text: str, words: str, mode: str) -> Hit:
    from agentlake.read.snippets import snippet_of_substring, snippet_of_words
    from agentlake.read.wording import any_word

    if mode == "substring":
        snippet = snippet_of_substring(text, words)
    else:
        snippet = snippet_of_words(text, words if mode == "words" else any_word(words).marked())
    return replace(hit, snippet=snippet.text, highlights=tuple(snippet.highlights))


def _with_texts(lake: Reader, hits: list[Hit], timeout: float | None) -> list[tuple[Hit, str]]:
    """Read only now, and only for the hits that are shown."""
    from agentlake.read.matching import CONVERSATION, INJECTED, TITLE, TOOLS, Place, place_of
    from agentlake_engine.search.documents import without_payloads

    texts: dict[tuple[Place, str, str, str | None], str] = {}
    for place, part_id in ((CONVERSATION, "NULL"), (INJECTED, "NULL"), (TOOLS, "id")):
        own = [hit for hit in hits if place_of(hit.kind, hit.part_id) is place]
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
        else (hit, texts[place_of(hit.kind, hit.part_id), hit.session_id, hit.message_id, hit.part_id])
        for hit in hits
    ]


def _marks(values: list[str]) -> str:
    return ", ".join("?" * len(values))


def _body(variant_data: str) -> str:
    from agentlake_engine.search.documents import BODY_KEYS, strings_in

    variant = msgspec.json.decode(variant_data)
    return "\n".join(strings_in([variant.get(key) for key in BODY_KEYS] if isinstance(variant, dict) else []))
