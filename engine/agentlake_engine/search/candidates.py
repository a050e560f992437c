"""Finds the rows of one segment that may meet a need. No row that meets it is ever left out."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, groupby, product

from tantivy import Query

from agentlake_engine.schema.core import holds_tool_bodies
from agentlake_engine.search import VERSION
from agentlake_engine.search.fields import COLOURED, ESCAPED, OPAQUE, OWN_WORDS, VOCABULARY, Fields, fields_of
from agentlake_engine.search.forms import spelled
from agentlake_engine.search.needs import AllOf, AnyOf, Need, Needle
from agentlake_engine.search.reader import SegmentIndex, all_of, any_of, without
from agentlake_engine.search.tokens import term_of
from agentlake_engine.store.manifest import Table

#: A fragment found in more blocks of the vocabulary than this narrows too little to repay listing its words.
MAX_BLOCKS = 400
#: The longest words narrow most, and the predicate itself checks the others.
MAX_WORDS = 12
#: With this few candidates left, another lookup costs more than it saves.
FEW_ROWS = 4
#: Trying this many spellings of a phrase costs as much as reading one candidate.
QUERIES_PER_ROW = 4
#: A set of terms is compiled to an automaton, which repays only for more than this.
FEW_WORDS = 128

# A JSON function writes numbers and booleans its own way: 1e3 as 1000.0, true as 1, 9e999 as Inf.
_MAY_BE_REWRITTEN = re.compile(r"[0-9e]+")
_ESCAPE_LETTERS = "bfnrt"
_NUMBER_WORDS = "infinity nan null"


def candidates(index: SegmentIndex, table: Table, need: Need) -> Query | None:
    """A query for the rows that may meet the need, or None if any row may."""
    if isinstance(need, Needle):
        return _needle_candidates(index, table, need)
    queries = [candidates(index, table, part) for part in need.needs]
    narrowing = [query for query in queries if query is not None]
    match need:
        case AllOf() if narrowing:
            return all_of(narrowing)
        case AnyOf() if len(narrowing) == len(queries):
            return any_of(narrowing)
    return None


def with_all_words(index: SegmentIndex, numbers: Sequence[int], words: Sequence[str]) -> Query:
    """Exactly the rows whose searchable text, in those columns together, has the words."""

    def with_word(fields: Fields, term: str) -> Query:
        if not index.has(fields.flags, OWN_WORDS):
            return index.term(fields.tokens, term)
        in_tokens = without(index.term(fields.tokens, term), index.term(fields.flags, OWN_WORDS))
        return any_of([in_tokens, index.term(fields.words, term)])

    return all_of([any_of([with_word(fields_of(number), term_of(word)) for number in numbers]) for word in words])


def with_written_words(index: SegmentIndex, number: int, words: Sequence[str]) -> Query:
    """Exactly the rows whose text has the words as it is written, escapes and all. Not for tool bodies."""
    fields, shown = fields_of(number), with_all_words(index, [number], words)
    if not index.has(fields.flags, COLOURED):
        return shown
    written = all_of([index.term(fields.extra, term_of(word)) for word in words])
    return any_of([without(shown, index.term(fields.flags, COLOURED)), written])


def opaque_rows(index: SegmentIndex, number: int) -> Query:
    return index.term(fields_of(number).flags, OPAQUE)


def _needle_candidates(index: SegmentIndex, table: Table, needle: Needle) -> Query | None:
    if needle.shown and index.version < VERSION:
        return None
    number, in_bodies = table.indexed.index(needle.column), holds_tool_bodies(table)
    fields = fields_of(number)
    # Only tool bodies are indexed decoded. Elsewhere the decoded word "error" may be indexed as "nerror".
    undecoded = needle.extracted and not in_bodies
    required = _Lookup(index, fields, in_bodies).narrowings(_runs(needle, keep_starts=not undecoded))
    if not required:
        return None
    unknown = [opaque_rows(index, number), *([index.term(fields.flags, ESCAPED)] if undecoded else [])]
    return any_of([all_of(required), *unknown])


def _runs(needle: Needle, *, keep_starts: bool) -> list[list[str]]:
    """The needle's words, each with a space on the sides where a word must end, in runs that are neighbours."""
    runs: list[list[str]] = [[]]
    for found in re.finditer("[^ ]+", needle.text):
        word = found[0]
        is_known = not (needle.extracted and (_MAY_BE_REWRITTEN.fullmatch(word) or word in _NUMBER_WORDS))
        starts, ends = keep_starts and found.start() > 0, found.end() < len(needle.text)
        if is_known:
            runs[-1].append(f"{' ' * starts}{word}{' ' * ends}")
        if not (is_known and keep_starts):
            runs.append([])
    return runs


@dataclass
class _Lookup:
    """Of one needle in one column."""

    index: SegmentIndex
    fields: Fields
    in_bodies: bool
    #: For each fragment that narrows, the words that it may be part of, and those that it may be by an escape.
    _words: dict[str, tuple[list[str], list[str]]] = field(default_factory=dict)
    _most_queries: int = 1

    def narrowings(self, runs: list[list[str]]) -> list[Query]:
        """What the rows must match. Common words may be rare as neighbours."""
        fragments = {fragment for run in runs for fragment in run}
        chosen = sorted(fragments, key=lambda text: (not _is_whole_word(text), -len(text), text))[:MAX_WORDS]
        whole = [query for fragment in chosen if _is_whole_word(fragment) and (query := self._holders(fragment))]
        required = [*whole, *self._neighbours(runs)]
        for fragment in filterfalse(_is_whole_word, chosen):
            if self._is_enough(required):
                return required
            required += filter(None, [self._holders(fragment)])
        if len(self._words) > max(len(whole), 1) and not self._is_enough(required):
            required += self._neighbours(runs)
        return required

    def _is_enough(self, required: list[Query]) -> bool:
        if not required:
            return False
        left = self.index.count(all_of(required))
        if not left:
            required[:] = [Query.empty_query()]
        self._most_queries = min(left * QUERIES_PER_ROW, FEW_WORDS)
        return left <= FEW_ROWS

    def _holders(self, fragment: str) -> Query | None:
        words, *others = (_words_with(self.index, reading) for reading in _readings(fragment, self.in_bodies))
        escaped = others[0] if others else []
        if words is None or escaped is None:
            return None
        self._words[fragment] = words, escaped
        return self._any_word(self.fields.visible, words + escaped)

    def _neighbours(self, runs: list[list[str]]) -> Iterator[Query]:
        """Words that are neighbours in a text are so in its tokens, unless one of them is no token there."""
        index, fields = self.index, self.fields
        for run in runs:
            for is_listed, fragments in groupby(run, key=self._is_listed):
                found = [self._words[fragment] for fragment in fragments] if is_listed else []
                if len(found) > 1:
                    yield any_of(
                        [
                            self._phrase([words for words, _ in found]),
                            self._any_word([fields.extra], [word for words, _ in found for word in words]),
                            self._any_word(fields.visible, [word for _, escaped in found for word in escaped]),
                            index.term(fields.flags, OWN_WORDS),
                        ]
                    )

    def _is_listed(self, fragment: str) -> bool:
        return fragment in self._words and 0 < len(self._words[fragment][0]) <= FEW_WORDS

    def _phrase(self, choices: list[list[str]]) -> Query:
        """Only its first and last words have several choices. Listing them is far quicker than a pattern."""
        while math.prod(map(len, choices)) > self._most_queries:
            choices = choices[1:] if len(choices[0]) > len(choices[-1]) else choices[:-1]
        return any_of([spelled(self.index, self.fields.tokens, words, slop=0) for words in product(*choices)])

    def _any_word(self, fields: Sequence[str], words: list[str]) -> Query:
        if len(words) <= FEW_WORDS:
            return any_of(
                [self.index.term(name, word) for name in fields for word in words if self.index.has(name, word)]
            )
        return any_of([Query.term_set_query(self.index.schema, name, words) for name in fields])


def _readings(fragment: str, in_bodies: bool) -> list[str]:
    """In the JSON of a tool's body, a word's first letter may be that of an escape, before an indexed word."""
    word = fragment.lstrip()
    return [fragment, f" {word[1:]}"] if in_bodies and word[0] in _ESCAPE_LETTERS else [fragment]


def _is_whole_word(fragment: str) -> bool:
    return fragment[0] == fragment[-1] == " "


def _words_with(index: SegmentIndex, fragment: str) -> list[str] | None:
    """None if there are too many."""
    if _is_whole_word(fragment):
        return None if fragment.isspace() else [term_of(fragment.strip())]
    trigrams = {fragment[start : start + 3] for start in range(min(len(fragment), 64) - 2)}
    if not trigrams:
        return None
    blocks = index.vocabulary(all_of([index.term(VOCABULARY, trigram) for trigram in trigrams]), MAX_BLOCKS)
    if blocks is None:
        return None
    return [word for block in blocks if fragment in block for word in block.split() if fragment in f" {word} "]
