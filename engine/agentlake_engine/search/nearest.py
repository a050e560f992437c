"""Scores a table's rows by how near their text is to a query in meaning. Every vector is compared."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from agentlake_engine.search.encoder import encoder_of, products, scales

# isort: split
# Only now, since the encoder is what says which extra to install.
import numpy as np
from numpy.typing import NDArray

from agentlake_engine.search.vectors import POSITION, SCALE, map_vectors, usable_vectors
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Model, Segment

#: More would only wait for memory.
_MOST_THREADS = 4
#: Reading vectors into one small block costs about half as much as mapping their pages, and keeps none in memory.
_BLOCK_CHUNKS = 2048


class Near(NamedTuple):
    rows: NDArray[np.int64]
    #: The cosine between the query and the row's nearest chunk.
    scores: NDArray[np.float32]

    def best(self, count: int | None) -> "Near":
        """That many, and all that tie with the last."""
        if not count or count >= len(self.rows):
            return self
        kept = self.scores >= np.partition(self.scores, -count)[-count]
        return Near(self.rows[kept], self.scores[kept])


def nearest(store: Store, model: Model, segments: Iterable[Segment], text: str, count: int | None) -> Near:
    """The best ``count`` rows, or else all that have vectors."""
    query = encoder_of(store, model).query(text)
    nothing = Near(np.empty(0, np.int64), np.empty(0, np.float32))
    least = -np.inf

    def scored(segment: Segment) -> Near:
        nonlocal least
        if (vectors := usable_vectors(segment, model)) is None or vectors.file is None:
            return nothing
        positions, scores = _cosines(store.locate(vectors.file), query)
        kept = scores >= least
        positions, scores = positions[kept], scores[kept]
        starts = np.flatnonzero(np.diff(positions, prepend=-1))
        rows = positions[starts].astype(np.int64) + segment.first_row
        found = Near(rows, np.maximum.reduceat(scores, starts)).best(count)
        if count and len(found.rows) >= count:
            # These rows alone shut out every lower score, whichever thread gets here last.
            least = found.scores.min()
        return found

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return Near(*map(np.concatenate, zip(nothing, *pool.map(scored, segments), strict=True))).best(count)


def _cosines(path: str, query: NDArray[np.int8]) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For each chunk of a file: its row's position, and its score."""
    chunks, offset = map_vectors(path)
    block, scores = np.empty((_BLOCK_CHUNKS, len(query)), np.int8), chunks[SCALE].to_numpy() * scales(query)
    with Path(path).open("rb") as stream:
        stream.seek(offset)
        for start in range(0, len(chunks), _BLOCK_CHUNKS):
            stream.readinto((part := block[: len(chunks) - start]).data)
            scores[start : start + len(part)] *= products(part, query)
    return chunks[POSITION].to_numpy(), scores
