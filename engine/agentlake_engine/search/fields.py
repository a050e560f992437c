"""The fields of a segment's tantivy index.

There is one document for each row that has indexed text, with a set of fields for each indexed column. Further
documents hold the segment's vocabulary in blocks, indexed by trigrams and by stems. Text is indexed only by its own
words: a substring or a stem is found by first looking up the words that have it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import tantivy

POSITION = "position"
#: The position of the first row that has the same values in all the cells' columns that repeat.
LIKENESS = "likeness"
VOCABULARY = "vocabulary"
#: Those stems of a block's words that are not the word itself.
STEMS = "stems"
#: Flags. The last marks a row whose words are in ``Fields.words``, and not in ``Fields.tokens``.
OPAQUE, ESCAPED, COLOURED, OWN_WORDS = "opaque", "escaped", "coloured", "own_words"
#: ``Fields.size`` keeps a row's position above this many bits of its token count, so one lookup gives both.
LENGTH_BITS = 32
#: tantivy locks this file even to read.
READ_LOCK = ".tantivy-meta.lock"


@dataclass(frozen=True)
class Fields:
    """The fields of one column, named after the parts of :class:`~agentlake_engine.search.documents.Document`."""

    tokens: str
    words: str
    extra: str
    flags: str
    size: str

    @property
    def visible(self) -> tuple[str, ...]:
        """Between them, these hold every word that a predicate can see."""
        return self.tokens, self.words, self.extra


@cache
def fields_of(number: int) -> Fields:
    return Fields(f"tokens{number}", f"words{number}", f"extra{number}", f"flags{number}", f"size{number}")


def build_schema(column_count: int) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field(POSITION, fast=True)
    builder.add_unsigned_field(LIKENESS, fast=True)
    builder.add_text_field(VOCABULARY, stored=True, tokenizer_name="trigrams", index_option="basic")
    builder.add_text_field(STEMS, tokenizer_name="whitespace", index_option="basic")
    for fields in map(fields_of, range(column_count)):
        for name in (fields.words, fields.extra, fields.flags):
            builder.add_text_field(name, tokenizer_name="whitespace", index_option="basic")
        builder.add_text_field(fields.tokens, tokenizer_name="whitespace", index_option="position")
        builder.add_unsigned_field(fields.size, fast=True)
    return builder.build()


def stems_of(words: Sequence[str]) -> list[str]:
    """One English stem, without accents, for each folded word."""
    return _stemmer().analyze(" ".join(words))


@cache
def _stemmer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
    return builder.filter(tantivy.Filter.ascii_fold()).filter(tantivy.Filter.stemmer("english")).build()
