"""Syncs again whenever a source changes."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import watchfiles

from agentlake_engine.errors import Error, StoreBusyError
from agentlake_engine.store.folder import PRICES, REPOS, Store
from agentlake_engine.store.objects import is_remote
from agentlake_ingest.discover.naming import Request
from agentlake_ingest.discover.scan import Options
from agentlake_ingest.discover.walk import companions_stamp
from agentlake_ingest.embed.choice import Background, Choice, embedded
from agentlake_ingest.progress import Progress
from agentlake_ingest.report import SyncReport
from agentlake_ingest.sync import sync_store

#: How often the sources that are single files are looked at. The system reports changes in folders.
TICK_SECONDS = 0.5
#: Network disks and linked folders report nothing.
RECHECK_SECONDS = 60.0
#: Nor does S3, where each look costs two requests for each store.
REMOTE_SECONDS = 15.0
#: After a sync comes a rest of its own length, up to this, so that a busy source does not take a whole core.
MAX_REST_SECONDS = 5.0
#: A source that never stops changing gets this share of a core, once it has used up some seconds of CPU to spare.
CORE_SHARE, SPARE_SECONDS = 0.06, 0.5
#: However much a sync has cost, the next change waits no longer than this.
LONGEST_HOLD_SECONDS = 12.0
#: After this long without a change, it has stopped.
QUIET_SECONDS = 1.5


class Pace:
    """Holds back the changes of a busy source, since syncing many together costs little more than syncing one."""

    def __init__(self) -> None:
        self._spare, self._synced = SPARE_SECONDS, time.monotonic()

    def charge(self, cpu_seconds: float) -> None:
        self._spare = max(self._spare_now() - cpu_seconds, -LONGEST_HOLD_SECONDS * CORE_SHARE)
        self._synced = time.monotonic()

    def allows(self, last_change: float) -> bool:
        return self._spare_now() >= 0 or time.monotonic() - last_change >= QUIET_SECONDS

    def _spare_now(self) -> float:
        return min(self._spare + (time.monotonic() - self._synced) * CORE_SHARE, SPARE_SECONDS)


def watch_store(
    store: Store, options: Options, progress: Progress, stop: threading.Event, embed: Choice = None
) -> Iterator[SyncReport]:
    """Yields the first sync's report, and then each that has a new snapshot or other troubles."""

    def sync(options: Options) -> SyncReport:
        nonlocal embed
        report = sync_store(store, options, progress)
        if embed is not None and report.snapshot:
            choice, embed = embed, None
            report = embedded(store, report, choice, progress, only_choose=True)
        return background.follow(report)

    with closing(Background(store)) as background:
        yield from _reports(store, options, sync, stop)


def _reports(
    store: Store, options: Options, sync: Callable[[Options], SyncReport], stop: threading.Event
) -> Iterator[SyncReport]:
    report, named = sync(options), bool(options.requests)
    yield report
    pace = Pace()
    while not stop.is_set():
        paths = [Path(source.path) for source in report.sources]
        with closing(_changes(store, paths, pace, stop)) as changes:
            for _ in changes:
                options = _next_options(options, report, named=named)
                started = time.process_time()
                before, report = report, _sync_again(partial(sync, options), report, stop)
                # A server's queries count as CPU of the same process.
                pace.charge(min(report.seconds, time.process_time() - started))
                if report.changed or _troubles(report) != _troubles(before):
                    yield report
                stop.wait(min(report.seconds, MAX_REST_SECONDS))
                if [Path(source.path) for source in report.sources] != paths:
                    break


def _next_options(options: Options, report: SyncReport, *, named: bool) -> Options:
    """Only a source that has never been read is asked for again, so one that is removed meanwhile stays removed."""
    following = {*(options.following or ())}
    following |= {each for source in report.sources if source.synced_at for each in (source.name, source.path)}
    waiting = [Request(source.path, source.name) for source in report.sources if not source.synced_at]
    return replace(
        options,
        requests=waiting,
        following=following if named else None,
        watching=True,
        drop_kept=(),
        exclude_project=None,
    )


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


def _changes(store: Store, paths: Sequence[Path], pace: Pace, stop: threading.Event) -> Generator[None]:
    """Yields once the watch is set up, and whenever something may have changed. Ends if a folder comes or goes."""
    folders = _folders(paths)
    files = [path for path in paths if path not in folders]
    files += [*(Path(f"{path.resolve()}-wal") for path in files), store.path(PRICES), store.path(REPOS)]
    seen, due, last_change = None, 0.0, 0.0
    pause = REMOTE_SECONDS if any(is_remote(path.as_posix()) for path in paths) else RECHECK_SECONDS
    with closing(_ticks(store, list(folders), stop)) as ticks, suppress(FileNotFoundError):
        for reported in ticks:
            if _folders(paths) != folders:
                return
            stamp = companions_stamp(files)
            if reported or stamp != seen:
                seen, due, last_change = stamp, 0.0, time.monotonic()
            if time.monotonic() >= due and pace.allows(last_change):
                yield
                due = time.monotonic() + pause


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

    while not stop.is_set():
        try:
            for events in watchfiles.watch(
                *(folder.resolve() for folder in folders),
                watch_filter=None,
                stop_event=stop,
                rust_timeout=int(TICK_SECONDS * 1000),
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                yield any(matters(path) for _, path in events)
        except RuntimeError:
            # The library gives up at a name that is not UTF-8. Whatever it had not yet reported is found by a sync.
            yield True
