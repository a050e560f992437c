"""Embeds the texts that have no vectors yet. It holds the writer's lock only for the moments in which it commits."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
from msgspec.structs import replace

from agentlake_engine.errors import StoreBusyError
from agentlake_engine.search.encoder import Encoder, encoder_of, scales
from agentlake_engine.search.vectors import SCALE, VECTOR, is_embedded, pending_texts, unembedded
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Manifest, Model, Segment, Table
from agentlake_ingest.commit.draft import open_draft
from agentlake_ingest.commit.lock import writer_lock
from agentlake_ingest.commit.manifests import current_manifest
from agentlake_ingest.commit.vectors import Known, keyed_texts, known_vectors, with_vectors
from agentlake_ingest.progress import Progress

#: Segments are taken together until they have this many texts to embed.
BATCH_TEXTS = 5000
#: The time between commits doubles from the first to the second. It is the most work that a crash can lose.
COMMIT_SECONDS = (2.0, 30.0)
STEP = "Snapshot ready. Embedding"


class Embedding:
    """One pass over a store, which ends when no text is left or ``stop`` is set."""

    def __init__(self, store: Store, progress: Progress, stop: threading.Event, threads: int) -> None:
        self._store, self._progress, self._stop, self._threads = store, progress, stop, threads
        self._pause = COMMIT_SECONDS[0]
        #: How many texts the model has been run on.
        self.embedded = 0

    def run(self) -> None:
        while not self._stop.is_set():
            # The snapshot is let go before the long work, or it would keep what is forgotten meanwhile on the disk.
            with self._store.snapshot() as snapshot:
                manifest, model = snapshot.manifest, snapshot.manifest.model
                if model is None or not unembedded(manifest):
                    return
                batch = _Batch(self._store, manifest, model)
                encoder = encoder_of(self._store, model) if batch.texts else None
            try:
                if encoder:
                    self._embed(batch, encoder)
            finally:
                self._commit(batch, patient=not batch.texts)

    def _embed(self, batch: "_Batch", encoder: Encoder) -> None:
        total, due = self.embedded + len(batch.texts) + batch.later, time.monotonic() + self._pause
        self._progress(STEP, self.embedded, total)
        pool = ThreadPoolExecutor(self._threads)
        try:
            for key, vectors in zip([*batch.texts], pool.map(encoder.text, [*batch.texts.values()]), strict=True):
                rows = pa.array(map(bytes, vectors), pa.binary(vectors.shape[1]))
                batch.fresh[key] = pa.record_batch({VECTOR: rows, SCALE: scales(vectors)})
                del batch.texts[key]
                self.embedded += 1
                self._progress(STEP, self.embedded, total)
                if self._stop.is_set():
                    return
                if time.monotonic() > due:
                    self._commit(batch, patient=False)
                    self._pause = min(2 * self._pause, COMMIT_SECONDS[1])
                    due = time.monotonic() + self._pause
        finally:
            pool.shutdown(cancel_futures=True)

    def _commit(self, batch: "_Batch", *, patient: bool) -> None:
        """Without patience it gives way to another writer, and what is fresh waits for the next commit."""
        while True:
            with suppress(StoreBusyError), writer_lock(self._store):
                return batch.commit()
            if not patient or self._stop.is_set():
                return None


class _Batch:
    """The texts that some segments lack, the latest segments first."""

    def __init__(self, store: Store, manifest: Manifest, model: Model) -> None:
        self._store, self._model = store, model
        everywhere = list(_segments(manifest))
        lacking = [(table, segment) for table, segment in everywhere if pending_texts(segment, model)]
        lacking.sort(key=lambda pair: int(pair[1].ranges.get("timestamp", (0, 2**63))[1]))
        self.texts: dict[bytes, str] = {}
        taken = 0
        while lacking and taken < BATCH_TEXTS:
            table, segment = lacking.pop()
            self.texts |= {key: text for _, key, text in keyed_texts(store, model, table, segment)}
            taken += pending_texts(segment, model)
        self._untaken = {segment.file.path for _, segment in lacking}
        #: How many texts are left to later batches.
        self.later = sum(pending_texts(segment, model) for _, segment in lacking)
        self.fresh: Known = known_vectors(store, model, (segment for _, segment in everywhere), self.texts)
        self.texts = {key: text for key, text in self.texts.items() if key not in self.fresh}

    def commit(self) -> None:
        """A sync may have rewritten the segments meanwhile. Vectors go by their keys to the rows that there are now."""
        store, model = self._store, self._model
        with open_draft(store, current_manifest(store)) as draft:
            if draft.model != model:
                return
            for table in filter(is_embedded, draft.core_tables()):
                segments = (
                    with_vectors(store, model, table, segment, (), self.fresh)
                    if pending_texts(segment, model) and segment.file.path not in self._untaken
                    else segment
                    for segment in table.segments
                )
                draft.put(replace(table, segments=tuple(segments)))
            draft.commit()


def _segments(manifest: Manifest) -> Iterator[tuple[Table, Segment]]:
    return ((table, segment) for table in filter(is_embedded, manifest.tables) for segment in table.segments)
