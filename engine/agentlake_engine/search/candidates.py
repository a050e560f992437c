"""Finds the rows of one segment that may meet a need. No row that meets it is ever left out."""

import re
from collections.abc import Sequence

from tantivy import Query

from agentlake_engine.schema.core import holds_tool_bodies
from agentlake_engine.search.fields import ESCAPED, OPAQUE, OWN_WORDS, VOCABULARY, Fields, fields_of
from agentlake_engine.search.needs import AllOf, AnyOf, Need, Needle
from agentlake_engine.search.reader import SegmentIndex, all_of, any_of, without
from agentlake_engine.search.tokens import term_of
from agentlake_engine.store.manifest import Table

#: A fragment found in more blocks of the vocabulary than this narrows too little to repay listing its words.
MAX_BLOCKS = 400
#: The longest words narrow most, and the predicate itself checks the others.
MAX_WORDS = 12
#: With this few candidates left, another lookup costs more than it saves.
FEW_ROWS = 2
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
        in_tokens = without(index.term(fields.tokens, term), index.term(fields.flags, OWN_WORDS))
        return any_of([in_tokens, index.term(fields.words, term)])

    return all_of([any_of([with_word(fields_of(number), term_of(word)) for number in numbers]) for word in words])


def opaque_rows(index: SegmentIndex, number: int) -> Query:
    return index.term(fields_of(number).flags, OPAQUE)


def _needle_candidates(index: SegmentIndex, table: Table, needle: Needle) -> Query | None:
    number = table.indexed.index(needle.column)
    fields = fields_of(number)
    # Only tool bodies are indexed decoded. Elsewhere the decoded word "error" may be indexed as "nerror".
    undecoded = needle.extracted and not holds_tool_bodies(table)
    required: list[Query] = []
    fragments = _fragments(needle, keep_starts=not undecoded)
    first_partial = next((fragment for fragment in fragments if not _is_whole_word(fragment)), None)
    for fragment in fragments:
        if required and fragment is first_partial and index.count(all_of(required)) <= FEW_ROWS:
            break
        readings = _readings(fragment) if holds_tool_bodies(table) else [fragment]
        queries = [query for reading in readings if (query := _rows_with(index, fields, reading)) is not None]
        if len(queries) == len(readings):
            required.append(any_of(queries))
    if not required:
        return None
    unknown = [opaque_rows(index, number), *([index.term(fields.flags, ESCAPED)] if undecoded else [])]
    return any_of([all_of(required), *unknown])


def _fragments(needle: Needle, *, keep_starts: bool) -> list[str]:
    """The needle's words, each with a space on the sides where a word must end. Whole words come first."""
    fragments = set()
    for found in re.finditer("[^ ]+", needle.text):
        word = found[0]
        if needle.extracted and (_MAY_BE_REWRITTEN.fullmatch(word) or word in _NUMBER_WORDS):
            continue
        starts, ends = keep_starts and found.start() > 0, found.end() < len(needle.text)
        fragments.add(f"{' ' * starts}{word}{' ' * ends}")
    return sorted(fragments, key=lambda text: (not _is_whole_word(text), -len(text), text))[:MAX_WORDS]


def _readings(fragment: str) -> list[str]:
    """In the JSON of a tool's body, a word's first letter may be that of an escape, before an indexed word."""
    word = fragment.lstrip()
    return [fragment, f" {word[1:]}"] if word[0] in _ESCAPE_LETTERS else [fragment]


def _is_whole_word(fragment: str) -> bool:
    return fragment[0] == fragment[-1] == " "


def _rows_with(index: SegmentIndex, fields: Fields, fragment: str) -> Query | None:
    if fragment.isspace():
        return None
    words = [term_of(fragment.strip())] if _is_whole_word(fragment) else _words_containing(index, fragment)
    if words is None:
        return None
    if len(words) <= FEW_WORDS:
        return any_of([index.term(field, word) for field in fields.visible for word in words])
    return any_of([Query.term_set_query(index.schema, field, words) for field in fields.visible])


def _words_containing(index: SegmentIndex, fragment: str) -> list[str] | None:
    trigrams = {fragment[start : start + 3] for start in range(min(len(fragment), 64) - 2)}
    if not trigrams:
        return None
    blocks = index.vocabulary(all_of([index.term(VOCABULARY, trigram) for trigram in trigrams]), MAX_BLOCKS)
    if blocks is None:
        return None
    return [word for block in blocks if fragment in block for word in block.split() if fragment in f" {word} "]
