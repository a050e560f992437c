"""Runs an ``fts()`` query on a table's indexes, and scores its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from tantivy import Occur, Query

from agentlake_engine.errors import QueryError
from agentlake_engine.search.bm25 import Weight, idf
from agentlake_engine.search.fields import LENGTH_BITS, fields_of, stems_of
from agentlake_engine.search.forms import Spelling, forms_of, near, spelled, spellings_of
from agentlake_engine.search.queries import Boolean, Demotion, Fuzzy, Phrase, Ranked
from agentlake_engine.search.reader import SegmentIndex, all_of, any_of
from agentlake_engine.store.manifest import Table

#: By row id.
Scores = dict[int, float]

_LENGTH_MASK = (1 << LENGTH_BITS) - 1


@dataclass(frozen=True)
class _Found:
    """A term in one column of one segment."""

    query: Query
    #: A fuzzy term has none, and counts once in a row however often it occurs.
    spellings: list[Spelling]
    #: How many rows hold each of its words, in any form.
    holders: list[int]


class Ranking:
    """One query on one table."""

    def __init__(self, table: Table, indexes: Sequence[SegmentIndex], query: Ranked) -> None:
        self._table = table
        self._indexes = indexes
        self._query = query
        self._found: dict[tuple[Phrase | Fuzzy, int], list[_Found]] = {}

    def scores(self) -> Scores:
        # Each term is scored only on the rows that the whole query matches.
        return self._score(self._query, [self._match(place, self._query) for place in range(len(self._indexes))])

    def _match(self, place: int, query: Ranked) -> Query:
        match query:
            case Phrase() | Fuzzy():
                return any_of([self._find(query, number)[place].query for number in self._columns(query)])
            case Demotion():
                return self._match(place, query.positive)
            case Boolean():
                groups = ((Occur.Must, query.must), (Occur.Should, query.should), (Occur.MustNot, query.must_not))
                return Query.boolean_query([(occur, self._match(place, q)) for occur, group in groups for q in group])

    def _score(self, query: Ranked, among: list[Query]) -> Scores:
        match query:
            case Phrase() | Fuzzy():
                return _summed([self._score_term(query, number, among) for number in self._columns(query)])
            case Demotion():
                positive, negative = self._score(query.positive, among), self._score(query.negative, among)
                return {row: score - query.factor * negative.get(row, 0.0) for row, score in positive.items()}
            case Boolean():
                required = [self._score(inner, among) for inner in query.must]
                scores = _summed([*required, *(self._score(inner, among) for inner in query.should)])
                for rows in required:
                    scores = {row: score for row, score in scores.items() if row in rows}
                for rows in (self._score(inner, among) for inner in query.must_not):
                    scores = {row: score for row, score in scores.items() if row not in rows}
                return scores if query.boost == 1 else {row: score * query.boost for row, score in scores.items()}

    def _score_term(self, term: Phrase | Fuzzy, number: int, among: list[Query]) -> Scores:
        weight = self._weight(term, number)
        scores: Scores = {}
        for index, found, matching in zip(self._indexes, self._find(term, number), among, strict=True):
            if min(found.holders) and (counts := _frequencies(index, number, term, found, matching)):
                first_row = index.segment.first_row
                rows = [first_row + (size >> LENGTH_BITS) for size in counts]
                scores.update(zip(rows, weight.scores(counts.values(), _lengths(counts)), strict=True))
        return scores

    def _weight(self, term: Phrase | Fuzzy, number: int) -> Weight:
        documents = sum(index.documents[number] for index in self._indexes)
        holders = zip(*(found.holders for found in self._find(term, number)), strict=True)
        tokens = sum(index.tokens[number] for index in self._indexes)
        return Weight(sum(idf(sum(counts), documents) for counts in holders), tokens / max(documents, 1))

    def _find(self, term: Phrase | Fuzzy, number: int) -> list[_Found]:
        if (term, number) not in self._found:
            self._found[term, number] = [_find(index, fields_of(number).tokens, term) for index in self._indexes]
        return self._found[term, number]

    def _columns(self, term: Phrase | Fuzzy) -> list[int]:
        indexed = self._table.indexed
        numbers = [n for n, name in enumerate(indexed) if term.column is None or name.lower() == term.column.lower()]
        if not numbers:
            raise QueryError(
                f"the column {term.column!r} of {self._table.qualified_name} is not indexed",
                hint=f"Its indexed columns are {', '.join(indexed)}.",
            )
        return numbers


def _summed(parts: Sequence[Scores]) -> Scores:
    if len(parts) == 1:
        return parts[0]
    total: Scores = {}
    for scores in parts:
        for row, score in scores.items():
            total[row] = total.get(row, 0.0) + score
    return total


def _find(index: SegmentIndex, field: str, term: Phrase | Fuzzy) -> _Found:
    if isinstance(term, Fuzzy):
        query = near(index, field, term)
        return _Found(query, [], [index.count(query)])
    forms = [forms_of(index, field, stem) for stem in stems_of(term.tokens)]
    spellings = spellings_of(index, field, term, forms)
    holders = [index.count(any_of([index.term(field, word) for word in words])) for words in forms]
    return _Found(any_of([spelled(index, field, spelling, term.slop) for spelling in spellings]), spellings, holders)


def _frequencies(index: SegmentIndex, number: int, term: Phrase | Fuzzy, found: _Found, among: Query) -> dict[int, int]:
    """How often the term occurs in each row, by the row's ``size`` field."""
    fields, searcher = fields_of(number), index.searcher

    def hits(query: Query) -> tuple[list[float], list[int]]:
        restricted = all_of([query, Query.const_score_query(among, 0.0)])
        scored = searcher.search(restricted, min(found.holders), count=False).hits
        sizes = searcher.fast_field_values(fields.size, [address for _, address in scored])
        return [score for score, _ in scored], cast(list[int], sizes)

    if isinstance(term, Fuzzy):
        return dict.fromkeys(hits(found.query)[1], 1)
    frequencies: dict[int, int] = {}
    for spelling in found.spellings:
        rarity = sum(idf(searcher.doc_freq(fields.tokens, word), searcher.num_docs) for word in spelling)
        weight = Weight(rarity, index.tokens[number] / searcher.num_docs)
        scores, sizes = hits(spelled(index, fields.tokens, spelling, term.slop))
        counts = dict(zip(sizes, weight.frequencies(scores, _lengths(sizes)), strict=True))
        frequencies |= counts | {size: frequencies[size] + counts[size] for size in counts.keys() & frequencies.keys()}
    return frequencies


def _lengths(sizes: Iterable[int]) -> list[int]:
    return [size & _LENGTH_MASK for size in sizes]
