"""Compares the files and databases of one source with the ledger."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from agentlake_engine.errors import SourceError
from agentlake_engine.store.manifest import Notice, Source
from agentlake_ingest.commit.ledger import Origin, valid_text
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.databases import database_stamp, scan_database, without_tables
from agentlake_ingest.discover.formats import FORMATS
from agentlake_ingest.discover.probe import Probe, probe_files
from agentlake_ingest.discover.walk import companions_stamp, stamp_of, walk
from agentlake_ingest.formats.base import FileFormat
from agentlake_ingest.pipeline.feeds import cause_of, spool

PROBES_PER_CALL = 500
#: About what it costs to probe a file, as bytes of parsing.
PROBE_BYTES = 16 << 10
#: File times move in ticks. After one has passed, no write can hide behind a stamp that was taken before.
CLOCK_TICK_SECONDS = 0.01

UNRECOGNISED = "is neither a SQLite database nor a transcript of a known format"


class SourceScan:
    """A failure of the whole source is raised before anything is recorded. That of one file leaves the rest."""

    def __init__(self, changes: Changes, source: Source) -> None:
        self.changes, self.source = changes, source
        self.root = os.fsencode(source.path)
        self.origins = changes.holdings(source.name).origins

    def run(self) -> Source:
        listing = dict(self._list())
        unreadable = {path: found for path, found in listing.items() if isinstance(found, OSError)}
        changed = {
            path: found
            for path, found in listing.items()
            if not isinstance(found, OSError) and not self._is_unchanged(path, found)
        }
        for path, error in unreadable.items():
            self._fail(path, f"cannot read {os.fsdecode(path)}: {cause_of(error)}")
        for (path, found), probe in zip(changed.items(), self._probe(list(changed)), strict=True):
            try:
                self._take(path, found, probe)
            except SourceError as error:
                if path == self.root:
                    raise
                self._fail(path, error.message)
        hidden = tuple(path + os.sep.encode() for path in unreadable)
        for path in [path for path in self.origins if path not in listing and not path.startswith(hidden)]:
            self.changes.record_deleted(self.source.name, path)
        if self.source.schema and not self.origins.get(self.root, Origin()).database:
            return without_tables(self.changes, self.source)
        return self.source

    def _list(self) -> Iterator[tuple[bytes, os.stat_result | OSError]]:
        path = Path(self.source.path)
        try:
            found = path.stat()
            if stat.S_ISDIR(found.st_mode):
                os.scandir(path).close()
                return walk(self.root)
        except FileNotFoundError:
            raise SourceError(f"{path} does not exist") from None
        except OSError as error:
            raise SourceError(f"cannot read {path}: {cause_of(error)}") from error
        if not stat.S_ISREG(found.st_mode):
            raise SourceError(f"{path} is neither a file nor a folder")
        if not found.st_size:
            raise SourceError(f"{path} is empty")
        return iter([(self.root, found)])

    def _is_unchanged(self, path: bytes, found: os.stat_result) -> bool:
        if (origin := self.origins.get(path)) is None:
            return False
        if origin.database:
            return origin.stamp == database_stamp(self.source, path)
        known = FORMATS.get(origin.format)
        companions = known.companions(Path(os.fsdecode(path))) if isinstance(known, FileFormat) else []
        return origin.stamp == stamp_of(found) + companions_stamp(companions)

    def _probe(self, paths: list[bytes]) -> Iterator[Probe]:
        if paths:
            time.sleep(CLOCK_TICK_SECONDS)
        draft, starts = self.changes.draft, range(0, len(paths), PROBES_PER_CALL)
        calls = [(paths[start : start + PROBES_PER_CALL], self.changes.limits) for start in starts]
        for start, probes in zip(starts, draft.workers.map(probe_files, calls, len(paths) * PROBE_BYTES), strict=True):
            draft.progress(f"Scanning {self.source.name}", start + len(probes), len(paths))
            yield from probes

    def _take(self, path: bytes, found: os.stat_result, probe: Probe) -> None:
        name, shown = self.source.name, os.fsdecode(path)
        if probe.failure:
            raise SourceError(f"cannot read {shown}: {probe.failure}")
        if probe.database:
            self.source = scan_database(self.changes, self.source, path)
            return
        origin = Origin(stamp_of(found) + probe.companions, probe.format, notices=tuple(probe.notices))
        known = FORMATS.get(probe.format)
        if not isinstance(known, FileFormat):
            if path == self.root or self.origins.get(path, origin).database:
                raise SourceError(f"{shown} {UNRECOGNISED}")
            if found.st_size:
                origin.notices = (Notice(place="", message=f"skipped: it {UNRECOGNISED}"),)
            self.changes.record(name, path, origin, {})
        elif known.many_sessions:
            draft, limits = self.changes.draft, self.changes.limits
            draft.progress(f"Reading {name}", 0, None)
            try:
                feeds, origin.notices = spool(known.read(Path(shown), limits), draft.scratch())
            except SourceError as error:
                raise SourceError(f"cannot read {shown}: {error.message}") from error
            fingerprints = {session_id: f"{feed.fingerprint:x}" for session_id, feed in feeds.items()}
            self.changes.record(name, path, origin, fingerprints, feeds)
        else:
            self.changes.record(name, path, origin, {} if probe.session_id is None else {probe.session_id: ""})

    def _fail(self, path: bytes, message: str) -> None:
        """What gave sessions before, and cannot be read now, fails the source. Anything else is only reported."""
        below = path + os.sep.encode()
        if any(origin.copies for known, origin in self.origins.items() if known == path or known.startswith(below)):
            self.changes.record_failure(self.source.name, message)
        else:
            self.origins[path] = Origin(notices=(Notice(place="", message=f"skipped: {valid_text(message)}"),))
