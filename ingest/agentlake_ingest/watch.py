"""Syncs again whenever a source changes."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import watchfiles

from agentlake_engine.errors import Error, StoreBusyError
from agentlake_engine.store.folder import Store
from agentlake_ingest.derive.prices import PRICES_FILE
from agentlake_ingest.discover.walk import companions_stamp
from agentlake_ingest.report import SyncReport

#: How often the sources that are single files are looked at. The system reports changes in folders.
TICK_SECONDS = 0.5
#: Network disks and linked folders report nothing.
RECHECK_SECONDS = 60.0
#: After a sync comes a rest of its own length, up to this, so that a busy source does not take a whole core.
MAX_REST_SECONDS = 5.0


def watch_store(store: Store, sync: Callable[[], SyncReport], stop: threading.Event) -> Iterator[SyncReport]:
    """Yields the first sync's report, and then each that has a new snapshot or other troubles."""
    report = sync()
    yield report
    while not stop.is_set():
        paths = [Path(source.path) for source in report.sources]
        with closing(_changes(store, paths, stop)) as changes:
            for _ in changes:
                before, report = report, _sync_again(sync, report, stop)
                if report.changed or _troubles(report) != _troubles(before):
                    yield report
                stop.wait(min(report.seconds, MAX_REST_SECONDS))
                if [Path(source.path) for source in report.sources] != paths:
                    break


def _troubles(report: SyncReport) -> list[str | None]:
    return [*(source.error for source in report.failed), *report.warnings]


def _sync_again(sync: Callable[[], SyncReport], last: SyncReport, stop: threading.Event) -> SyncReport:
    """A watcher waits for another writer, and outlasts a full disk or a slip in the prices."""
    unchanged = replace(last, changed=False, sessions_changed=0)
    while not stop.is_set():
        try:
            return sync()
        except StoreBusyError:
            continue
        except Error as error:
            return replace(unchanged, warnings=(f"the sync failed, and will be tried again: {error.message}",))
    return unchanged


def _changes(store: Store, paths: Sequence[Path], stop: threading.Event) -> Generator[None]:
    """Yields once the watch is set up, and whenever something may have changed. Ends if a folder comes or goes."""
    folders = _folders(paths)
    files = [path for path in paths if path not in folders]
    files += [*(Path(f"{path.resolve()}-wal") for path in files), store.path(PRICES_FILE)]
    seen, due = None, 0.0
    with closing(_ticks(store, list(folders), stop)) as ticks, suppress(FileNotFoundError):
        for reported in ticks:
            if _folders(paths) != folders:
                return
            stamp = companions_stamp(files)
            if reported or stamp != seen or time.monotonic() >= due:
                yield
                seen, due = stamp, time.monotonic() + RECHECK_SECONDS


def _folders(paths: Sequence[Path]) -> dict[Path, int]:
    """With their inodes, since a folder that is replaced needs a new watch."""
    found = {}
    for path in paths:
        with suppress(OSError):
            if path.is_dir():
                found[path] = path.stat().st_ino
    return found


def _ticks(store: Store, folders: Sequence[Path], stop: threading.Event) -> Generator[bool]:
    """At least once a tick: whether the system has reported a change in the folders."""
    if not folders:
        while not stop.wait(TICK_SECONDS):
            yield False
        return

    def matters(path: str) -> bool:
        # Reading a database touches its -shm file.
        return not path.endswith("-shm") and not (path + os.sep).startswith(f"{store.root}{os.sep}")

    for events in watchfiles.watch(
        *(folder.resolve() for folder in folders),
        watch_filter=None,
        stop_event=stop,
        rust_timeout=int(TICK_SECONDS * 1000),
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        yield any(matters(path) for _, path in events)
