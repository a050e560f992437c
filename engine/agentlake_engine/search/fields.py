"""The fields of a segment's tantivy index.

There is one document for each row that has indexed text, with a set of fields for each indexed column. Further
documents hold the segment's vocabulary in blocks, indexed by trigrams: a substring is found by looking up the words
that contain it.
"""

from dataclasses import dataclass
from functools import cache

import tantivy

POSITION = "position"
VOCABULARY = "vocabulary"
OPAQUE, ESCAPED = "opaque", "escaped"
#: ``Fields.size`` keeps a row's position above this many bits of its token count, so one lookup gives both.
LENGTH_BITS = 32
#: tantivy locks this file even to read.
READ_LOCK = ".tantivy-meta.lock"


@dataclass(frozen=True)
class Fields:
    """The fields of one column, named after the parts of :class:`~agentlake_engine.search.documents.Document`."""

    words: str
    extra: str
    stems: str
    flags: str
    size: str


@cache
def fields_of(number: int) -> Fields:
    return Fields(f"words{number}", f"extra{number}", f"stems{number}", f"flags{number}", f"size{number}")


def build_schema(column_count: int) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field(POSITION, fast=True)
    builder.add_text_field(VOCABULARY, stored=True, tokenizer_name="trigrams", index_option="basic")
    for fields in map(fields_of, range(column_count)):
        for name in (fields.words, fields.extra, fields.flags):
            builder.add_text_field(name, tokenizer_name="whitespace", index_option="basic")
        builder.add_text_field(fields.stems, tokenizer_name="stems", index_option="position")
        builder.add_unsigned_field(fields.size, fast=True)
    return builder.build()


def stemmer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
    return builder.filter(tantivy.Filter.ascii_fold()).filter(tantivy.Filter.stemmer("english")).build()


def register_tokenizers(index: tantivy.Index) -> None:
    index.register_tokenizer("stems", stemmer())
    index.register_tokenizer("trigrams", tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.ngram(3, 3)).build())
