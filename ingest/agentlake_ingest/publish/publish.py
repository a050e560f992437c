"""Publishes the current snapshot as a store: a claim, the missing files, the manifest, and last the pointer."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime

import zstandard
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from agentlake_engine.errors import StoreBusyError, StoreDamagedError, StoreError
from agentlake_engine.store.blocks import block_checksums
from agentlake_engine.store.folder import DATA, META, POINTER, Store, manifest_path
from agentlake_engine.store.manifest import File, Manifest, Record, Segment, encode_manifest, sealed
from agentlake_ingest.commit.erasures import Erasures, decode_erasures, read_erasures
from agentlake_ingest.commit.files import require_intact
from agentlake_ingest.commit.ledger import decode_ledger, encode_ledger
from agentlake_ingest.progress import Progress
from agentlake_ingest.publish import retention
from agentlake_ingest.publish.own_files import publish_own_files
from agentlake_ingest.publish.targets import Target

#: Each holds one whole file in memory.
PARALLEL_FILES = 4
ATTEMPTS = 5
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class PublishReport:
    url: str
    snapshot: str
    #: The files of the snapshot, and those that had to be copied.
    files: int
    copied_files: int
    copied_bytes: int
    removed_files: int
    #: Replaced snapshots that are inside their grace period. The first publish after it removes them.
    kept_snapshots: int
    #: When that period is over for all of them.
    kept_until: datetime | None = None


class Standing(Record, frozen=True, kw_only=True):
    """What decides whether one snapshot may take the place of another."""

    snapshot: str
    store_id: str
    created_at: int
    forgotten: tuple[str, ...] = ()

    @classmethod
    def of(cls, manifest: Manifest, erasures: Erasures) -> "Standing":
        forgotten = tuple(sorted({*manifest.forgotten, *erasures.chosen}))
        return cls(
            snapshot=manifest.id, store_id=manifest.store_id, created_at=manifest.created_at, forgotten=forgotten
        )

    def refusal(self, current: "Standing | None", url: str) -> StoreError | None:
        if current is None:
            held = "a snapshot whose manifest cannot be read"
        elif current.store_id != self.store_id:
            held = f"snapshot {current.snapshot} of another store"
        elif current.created_at >= self.created_at and current.snapshot != self.snapshot:
            held = f"snapshot {current.snapshot}, which is newer than {self.snapshot}"
        elif not set(current.forgotten) <= set(self.forgotten):
            held = f"snapshot {current.snapshot}, which has forgotten sessions that {self.snapshot} has not"
        else:
            return None
        return StoreError(f"{url} holds {held}", hint="Publish somewhere else, or replace it with --force.")


def publish_snapshot(
    store: Store, manifest: Manifest, target: Target, progress: Progress, grace_seconds: float, *, force: bool
) -> PublishReport:
    """With ``force``, every file that is there already is read, and replaced if it is damaged."""
    pool = ThreadPoolExecutor(PARALLEL_FILES)
    try:
        return _Publisher(store, manifest, target, pool, progress).run(grace_seconds, force=force)
    finally:
        pool.shutdown(cancel_futures=True)


class _Publisher:
    def __init__(
        self, store: Store, manifest: Manifest, target: Target, pool: ThreadPoolExecutor, progress: Progress
    ) -> None:
        self._store = store
        self._target = target
        self._pool = pool
        self._progress = progress
        self._erasures = read_erasures(store, manifest)
        #: By path: the files that are published in place of the store's own.
        self._substitutes: dict[str, bytes] = {}
        self._manifest = self._without_private_paths(manifest)
        self._copied: list[File] = []
        #: The block checksums of data files, by the checksum of the whole.
        self._blocks: dict[str, bytes] = {}

    def run(self, grace_seconds: float, *, force: bool) -> PublishReport:
        if not any(self._try_to_become_current(force=force) for _ in range(ATTEMPTS)):
            raise StoreBusyError(f"others keep publishing to {self._target.url}", hint="Try again later.")
        self._progress("Removing old files", 0, None)
        removed, waits = retention.remove_expired(self._target, self._manifest, grace_seconds, self._pool)
        return PublishReport(
            url=self._target.url,
            snapshot=self._manifest.id,
            files=sum(1 for _ in self._manifest.files()),
            copied_files=len(self._copied),
            copied_bytes=sum(file.bytes for file in self._copied),
            removed_files=removed,
            kept_snapshots=len(waits),
            kept_until=datetime.fromtimestamp(min(time.time() + max(waits), _LATEST), UTC) if waits else None,
        )

    def _try_to_become_current(self, *, force: bool) -> bool:
        target, manifest = self._target, self._manifest
        current_id, version = retention.current_id(target)
        current = retention.readable_manifest(target, current_id) if current_id.replace("-", "").isalnum() else None
        is_current = current is not None and (current_id, current.ledger) == (manifest.id, manifest.ledger)
        if version and not (force or is_current) and (refusal := self._refusal(current)):
            if retention.current_id(target)[1] != version:
                return False
            raise refusal
        if is_current and not force:
            self._copy_missing()
            publish_own_files(self._store, target)
            return True
        if current and not force:
            self._blocks.update((file.checksum, file.blocks) for file in current.files())
        retention.claim(target, manifest, current.id if current else "")
        self._copy_missing(thorough=force)
        publish_own_files(self._store, target)
        target.put(manifest_path(manifest.id), sealed(encode_manifest(self._with_blocks())))
        if not target.swap(POINTER, f"{manifest.id}\n".encode(), version):
            return False
        if force:
            # Only an older snapshot can need a file that another publisher had already resolved to delete.
            self._copy_missing()
        return True

    def _refusal(self, current: Manifest | None) -> StoreError | None:
        erasures = self._erasures if current and current.erasures else Erasures()
        if current and current.erasures != self._manifest.erasures:
            copies = filter(None, map(self._fetch, current.erasures))
            erasures = decode_erasures(data) if (data := next(copies, None)) else Erasures()
        theirs = Standing.of(current, erasures) if current else None
        return Standing.of(self._manifest, self._erasures).refusal(theirs, self._target.url)

    def _without_private_paths(self, manifest: Manifest) -> Manifest:
        """The ledger has the paths of the transcripts that are left out, and a path can name its project."""
        if not (manifest.ledger and (self._erasures.excluded or self._erasures.chosen)):
            return manifest
        require_intact(self._store, manifest.ledger)
        ledger = decode_ledger(zstandard.decompress(self._store.read(manifest.ledger)))
        for holdings, path, origin in list(ledger.origins()):
            if not (origin.copies or origin.database or origin.container or origin.store or origin.table):
                del holdings.origins[path]
        data = zstandard.compress(encode_ledger(ledger), 1)
        checksum = xxh3_128_hexdigest(data)
        self._substitutes[path_there := f"{META}/ledger-{checksum[:16]}.msgpack.zst"] = data
        return replace(manifest, ledger=replace(manifest.ledger, path=path_there, bytes=len(data), checksum=checksum))

    def _copy_missing(self, *, thorough: bool = False) -> None:
        sizes = {key: found.bytes for key, found in retention.stored_files(self._target).items()}
        doubtful = [file for file in self._manifest.files() if thorough or sizes.get(file.path) != file.bytes]

        def copy(file: File) -> bool:
            if is_needed := sizes.get(file.path) != file.bytes or self._fetch(file) is None:
                self._target.put(file.path, self._read(file))
            return is_needed

        done, total = 0, sum(file.bytes for file in doubtful)
        for file, copied in zip(doubtful, self._pool.map(copy, doubtful), strict=True):
            self._copied += [file] * copied
            done += file.bytes
            self._progress("Copying", done, total)

    def _fetch(self, file: File) -> bytes | None:
        """None if the target does not have it whole."""
        found = self._target.get(file.path)
        return found.data if found and xxh3_128_hexdigest(found.data) == file.checksum else None

    def _read(self, file: File) -> bytes:
        data = self._substitutes.get(file.path) or self._store.read(file)
        if xxh3_128_hexdigest(data) != file.checksum:
            path = self._store.path(file.path)
            raise StoreDamagedError(f"{path} does not match its checksum", hint=self._store.repair_hint)
        if file.path.startswith(DATA):
            self._blocks[file.checksum] = block_checksums(data)
        return data

    def _with_blocks(self) -> Manifest:
        """With these, a remote reader can check any part of a data file without fetching the rest."""

        def with_blocks(file: File) -> File:
            if not self._blocks.get(file.checksum):
                self._read(file)
            return replace(file, blocks=self._blocks[file.checksum])

        def completed(segment: Segment) -> Segment:
            sidecar = segment.sidecar
            if sidecar and sidecar.file:
                sidecar = replace(sidecar, file=with_blocks(sidecar.file))
            return replace(segment, file=with_blocks(segment.file), sidecar=sidecar)

        tables = (replace(table, segments=tuple(map(completed, table.segments))) for table in self._manifest.tables)
        return replace(self._manifest, tables=tuple(tables))
