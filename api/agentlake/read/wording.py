"""What a person typed into a search, as the terms that a hit must, may and must not have."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from agentlake_engine.errors import UsageError
from agentlake_engine.search.bm25 import Weight, idf
from agentlake_engine.search.fields import stems_of
from agentlake_engine.search.queries import plain_clauses
from agentlake_engine.search.tokens import fold_for_ranking, split_unspaced, words_of

#: They are rare in tools' output, where BM25 would take them for telling words, and slow to rank everywhere else.
_FILLERS = frozenset(
    "a about after again also am an and are as at be been before being but by can could d did do does for from"  # noqa: SIM905
    " had has have he how i if in into is it its just ll m me my of off on or our out over re s she should so some"
    " such t than that the their them then there these they this those to too up us ve very was we were what when"
    " where which while who why will with would you your".split()
)
#: snake_case, camelCase, a long constant, a file's name, a path, a qualified name, or letters mixed with digits.
_NAME = re.compile(
    r"[^\W_]_+[^\W_]|\b[a-z]{2,}[A-Z][a-z]|\b[A-Z][a-z]+[A-Z][a-z]+[A-Z]|[A-Z]{7}|\w\w(\.[a-z]{2}|::\w)|\w/[\w.-]+/\w"
    r"|\b(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{6}"
)


class Terms(NamedTuple):
    """Each term is a word, or several in a row."""

    must: tuple[str, ...] = ()
    should: tuple[str, ...] = ()
    must_not: tuple[str, ...] = ()

    def query(self) -> str:
        """For ``fts()``."""
        clauses = {key: [{"phrase": {"terms": term}} for term in terms] for key, terms in self._asdict().items()}
        return msgspec.json.encode({"boolean": clauses}).decode()

    def marked(self) -> str:
        """The search whose matches a snippet marks."""
        return " ".join(f'"{fold_for_ranking(term)}"' for term in (*self.must, *self.should))

    def scores(self, texts: Mapping[str, str]) -> dict[str, float]:
        """BM25 as ``fts()`` gives it, for short texts that have no index."""
        stemmed = {key: _stemmed(text) for key, text in texts.items()}
        must, should, must_not = ([*map(_stemmed, terms)] for terms in self)
        average = sum(map(_length, stemmed.values())) / max(len(stemmed), 1)
        scores: dict[str, float] = {}
        for term in (*must, *should):
            holders = {key: text for key, text in stemmed.items() if term in text}
            if holders:
                rarity = sum(
                    idf(sum(f" {word} " in text for text in stemmed.values()), len(stemmed)) for word in term.split()
                )
                counts = [text.count(term) for text in holders.values()]
                own = Weight(rarity, average).scores(counts, map(_length, holders.values()))
                scores |= {key: scores.get(key, 0) + score for key, score in zip(holders, own, strict=True)}
        return {
            key: score
            for key, score in scores.items()
            if all(term in stemmed[key] for term in must) and not any(term in stemmed[key] for term in must_not)
        }


def all_words(typed: str) -> Terms:
    words, phrases, excluded = _clauses(typed)
    return Terms((*words, *phrases), (), excluded)


def any_word(typed: str) -> Terms:
    """A name such as ``retry_budget`` counts whole, and by each of its parts. A "phrase" is still required."""
    words, phrases, excluded = _clauses(typed)
    parts = fold_for_ranking(" ".join(words)).split()
    telling = [part for part in parts if part not in _FILLERS] or parts
    names = [word for word in words if len(pieces := words_of(word)) > 1 and pieces[-1] not in _FILLERS]
    return Terms(phrases, tuple(dict.fromkeys([*telling, *names])), excluded)


def names_in(typed: str) -> Terms:
    """The words that can only be meant as they are written: identifiers, paths, hashes and error codes."""
    return Terms(tuple(word for word in _clauses(typed)[0] if _NAME.search(word)))


def as_phrase(typed: str) -> Terms:
    return Terms((without_exclusions(typed),))


def without_exclusions(typed: str) -> str:
    return " ".join(terms for kind, terms in plain_clauses(typed) if kind != "excluded")


def _clauses(typed: str) -> tuple[tuple[str, ...], ...]:
    if not words_of(typed):
        raise UsageError("there is no word to search for", hint="To find punctuation, search with --substring.")
    clauses = [(kind, terms) for kind, terms in plain_clauses(typed) if words_of(terms)]
    return tuple(tuple(terms for kind, terms in clauses if kind == each) for each in ("word", "phrase", "excluded"))


def _stemmed(text: str) -> str:
    """Each stem between two spaces of its own, so that a term can be counted as a substring."""
    return "".join(f" {stem} " for stem in stems_of(split_unspaced(fold_for_ranking(text)).split()))


def _length(stemmed: str) -> int:
    return stemmed.count(" ") // 2
