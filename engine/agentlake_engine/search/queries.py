"""The query language of ``fts()``: pond's JSON, or plain words with "phrases" and -exclusions."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from agentlake_engine.errors import QueryError
from agentlake_engine.limits import Limits
from agentlake_engine.search.tokens import fold_for_ranking, split_unspaced, term_of

#: tantivy's automata reach no further.
MAX_FUZZINESS = 2
MAX_TERMS = 1024

_PLAIN_CLAUSE = re.compile(r'(-?)(?:"([^"]*)"?|(\S+))')
_JSON_HINT = 'Write plain words, or JSON such as {"match": {"terms": "retry budget", "operator": "And"}}.'


@dataclass(frozen=True)
class Phrase:
    """Tokens in a row. Most phrases have one."""

    tokens: tuple[str, ...]
    #: None means any indexed column.
    column: str | None = None
    slop: int = 0


@dataclass(frozen=True)
class Fuzzy:
    word: str
    column: str | None
    distance: int
    prefix_length: int


@dataclass(frozen=True)
class Boolean:
    """Scores add. Without ``must``, one of ``should`` has to match."""

    must: tuple["Ranked", ...] = ()
    should: tuple["Ranked", ...] = ()
    must_not: tuple["Ranked", ...] = ()
    boost: float = 1.0


@dataclass(frozen=True)
class Demotion:
    """The rows of ``positive``, each less ``factor`` times its score for ``negative``."""

    positive: "Ranked"
    negative: "Ranked"
    factor: float


Ranked = Phrase | Fuzzy | Boolean | Demotion

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class _Match(msgspec.Struct):
    terms: str
    column: str | None = None
    operator: str = "or"
    boost: float = 1.0
    fuzziness: _Count | Literal["auto"] | None = None
    prefix_length: _Count = 0


class _Phrase(msgspec.Struct):
    terms: str
    column: str | None = None
    slop: _Count = 0


class _Boolean(msgspec.Struct, forbid_unknown_fields=True):
    must: list["_Query"] = []
    should: list["_Query"] = []
    must_not: list["_Query"] = []


class _Boost(msgspec.Struct, forbid_unknown_fields=True):
    positive: "_Query"
    negative: "_Query"
    negative_boost: float | None = None


class _MultiMatch(msgspec.Struct):
    match_queries: list[_Match]


class _Query(msgspec.Struct, forbid_unknown_fields=True):
    match: _Match | None = None
    phrase: _Phrase | None = None
    boolean: _Boolean | None = None
    boost: _Boost | None = None
    multi_match: _MultiMatch | None = None


def parse_query(text: str, limits: Limits) -> Ranked:
    if not text.lstrip().startswith("{"):
        return _from_plain(text)
    try:
        return _from_json(msgspec.json.decode(text, type=_Query), limits, depth=2)
    except msgspec.DecodeError as error:
        raise QueryError(f"the fts() query is not valid: {error}", hint=_JSON_HINT) from error


def plain_clauses(text: str) -> list[tuple[Literal["word", "phrase", "excluded"], str]]:
    return [
        ("excluded" if minus and not word.startswith("-") else "word" if word else "phrase", phrase or word)
        for minus, phrase, word in _PLAIN_CLAUSE.findall(text)
    ]


def _from_plain(text: str) -> Boolean:
    clauses = plain_clauses(text)
    query = Boolean(
        must=tuple(found for kind, terms in clauses if kind == "phrase" for found in _phrase(terms)),
        should=tuple(found for kind, terms in clauses if kind == "word" for found in _words(terms)),
        must_not=tuple(found for kind, terms in clauses if kind == "excluded" for found in _phrase(terms)),
    )
    return _checked(query)


def _from_json(query: _Query, limits: Limits, depth: int) -> Ranked:
    if depth > limits.max_json_depth:
        raise limits.exceeded("max_json_depth", "the nesting of the fts() query")

    def nested(queries: list[_Query], levels: int) -> tuple[Ranked, ...]:
        return tuple(_from_json(inner, limits, depth + levels) for inner in queries)

    match [form for form in msgspec.structs.astuple(query) if form is not None]:
        case [_Match() as form]:
            return _from_match(form)
        case [_Phrase() as form]:
            return Boolean(must=_phrase(form.terms, form.column, form.slop))
        case [_MultiMatch() as form]:
            return Boolean(should=tuple(map(_from_match, form.match_queries)))
        case [_Boolean() as form]:
            return _checked(Boolean(nested(form.must, 3), nested(form.should, 3), nested(form.must_not, 3)))
        case [_Boost() as form]:
            positive, negative = nested([form.positive, form.negative], 2)
            return Demotion(positive, negative, 0.5 if form.negative_boost is None else form.negative_boost)
    raise QueryError(f"an fts() query has exactly one of the keys {', '.join(_Query.__struct_fields__)}", _JSON_HINT)


def _from_match(match: _Match) -> Boolean:
    clauses = tuple(_with_fuzziness(word, match) for word in _words(match.terms, match.column))
    if match.operator.lower() == "and":
        return _checked(Boolean(must=clauses, boost=match.boost))
    if match.operator.lower() == "or":
        return _checked(Boolean(should=clauses, boost=match.boost))
    raise QueryError(f"the operator of an fts() match is And or Or, not {match.operator!r}")


def _with_fuzziness(word: Phrase, match: _Match) -> Ranked:
    length = len(word.tokens[0])
    distance = (length > 2) + (length > 5) if match.fuzziness == "auto" else match.fuzziness
    if not distance or len(word.tokens) > 1:
        return word
    if distance > MAX_FUZZINESS:
        raise QueryError(f"the fuzziness of an fts() match is at most {MAX_FUZZINESS}, not {distance}")
    # The word itself counts as well, so that an exact hit ranks above a near one.
    return Boolean(should=(word, Fuzzy(word.tokens[0], word.column, distance, match.prefix_length)))


def _words(text: str, column: str | None = None) -> tuple[Phrase, ...]:
    """A run of Chinese or Japanese is one word, of several tokens."""
    return tuple(Phrase(_tokens(word), column) for word in fold_for_ranking(text).split())


def _phrase(text: str, column: str | None = None, slop: int = 0) -> tuple[Phrase, ...]:
    tokens = _tokens(fold_for_ranking(text))
    return (Phrase(tokens, column, slop),) if tokens else ()


def _tokens(folded: str) -> tuple[str, ...]:
    return tuple(map(term_of, split_unspaced(folded).split()))


def _checked(query: Boolean) -> Boolean:
    if query.must_not and not (query.must or query.should):
        raise QueryError(
            "an fts() query cannot consist of exclusions alone",
            hint="Add a word to look for, or filter the table with NOT contains_tokens(column, 'words').",
        )
    if len(query.must) + len(query.should) + len(query.must_not) > MAX_TERMS:
        raise QueryError(f"an fts() query has at most {MAX_TERMS:,} words")
    return query
