"""Finds the words of a segment that a term of an ``fts()`` query stands for."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from tantivy import Query

from agentlake_engine.search.fields import STEMS, stems_of
from agentlake_engine.search.queries import Fuzzy, Phrase
from agentlake_engine.search.reader import SegmentIndex, any_of

#: Words in a row, as the text has them.
Spelling = tuple[str, ...]


def forms_of(index: SegmentIndex, field: str, stem: str) -> dict[str, int]:
    """The words in a field that have this stem, each with the number of rows that hold it."""
    words = _words_by_stem(index, index.term(STEMS, stem), stem.__eq__) if index.has(STEMS, stem) else []
    itself = [stem] if _is_own_stem(stem) else []
    return {word: rows for word in sorted({*words, *itself}) if (rows := index.searcher.doc_freq(field, word))}


@lru_cache(maxsize=64)
def _is_own_stem(word: str) -> bool:
    return stems_of([word]) == [word]


def spellings_of(index: SegmentIndex, field: str, phrase: Phrase, forms: Sequence[Collection[str]]) -> list[Spelling]:
    """The ways in which a field may spell a phrase, given the forms of its words."""
    spellings: list[Spelling] = [()]
    for choices in forms:
        spellings = [(*start, word) for start in spellings for word in choices]
        # Dropping the beginnings that occur nowhere keeps a long phrase from having too many.
        if len(choices) > 1 and spellings and len(spellings[0]) > 1:
            spellings = [found for found in spellings if index.count(spelled(index, field, found, phrase.slop))]
    return spellings


def spelled(index: SegmentIndex, field: str, spelling: Spelling, slop: int) -> Query:
    if len(spelling) == 1:
        return Query.term_query(index.schema, field, spelling[0], index_option="freq")
    return Query.phrase_query(index.schema, field, [*spelling], slop)


def near(index: SegmentIndex, field: str, term: Fuzzy) -> Query:
    """The rows with a word that is close to the term, itself or by its stem."""
    prefix = term.word[: term.prefix_length]

    def is_close(word: str) -> bool:
        return word.startswith(prefix) and _within(word, term.word, term.distance)

    words = _words_by_stem(index, Query.fuzzy_term_query(index.schema, STEMS, term.word, term.distance), is_close)
    if prefix:
        # tantivy's fuzzy query cannot hold a prefix fixed.
        words += [word for word, _ in index.searcher.terms_with_prefix(field, prefix) if is_close(word)]
    listed = Query.term_set_query(index.schema, field, words)
    return listed if prefix else any_of([listed, Query.fuzzy_term_query(index.schema, field, term.word, term.distance)])


def _words_by_stem(index: SegmentIndex, blocks: Query, wanted: Callable[[str], bool]) -> list[str]:
    words = " ".join(index.vocabulary(blocks) or ()).split()
    return [word for word, stem in zip(words, stems_of(words), strict=True) if wanted(stem)]


def _within(left: str, right: str, edits: int) -> bool:
    """Whether that many insertions, deletions, replacements or swaps of neighbours make the words equal."""
    if abs(len(left) - len(right)) > edits:
        return False
    common = next((n for n, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), None)
    if common is None:
        return True
    left, right = left[common:], right[common:]
    steps = [(1, 0), (0, 1), (1, 1), *([(2, 2)] if left[:2] == right[1::-1] else [])]
    return edits > 0 and any(_within(left[a:], right[b:], edits - 1) for a, b in steps)
