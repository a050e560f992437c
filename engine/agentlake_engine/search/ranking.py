"""Runs an ``fts()`` query on a table's indexes, and scores its rows."""

import heapq
import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import cast

import msgspec
from tantivy import DocAddress, Occur, Query

from agentlake_engine.errors import QueryError
from agentlake_engine.search.bm25 import K1, Weight, ceiling, idf
from agentlake_engine.search.fields import LENGTH_BITS, fields_of, stems_of
from agentlake_engine.search.forms import Spelling, forms_of, near, spelled, spellings_of
from agentlake_engine.search.queries import Boolean, Demotion, Fuzzy, Phrase, Ranked
from agentlake_engine.search.reader import SegmentIndex, all_of, any_of
from agentlake_engine.store.manifest import Table

#: By row id.
Scores = dict[int, float]

#: The rows of a segment that are to be scored.
_Among = Query | list[DocAddress]

_LENGTH_MASK = (1 << LENGTH_BITS) - 1
#: Scores are cut to single precision, where some that differ here become equal. tantivy's are rounded at each step.
_TIE, _ROUNDING = 1e-6, 1e-4
#: Scoring one chosen row costs about as much as scoring this many of a term's rows together.
_COST_OF_ONE = 20


@dataclass(frozen=True)
class _Found:
    """A term in one column of one segment."""

    query: Query
    #: Each with the weight that tantivy gives it here. A fuzzy term has none, and counts once in a row.
    spellings: list[tuple[Query, Weight]]
    #: How many rows hold each of its words, in any form.
    holders: list[int]


class Ranking:
    """One query on one table."""

    def __init__(self, table: Table, indexes: Sequence[SegmentIndex], query: Ranked) -> None:
        self._table = table
        self._indexes = indexes
        self._query = query
        self._found: dict[tuple[Phrase | Fuzzy, int], tuple[list[_Found], Weight]] = {}

    def scores(self) -> Scores:
        # Each term is scored only on the rows that the whole query matches.
        return self._score(self._query, [self._match(place, self._query) for place in range(len(self._indexes))])

    def best(self, count: int) -> Scores:
        """That many of the best rows, and all that tie with the last."""
        scores = self._contenders(count) or self.scores()
        least = _least_kept(scores, count)
        return {row: score for row, score in scores.items() if score >= least}

    def _contenders(self, count: int) -> Scores | None:
        """Scores rows in the order of a ceiling that tantivy computes, until no other can be among the best."""
        if not _has_ceiling(self._query):
            return None
        lifted = self._lifted(self._query)
        holders = (min(each.holders) for found, _ in self._found.values() for each in found)
        allowed = sum(holders) // (_COST_OF_ONE * max(len(self._found), 1))
        if allowed < 2 * count:
            return None
        hits = heapq.merge(*(self._falling(place, *each, step=count // 2 + 1) for place, each in enumerate(lifted)))
        scores: Scores = {}
        least = -math.inf
        while len(scores) <= allowed:
            batch = [hit for hit in islice(hits, count) if -hit[0] >= least * (1 - _ROUNDING)]
            among: list[list[DocAddress]] = [[] for _ in self._indexes]
            for _, place, _, address in batch:
                among[place].append(address)
            scores |= self._score(self._query, among)
            if len(batch) < count:
                return scores
            least = _least_kept(scores, count)
        return None

    def _falling(
        self, place: int, query: Query, most: float, step: int
    ) -> Iterator[tuple[float, int, int, DocAddress]]:
        """A segment's rows from the highest ceiling down, as tuples that sort that way."""
        stretches = (
            weight.average_length / own.average_length
            for found, weight in self._found.values()
            for _, own in found[place].spellings
        )
        seen, stretch = 0, max(stretches, default=1.0)
        while most:
            hits = self._indexes[place].searcher.search(query, step, count=False, offset=seen).hits
            for rank, (score, address) in enumerate(hits, seen):
                yield -ceiling(score, most, stretch), place, rank, address
            if len(hits) < step:
                return
            seen, step = seen + step, 4 * step

    def _lifted(self, query: Ranked) -> list[tuple[Query, float]]:
        """For each segment, what matches as ``_match`` does but with the table's idfs, and the most that it scores."""
        assert not isinstance(query, Demotion), "a demotion has no ceiling"
        if isinstance(query, Boolean):
            clauses, boost = [(occur, self._lifted(inner)) for occur, inner in _clauses(query)], query.boost
        else:
            terms = (self._find(query, number) for number in self._columns(query))
            clauses = [(Occur.Should, [_lift(each, weight) for each in found]) for found, weight in terms]
            boost = 1.0
        if len(clauses) == 1 and boost == 1 and clauses[0][0] != Occur.MustNot:
            return clauses[0][1]
        return [
            (
                Query.boost_query(Query.boolean_query([(occur, each[place][0]) for occur, each in clauses]), boost),
                boost * sum(each[place][1] for occur, each in clauses if occur != Occur.MustNot),
            )
            for place in range(len(self._indexes))
        ]

    def _match(self, place: int, query: Ranked) -> Query:
        match query:
            case Phrase() | Fuzzy():
                return any_of([self._find(query, number)[0][place].query for number in self._columns(query)])
            case Demotion():
                return self._match(place, query.positive)
            case Boolean():
                return Query.boolean_query([(occur, self._match(place, inner)) for occur, inner in _clauses(query)])

    def _score(self, query: Ranked, among: Sequence[_Among]) -> Scores:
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

    def _score_term(self, term: Phrase | Fuzzy, number: int, among: Sequence[_Among]) -> Scores:
        everywhere, weight = self._find(term, number)
        scores: Scores = {}
        for index, found, matching in zip(self._indexes, everywhere, among, strict=True):
            if matching and min(found.holders) and (counts := _frequencies(index, number, term, found, matching)):
                first_row = index.segment.first_row
                rows = [first_row + (size >> LENGTH_BITS) for size in counts]
                scores.update(zip(rows, weight.scores(counts.values(), _lengths(counts)), strict=True))
        return scores

    def _find(self, term: Phrase | Fuzzy, number: int) -> tuple[list[_Found], Weight]:
        """The term in each segment, and its weight in all of them together."""
        if (term, number) not in self._found:
            stems = stems_of(term.tokens) if isinstance(term, Phrase) else []
            found = [_find(index, number, term, stems) for index in self._indexes]
            documents = sum(index.documents[number] for index in self._indexes)
            tokens = sum(index.tokens[number] for index in self._indexes)
            holders = zip(*(each.holders for each in found), strict=True)
            weight = Weight(sum(idf(sum(counts), documents) for counts in holders), tokens / max(documents, 1))
            self._found[term, number] = found, weight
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


def _clauses(query: Boolean) -> Iterator[tuple[Occur, Ranked]]:
    groups = ((Occur.Must, query.must), (Occur.Should, query.should), (Occur.MustNot, query.must_not))
    return ((occur, inner) for occur, group in groups for inner in group)


def _lift(found: _Found, weight: Weight) -> tuple[Query, float]:
    most = weight.idf * (K1 + 1) * bool(min(found.holders))
    if not found.spellings:
        return Query.const_score_query(found.query, most), most
    return any_of([Query.boost_query(query, weight.idf / own.idf) for query, own in found.spellings]), most


def _has_ceiling(query: Ranked) -> bool:
    """Where scores are taken off or turned round, a row's place does not follow from how well it matches."""
    if isinstance(query, Boolean):
        return query.boost > 0 and all(map(_has_ceiling, (*query.must, *query.should, *query.must_not)))
    return not isinstance(query, Demotion)


def _least_kept(scores: Scores, count: int) -> float:
    if len(scores) < count:
        return -math.inf
    least = heapq.nlargest(count, scores.values())[-1]
    return least - abs(least) * _TIE


def _summed(parts: Sequence[Scores]) -> Scores:
    if len(parts) == 1:
        return parts[0]
    total: Scores = {}
    for scores in parts:
        for row, score in scores.items():
            total[row] = total.get(row, 0.0) + score
    return total


def _find(index: SegmentIndex, number: int, term: Phrase | Fuzzy, stems: Sequence[str]) -> _Found:
    field, searcher = fields_of(number).tokens, index.searcher
    if isinstance(term, Fuzzy):
        query = near(index, field, term)
        return _Found(query, [], [index.count(query)])

    def holders(words: dict[str, int]) -> int:
        if len(words) > 1:
            return index.count(any_of([index.term(field, word) for word in words]))
        return sum(words.values())

    def weight(spelling: Spelling) -> Weight:
        rarity = sum(idf(rows[word], searcher.num_docs) for word, rows in zip(spelling, forms, strict=True))
        return Weight(rarity, index.tokens[number] / searcher.num_docs)

    forms = [forms_of(index, field, stem) for stem in stems]
    spellings = [
        (spelled(index, field, each, term.slop), weight(each)) for each in spellings_of(index, field, term, forms)
    ]
    return _Found(any_of([query for query, _ in spellings]), spellings, [*map(holders, forms)])


def _frequencies(
    index: SegmentIndex, number: int, term: Phrase | Fuzzy, found: _Found, among: _Among
) -> dict[int, int]:
    """How often the term occurs in each row, by the row's ``size`` field."""
    searcher = index.searcher

    def hits(query: Query) -> tuple[list[float], list[int]]:
        if isinstance(among, Query):
            restricted = all_of([query, Query.const_score_query(among, 0.0)])
            scored = searcher.search(restricted, min(found.holders), count=False).hits
        else:
            scored = list(_explained(index, query, among))
        sizes = searcher.fast_field_values(fields_of(number).size, [address for _, address in scored])
        return [score for score, _ in scored], cast(list[int], sizes)

    if isinstance(term, Fuzzy):
        return dict.fromkeys(hits(found.query)[1], 1)
    frequencies: dict[int, int] = {}
    for query, weight in found.spellings:
        scores, sizes = hits(query)
        counts = dict(zip(sizes, weight.frequencies(scores, _lengths(sizes)), strict=True))
        frequencies |= counts | {size: frequencies[size] + counts[size] for size in counts.keys() & frequencies.keys()}
    return frequencies


class _Explanation(msgspec.Struct):
    value: float


def _explained(index: SegmentIndex, query: Query, rows: list[DocAddress]) -> Iterator[tuple[float, DocAddress]]:
    """The scores of those rows that match, which tantivy gives for a chosen row only in its explanation."""
    for address in rows:
        with suppress(ValueError):
            explanation = msgspec.json.decode(query.explain(index.searcher, address).to_json(), type=_Explanation)
            yield array("f", [explanation.value])[0], address


def _lengths(sizes: Iterable[int]) -> list[int]:
    return [size & _LENGTH_MASK for size in sizes]
