"""Gives a segment the vectors of its texts that are already known. It needs no model, so any writer can do it."""

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from agentlake_engine.search.vectors import EMBEDDED, KEY, POSITION, SCALE, VECTOR, read_vectors, usable_vectors
from agentlake_engine.store.folder import DATA, Store
from agentlake_engine.store.manifest import Model, Segment, Table, Vectors
from agentlake_ingest.commit.files import create_file, require_intact
from agentlake_ingest.commit.segments import read_segment

KEY_TYPE = pa.binary(16)
#: By the key of a text: its chunks' ``VECTOR`` and ``SCALE``.
Known = dict[bytes, pa.RecordBatch]


def keyed_texts(store: Store, model: Model, table: Table, segment: Segment) -> list[tuple[int, bytes, str]]:
    """Each row that has a text: its position, its key, and the text."""
    [column] = read_segment(store, table, segment, [EMBEDDED[table.name]]).columns
    positions, texts = pc.indices_nonzero(pc.is_valid(column)).to_pylist(), column.drop_null().to_pylist()
    keys = (xxh3_128_digest(f"{model.key}{text}".encode()) for text in texts)
    return list(zip(positions, keys, texts, strict=True))


def known_vectors(store: Store, model: Model, holders: Iterable[Segment], keys: Iterable[bytes]) -> Known:
    """Those of the keys that any of the segments has vectors for."""
    wanted, known = pa.array([*keys], KEY_TYPE), Known()
    for segment in holders:
        if (vectors := usable_vectors(segment, model)) is None or vectors.file is None:
            continue
        chunks = read_vectors(store, vectors.file)
        if chunks := chunks.filter(pc.is_in(chunks[KEY], wanted)):
            require_intact(store, vectors.file)
            ends = pc.run_end_encode(chunks[POSITION]).run_ends.to_pylist()
            starts, values = [0, *ends[:-1]], chunks.select([VECTOR, SCALE])
            for key, start, end in zip(chunks[KEY].take(starts).to_pylist(), starts, ends, strict=True):
                known[key] = values.slice(start, end - start)
    return known


def with_vectors(
    store: Store, model: Model, table: Table, segment: Segment, holders: Sequence[Segment], fresh: Known
) -> Segment:
    """The segment with what it has already, what ``holders`` have for its texts, and what is ``fresh``."""
    texts = keyed_texts(store, model, table, segment)
    known = known_vectors(store, model, [segment, *holders], (key for _, key, _ in texts)) | fresh
    found = [(position, key) for position, key, _ in texts if key in known]
    if (before := usable_vectors(segment, model)) and before.texts == len(found):
        return segment
    vectors = Vectors(model=model.key)
    if found:
        chunks = pa.concat_batches([known[key] for _, key in found])
        positions, keys = zip(*(row for row in found for _ in range(len(known[row[1]]))), strict=True)
        chunks = chunks.append_column(POSITION, pa.array(positions, pa.int32()))
        vectors = write_vectors(store, model, segment, chunks.append_column(KEY, pa.array(keys, KEY_TYPE)), len(found))
    return replace(segment, vectors=replace(vectors, pending=len(texts) - len(found)))


def write_vectors(store: Store, model: Model, segment: Segment, chunks: pa.RecordBatch, texts: int) -> Vectors:
    relative = f"{DATA}/{Path(segment.file.path).stem}-{secrets.token_hex(4)}.vectors"
    with create_file(store.path(relative)) as stream, pa.ipc.new_file(stream, chunks.schema) as writer:
        writer.write_batch(chunks)
    return Vectors(model=model.key, file=store.describe(relative), texts=texts, chunks=len(chunks))
