"""Remembers whether a store is embedded and with which model, and has it catch up after a sync."""

import dataclasses
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from agentlake_engine.errors import Error
from agentlake_engine.search.vectors import unembedded
from agentlake_engine.settings import EMBED_THREADS
from agentlake_engine.store.folder import Store
from agentlake_ingest.commit.compaction import carry_vectors
from agentlake_ingest.commit.draft import Draft, open_draft
from agentlake_ingest.commit.lock import writer_lock
from agentlake_ingest.commit.manifests import current_manifest
from agentlake_ingest.progress import Progress, silent
from agentlake_ingest.report import SyncReport

#: all-MiniLM-L6-v2, quantised: English, 23 MB, Apache-2.0. With six layers it is quick enough for a laptop.
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
#: Held by the one process that embeds.
LOCK = "embedding.lock"
_MOST_THREADS = 8

#: A model's name or folder, or True for the store's own or else the default. False ends it, and None changes nothing.
Choice = str | bool | None


def embedded(
    store: Store, report: SyncReport, choice: Choice, progress: Progress, *, only_choose: bool = False
) -> SyncReport:
    """Follows a sync. If embedding was only remembered, and not asked for now, its failure is a warning."""
    if report.snapshot is None or (choice is None and not report.unembedded):
        return report
    started, count, warnings = time.monotonic(), 0, report.warnings
    try:
        choose(store, choice, progress)
        count = 0 if only_choose else catch_up(store, progress)
    except Error as error:
        if choice is not None:
            raise type(error)(f"the snapshot is ready, but {error.message}", error.hint) from error
        warnings += (_not_embedded(error),)
    manifest = current_manifest(store)
    return dataclasses.replace(
        report,
        snapshot=manifest.id,
        changed=report.changed or manifest.id != report.snapshot,
        bytes=sum(file.bytes for file in manifest.files()),
        seconds=report.seconds + time.monotonic() - started,
        warnings=warnings,
        embedded=count,
        unembedded=unembedded(manifest),
    )


def choose(store: Store, choice: Choice, progress: Progress = silent) -> None:
    """Downloads only for a choice that is given now."""
    manifest = current_manifest(store)
    if choice is False:
        with _changing(store) as draft:
            draft.embed, draft.model = "", None
    elif isinstance(choice, str) or (manifest.model is None and (choice or manifest.embed)):
        from agentlake_ingest.embed.models import fetch_model

        progress("Fetching the model", 0, None)
        name = choice if isinstance(choice, str) else manifest.embed or DEFAULT_MODEL
        fetched = fetch_model(name, may_download=choice is not None)
        with _changing(store) as draft:
            draft.embed = fetched.name
            if draft.model is None or draft.model.key != fetched.key:
                draft.model = fetched.stored(store)


def catch_up(store: Store, progress: Progress, stop: threading.Event | None = None) -> int:
    """Returns how many texts it embedded, which is none while another process is at it.

    With ``stop`` it works in the background, and takes one core.
    """
    if not unembedded(current_manifest(store)):
        return 0
    from agentlake_ingest.embed.texts import Embedding

    threads = EMBED_THREADS.read() or (1 if stop else min(os.cpu_count() or 1, _MOST_THREADS))
    embedding = Embedding(store, progress, stop or threading.Event(), threads)
    with suppress(Timeout), FileLock(store.path(LOCK), timeout=0, mode=0o600):
        embedding.run()
    return embedding.embedded


class Background:
    """Embeds beside a watcher's syncs, so that none of them waits for it."""

    def __init__(self, store: Store) -> None:
        self._store, self._wanted, self._stop = store, threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._warnings: tuple[str, ...] = ()

    def follow(self, report: SyncReport) -> SyncReport:
        """Wakes if the sync has left something to embed, and adds to its report why the last try failed."""
        if not report.unembedded:
            return report
        if self._thread.ident is None:
            self._thread.start()
        self._wanted.set()
        return dataclasses.replace(report, warnings=tuple(dict.fromkeys((*report.warnings, *self._warnings))))

    def close(self) -> None:
        self._stop.set()
        self._wanted.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            if self._stop.is_set():
                return
            try:
                choose(self._store, None)
                catch_up(self._store, silent, self._stop)
                self._warnings = ()
            except Error as error:
                self._warnings = (_not_embedded(error),)


@contextmanager
def _changing(store: Store) -> Iterator[Draft]:
    with writer_lock(store), open_draft(store, current_manifest(store)) as draft:
        yield draft
        carry_vectors(draft)
        draft.commit()


def _not_embedded(error: Error) -> str:
    return f"some sessions are not embedded yet: {error.message}. {error.hint or ''}".strip()
