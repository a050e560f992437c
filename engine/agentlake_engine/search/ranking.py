"""Runs an ``fts()`` query on a table's indexes, and scores its rows."""

from collections.abc import Sequence

from tantivy import Occur, Query

from agentlake_engine.errors import QueryError
from agentlake_engine.search.bm25 import Weight, idf
from agentlake_engine.search.fields import LENGTH_BITS, fields_of, stemmer
from agentlake_engine.search.queries import Boolean, Demotion, Fuzzy, Phrase, Ranked
from agentlake_engine.search.reader import SegmentIndex, all_of, any_of
from agentlake_engine.store.manifest import Table

#: By row id.
Scores = dict[int, float]

_LENGTH_MASK = (1 << LENGTH_BITS) - 1


class Ranking:
    """One query on one table."""

    def __init__(self, table: Table, indexes: Sequence[SegmentIndex], query: Ranked) -> None:
        self._table = table
        self._indexes = indexes
        self._query = query
        self._stemmer = stemmer()
        # Each term is scored only on the rows that the whole query matches.
        self._matches = [self._match(index, query) for index in indexes]

    def scores(self) -> Scores:
        return self._score(self._query)

    def _match(self, index: SegmentIndex, query: Ranked) -> Query:
        match query:
            case Phrase() | Fuzzy():
                return any_of([self._term_query(index, query, number) for number in self._columns(query)])
            case Demotion():
                return self._match(index, query.positive)
            case Boolean():
                groups = ((Occur.Must, query.must), (Occur.Should, query.should), (Occur.MustNot, query.must_not))
                return Query.boolean_query([(occur, self._match(index, q)) for occur, group in groups for q in group])

    def _score(self, query: Ranked) -> Scores:
        match query:
            case Phrase() | Fuzzy():
                return _summed([self._score_term(query, number) for number in self._columns(query)])
            case Demotion():
                negative = self._score(query.negative)
                positive = self._score(query.positive)
                return {row: score - query.factor * negative.get(row, 0.0) for row, score in positive.items()}
            case Boolean():
                required = [self._score(inner) for inner in query.must]
                scores = _summed([*required, *map(self._score, query.should)])
                for rows in required:
                    scores = {row: score for row, score in scores.items() if row in rows}
                for rows in map(self._score, query.must_not):
                    scores = {row: score for row, score in scores.items() if row not in rows}
                return scores if query.boost == 1 else {row: score * query.boost for row, score in scores.items()}

    def _score_term(self, term: Phrase | Fuzzy, number: int) -> Scores:
        documents = sum(index.documents[number] for index in self._indexes)
        if not documents:
            return {}
        queries = [self._term_query(index, term, number) for index in self._indexes]
        holders = [self._holders(index, term, number) for index in self._indexes]
        overall = Weight(
            sum(idf(min(sum(counts), documents), documents) for counts in zip(*holders, strict=True)),
            sum(index.tokens[number] for index in self._indexes) / documents,
        )
        scores = {}
        for index, query, counts, matches in zip(self._indexes, queries, holders, self._matches, strict=True):
            if not min(counts):
                continue
            size = index.searcher.num_docs
            local = Weight(sum(idf(count, size) for count in counts), index.tokens[number] / size)
            restricted = all_of([query, Query.const_score_query(matches, 0.0)])
            hits = index.searcher.search(restricted, min(counts), count=False).hits
            sizes = index.searcher.fast_field_values(fields_of(number).size, [address for _, address in hits])
            known: dict[tuple[float, int], float] = {}
            for (score, _), packed in zip(hits, sizes, strict=True):
                assert isinstance(packed, int)
                key = (score, length := packed & _LENGTH_MASK)
                if key not in known:
                    known[key] = overall.score(local.frequency(*key) if isinstance(term, Phrase) else 1, length)
                scores[index.segment.first_row + (packed >> LENGTH_BITS)] = known[key]
        return scores

    def _holders(self, index: SegmentIndex, term: Phrase | Fuzzy, number: int) -> list[int]:
        """How many rows of the segment hold each of the term's tokens. The near misses of a word count as one."""
        if isinstance(term, Fuzzy):
            return [index.count(self._term_query(index, term, number))]
        return [index.searcher.doc_freq(fields_of(number).stems, stem) for stem in self._stems(term)]

    def _term_query(self, index: SegmentIndex, term: Phrase | Fuzzy, number: int) -> Query:
        fields = fields_of(number)
        if isinstance(term, Fuzzy):
            return any_of([_near(index, field, term) for field in (fields.words, fields.stems)])
        stems = self._stems(term)
        if len(stems) == 1:
            return Query.term_query(index.schema, fields.stems, stems[0], index_option="freq")
        return Query.phrase_query(index.schema, fields.stems, [*stems], term.slop)

    def _stems(self, phrase: Phrase) -> list[str]:
        return self._stemmer.analyze(" ".join(phrase.tokens))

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


def _near(index: SegmentIndex, field: str, term: Fuzzy) -> Query:
    if not term.prefix_length:
        return Query.fuzzy_term_query(index.schema, field, term.word, term.distance)
    # tantivy's fuzzy query cannot hold a prefix fixed.
    words = index.searcher.terms_with_prefix(field, term.word[: term.prefix_length])
    return Query.term_set_query(index.schema, field, [w for w, _ in words if _within(w, term.word, term.distance)])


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
