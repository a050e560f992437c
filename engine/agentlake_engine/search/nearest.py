"""Scores a table's rows by how near their text is to a query in meaning. Every vector is compared."""

from collections.abc import Iterable
from typing import NamedTuple

from agentlake_engine.search.encoder import cosines, encoder_of

# isort: split
# Only now, since the encoder is what says which extra to install.
import numpy as np
from numpy.typing import NDArray

from agentlake_engine.search.vectors import POSITION, SCALE, VECTOR, read_vectors, usable_vectors
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Model, Segment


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
    """The best ``count`` rows, or else all that have vectors. One file is mapped at a time."""
    query = encoder_of(store, model).query(text)
    found = [Near(np.empty(0, np.int64), np.empty(0, np.float32))]
    for segment in segments:
        if (vectors := usable_vectors(segment, model)) and vectors.file:
            chunks = read_vectors(store, vectors.file)
            matrix = np.frombuffer(chunks[VECTOR].buffers()[1], np.int8, len(chunks) * len(query))
            scores = cosines(matrix.reshape(-1, len(query)), chunks[SCALE].to_numpy(), query)
            positions = chunks[POSITION].to_numpy()
            starts = np.flatnonzero(np.diff(positions, prepend=-1))
            rows = positions[starts].astype(np.int64) + segment.first_row
            found.append(Near(rows, np.maximum.reduceat(scores, starts)).best(count))
    return Near(*map(np.concatenate, zip(*found, strict=True))).best(count)
