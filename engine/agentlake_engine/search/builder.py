"""Builds a segment's index from its Parquet file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import tantivy

from agentlake_engine.schema.core import holds_tool_bodies
from agentlake_engine.search import fields as names
from agentlake_engine.search.cells import CELLS_FILE, CellWriter
from agentlake_engine.search.documents import Document, part_document, text_document
from agentlake_engine.search.fields import Fields, fields_of
from agentlake_engine.store.manifest import Table

#: Larger blocks make a smaller index, and more words to test for each substring.
VOCABULARY_BLOCK = 32
_HEAP_BYTES = 160_000_000
_BATCH_ROWS = 512


@dataclass
class BuiltIndex:
    index: tantivy.Index
    documents: list[int]
    tokens: list[int]


def build_index(table: Table, parquet: str, folder: Path | None) -> BuiltIndex:
    """Indexes ``table.indexed`` into an empty folder, or into memory."""
    count = len(table.indexed)
    index = tantivy.Index(names.build_schema(count), path=str(folder) if folder else None)
    index.config_reader("manual")
    index.register_tokenizer("trigrams", tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.ngram(3, 3)).build())
    built = BuiltIndex(index, [0] * count, [0] * count)
    cells = CellWriter(table, parquet) if folder else None
    with _writing(index) as writer:
        for entry in _entries(table, parquet, cells, built):
            writer.add_document(entry)
        if folder and cells:
            cells.write(folder / CELLS_FILE)
        writer.commit()
        index.reload()
        for entry in _vocabulary(index.searcher(), count):
            writer.add_document(entry)
        writer.commit()
    index.reload()
    return built


@contextmanager
def _writing(index: tantivy.Index) -> Iterator[tantivy.IndexWriter]:
    """Its threads have ended when the block has, or they would go on writing into a folder that is being removed."""
    writer = index.writer(_HEAP_BYTES, num_threads=1)
    try:
        yield writer
    except BaseException:
        with suppress(ValueError):
            writer.wait_merging_threads()
        raise
    writer.wait_merging_threads()


def _entries(table: Table, parquet: str, cells: CellWriter | None, built: BuiltIndex) -> Iterator[tantivy.Document]:
    """One for each row that has text. Its documents and tokens are counted in ``built``."""
    describe = part_document if holds_tool_bodies(table) else text_document
    for position, texts in enumerate(_rows(parquet, table.indexed)):
        if not any(texts):
            continue
        entry = tantivy.Document()
        entry.add_unsigned(names.POSITION, position)
        if cells:
            entry.add_unsigned(names.LIKENESS, cells.add(position))
        for number, text in enumerate(texts):
            if text:
                document = describe(text)
                _add_text(entry, fields_of(number), document, position)
                built.documents[number] += document.length > 0
                built.tokens[number] += document.length
        yield entry


def _rows(parquet: str, columns: Sequence[str]) -> Iterator[tuple[str | None, ...]]:
    with pq.ParquetFile(parquet) as file:
        for batch in file.iter_batches(_BATCH_ROWS, columns=list(columns), use_threads=False):
            yield from zip(*(batch[name].to_pylist() for name in columns), strict=True)


def _add_text(entry: tantivy.Document, fields: Fields, document: Document, position: int) -> None:
    if document.length:
        entry.add_text(fields.tokens, document.tokens)
    entry.add_unsigned(fields.size, position << names.LENGTH_BITS | document.length)
    if document.words is not None:
        entry.add_text(fields.words, document.words)
        entry.add_text(fields.flags, names.OWN_WORDS)
    if document.extra:
        entry.add_text(fields.extra, document.extra)
    if document.opaque:
        entry.add_text(fields.flags, names.OPAQUE)
    if document.coloured:
        entry.add_text(fields.flags, names.COLOURED)
    if document.escaped:
        entry.add_text(fields.flags, names.ESCAPED)


def _vocabulary(searcher: tantivy.Searcher, column_count: int) -> Iterator[tantivy.Document]:
    fields = [field for number in range(column_count) for field in fields_of(number).visible]
    words = sorted(dict.fromkeys(word for field in fields for word, _ in searcher.terms_with_prefix(field, "")))
    for start in range(0, len(words), VOCABULARY_BLOCK):
        block = words[start : start + VOCABULARY_BLOCK]
        stems = (stem for word, stem in zip(block, names.stems_of(block), strict=True) if stem != word)
        entry = tantivy.Document()
        entry.add_text(names.VOCABULARY, f" {' '.join(block)} ")
        entry.add_text(names.STEMS, " ".join(stems))
        yield entry
