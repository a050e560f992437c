"""Compares the files and databases of one source with the ledger."""

import os
import stat
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from agentlake_engine.errors import SourceError
from agentlake_engine.store.manifest import Source
from agentlake_engine.store.objects import is_remote
from agentlake_ingest.commit.ledger import Origin, paths_above, valid_text
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.containers import unpack
from agentlake_ingest.discover.databases import (
    data_file_stamp,
    database_stamp,
    scan_data_file,
    scan_database,
    without_tables,
)
from agentlake_ingest.discover.probe import Probe, probe_files
from agentlake_ingest.discover.reading import take_sessions
from agentlake_ingest.discover.stores import scan_folders, scan_prefix
from agentlake_ingest.discover.walk import TELLING, companions_stamp, matcher, stamp_of, walk
from agentlake_ingest.formats.feeds import cause_of
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.protocol import not_read
from agentlake_ingest.formats.registry import installed_formats

PROBES_PER_CALL = 500
#: About what it costs to probe a file, as bytes of parsing.
PROBE_BYTES = 16 << 10
#: File times move in ticks. After one has passed, no write can hide behind a stamp that was taken before.
CLOCK_TICK_SECONDS = 0.01

UNRECOGNISED = "is neither a SQLite database nor a transcript of a known format"

#: By the path where each is opened.
Listing = Mapping[bytes, os.stat_result | OSError]


class SourceScan:
    """A failure of the whole source is raised before anything is recorded. That of one file leaves the rest."""

    def __init__(self, changes: Changes, source: Source) -> None:
        self.changes, self.source = changes, source
        self.root = os.fsencode(source.path)
        self.origins = changes.holdings(source.name).origins
        #: The paths that are there, and those of them that were not looked into, so that what is below them stays.
        self.seen: set[bytes] = set()
        self.closed: set[bytes] = set()

    def run(self) -> Source:
        had_table = any(origin.table for origin in self.origins.values())
        if is_remote(self.source.path):
            self.seen, self.closed = scan_prefix(self.changes, self.source)
        else:
            stores: list[bytes] = []
            self._scan(dict(self._list(stores)), self.root, self.root)
            scan_folders(self.changes, self.source, stores)
            self.seen.update(stores)
        for path in [
            path for path in self.origins if path not in self.seen and self.closed.isdisjoint(paths_above(path))
        ]:
            self.changes.record_deleted(self.source.name, path)
        root = self.origins.get(self.root, Origin())
        if (self.source.schema or had_table) and not (root.database or root.table):
            return without_tables(self.changes, self.source)
        return self.source

    def _list(self, stores: list[bytes]) -> Iterator[tuple[bytes, os.stat_result | OSError]]:
        path = Path(self.source.path)
        try:
            found = path.stat()
            if stat.S_ISDIR(found.st_mode):
                os.scandir(path).close()
                return walk(self.root, stores)
        except FileNotFoundError:
            raise SourceError(f"{path} does not exist") from None
        except OSError as error:
            raise SourceError(f"cannot read {path}: {cause_of(error)}") from error
        if not stat.S_ISREG(found.st_mode):
            raise SourceError(f"{path} is neither a file nor a folder")
        if not found.st_size:
            raise SourceError(f"{path} is empty")
        return iter([(self.root, found)])

    def _scan(self, listing: Listing, top: bytes, known_as: bytes) -> None:
        """The files below ``top``, which the ledger has below ``known_as``."""
        changed = {}
        for opened, found in listing.items():
            self.seen.add(path := known_as + opened[len(top) :])
            if isinstance(found, OSError):
                self._fail(path, f"cannot read {os.fsdecode(path)}: {cause_of(found)}")
            elif top != known_as or not self._is_unchanged(path, found):
                changed[opened] = path, found
            elif self.origins[path].container:
                self.closed.add(path)
        for (opened, (path, found)), probe in zip(changed.items(), self._probe(list(changed)), strict=True):
            try:
                if probe.archive and top != known_as:
                    raise SourceError(f"{os.fsdecode(path)} is an archive inside an archive, and must be unpacked")
                self._take(path, Input(Path(os.fsdecode(opened)), self.changes.limits), found, probe)
            except SourceError as error:
                if path == self.root:
                    raise
                self._fail(path, error.message.replace(os.fsdecode(opened), os.fsdecode(path)))

    def _is_unchanged(self, path: bytes, found: os.stat_result) -> bool:
        if (origin := self.origins.get(path)) is None:
            return False
        if origin.database:
            return origin.stamp == database_stamp(self.source, Path(os.fsdecode(path)))
        if origin.table:
            return path == self.root and origin.stamp == data_file_stamp(self.source, found)
        if (known := installed_formats().get(origin.format)) is None:
            return origin.stamp.partition("+")[0] == stamp_of(found)
        return origin.stamp == stamp_of(found) + companions_stamp(known.companions(Path(os.fsdecode(path))))

    def _probe(self, paths: list[bytes]) -> Iterator[Probe]:
        if paths:
            time.sleep(CLOCK_TICK_SECONDS)
        draft, starts = self.changes.draft, range(0, len(paths), PROBES_PER_CALL)
        calls = [(paths[start : start + PROBES_PER_CALL], self.changes.limits, self.root) for start in starts]
        for start, probes in zip(starts, draft.workers.map(probe_files, calls, len(paths) * PROBE_BYTES), strict=True):
            draft.progress(f"Scanning {self.source.name}", start + len(probes), len(paths))
            yield from probes

    def _take(self, path: bytes, file: Input, found: os.stat_result, probe: Probe) -> None:
        name, shown = self.source.name, os.fsdecode(path)
        if probe.database:
            self.source = scan_database(self.changes, self.source, path, file.path)
            return
        origin = Origin(stamp_of(found) + probe.companions, probe.format, notices=tuple(probe.notices))
        known = installed_formats().get(probe.format)
        if not (known or probe.notices or probe.failure or probe.archive or probe.joined):
            before = self.origins.get(path, origin)
            # What has been a transcript and no longer reads as one is damaged, and no table.
            may_be_table = path == self.root and not (before.format or before.container)
            if may_be_table and (source := scan_data_file(self.changes, self.source, path, found)):
                self.source = source
                return
            if path == self.root or before.database or before.container:
                raise SourceError(f"{shown} {UNRECOGNISED}")
            if found.st_size and matcher((*TELLING, "*.zip", "*.tar")).match(os.fsencode(file.path.name)):
                origin.notices = (not_read(f"it {UNRECOGNISED}"),)
        try:
            if probe.failure:
                raise SourceError(probe.failure)
            if probe.archive or probe.joined:
                self._open_container(path, file, origin)
            elif known and known.many_sessions:
                self.changes.record(name, path, origin, *take_sessions(self.changes, name, path, origin, known, file))
            else:
                self.changes.record(name, path, origin, {} if probe.session_id is None else {probe.session_id: ""})
        except SourceError as error:
            raise SourceError(f"cannot read {shown}: {error.message}") from error

    def _open_container(self, path: bytes, file: Input, origin: Origin) -> None:
        self.changes.draft.progress(f"Unpacking {valid_text(file.path.name)}", 0, None)
        folder, notices = unpack(file, self.changes.draft.scratch())
        self.changes.unpacked[path], origin.container, origin.notices = folder, True, tuple(notices)
        self.changes.record(self.source.name, path, origin, {})
        self._scan(dict(walk(os.fsencode(folder))), os.fsencode(folder), path)

    def _fail(self, path: bytes, message: str) -> None:
        """What gave sessions before, and cannot be read now, fails the source. Anything else is only reported."""
        self.closed.add(path)
        if path in self._fruitful:
            self.changes.record_failure(self.source.name, message)
        else:
            self.origins[path] = Origin(notices=(not_read(valid_text(message)),))

    @cached_property
    def _fruitful(self) -> set[bytes]:
        """The files that gave sessions, and all that is above them."""
        return {each for path, origin in self.origins.items() if origin.copies for each in (path, *paths_above(path))}
