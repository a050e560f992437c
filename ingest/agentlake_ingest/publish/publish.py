"""Publishes the current snapshot: a claim, the missing files, the manifest, and last the pointer."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from agentlake_engine.errors import StoreBusyError, StoreDamagedError, StoreError, UsageError
from agentlake_engine.store.blocks import block_checksums
from agentlake_engine.store.folder import DATA, POINTER, REPAIR_HINT, VIEWS, Store, manifest_path
from agentlake_engine.store.manifest import File, Manifest, Segment, encode_manifest
from agentlake_ingest.commit.manifests import read_spare
from agentlake_ingest.progress import Progress
from agentlake_ingest.publish import retention
from agentlake_ingest.publish.targets import Target, open_target

#: Each holds one whole file in memory.
_PARALLEL_FILES = 4
_ATTEMPTS = 5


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


def publish_store(store: Store, url: str, grace_seconds: float, *, force: bool, progress: Progress) -> PublishReport:
    if not 0 <= grace_seconds < math.inf:
        raise UsageError(f"the grace period must be zero or more seconds, not {grace_seconds}")
    with store.snapshot() as snapshot:
        manifest = snapshot.manifest
        if read_spare(store, manifest.id) not in (None, manifest):
            raise StoreDamagedError(f"the manifest of snapshot {manifest.id} is damaged", hint=REPAIR_HINT)
        with open_target(url) as target:
            pool = ThreadPoolExecutor(_PARALLEL_FILES)
            try:
                return _Publisher(store, manifest, target, pool, progress).run(grace_seconds, force=force)
            finally:
                pool.shutdown(cancel_futures=True)


class _Publisher:
    def __init__(
        self, store: Store, manifest: Manifest, target: Target, pool: ThreadPoolExecutor, progress: Progress
    ) -> None:
        self._store = store
        self._manifest = manifest
        self._target = target
        self._pool = pool
        self._progress = progress
        self._copied: list[File] = []
        #: The block checksums of data files, by the checksum of the whole.
        self._blocks: dict[str, bytes] = {}

    def run(self, grace_seconds: float, *, force: bool) -> PublishReport:
        if not any(self._try_to_become_current(force=force) for _ in range(_ATTEMPTS)):
            raise StoreBusyError(f"others keep publishing to {self._target.url}", hint="Try again later.")
        self._copy_views()
        self._progress("Removing old files", 0, None)
        removed, kept = retention.remove_expired(self._target, self._manifest, grace_seconds, self._pool)
        return PublishReport(
            url=self._target.url,
            snapshot=self._manifest.id,
            files=sum(1 for _ in self._manifest.files()),
            copied_files=len(self._copied),
            copied_bytes=sum(file.bytes for file in self._copied),
            removed_files=removed,
            kept_snapshots=kept,
        )

    def _try_to_become_current(self, *, force: bool) -> bool:
        target, manifest = self._target, self._manifest
        current_id, version = retention.current_id(target)
        try:
            current = retention.read_manifest(target, current_id) if current_id.replace("-", "").isalnum() else None
        except StoreDamagedError:
            current = None
        if current and current_id == manifest.id:
            self._copy_missing()
            return True
        if version and not force and (objection := _objection(manifest, current)):
            if retention.current_id(target)[1] != version:
                return False
            raise StoreError(
                f"{target.url} holds {objection}", hint="Publish somewhere else, or replace it with --force."
            )
        self._blocks.update((file.checksum, file.blocks) for file in (current.files() if current else ()))
        retention.claim(target, manifest, current.id if current else "")
        self._copy_missing()
        target.put(manifest_path(manifest.id), encode_manifest(self._with_blocks()))
        if not target.swap(POINTER, f"{manifest.id}\n".encode(), version):
            return False
        if force:
            # Only an older snapshot can need a file that another publisher had already resolved to delete.
            self._copy_missing()
        return True

    def _copy_views(self) -> None:
        """They belong to no snapshot, since they change without a sync."""
        views, found = self._store.views(), self._target.get(VIEWS)
        if views and views != (found and found.data):
            self._target.put(VIEWS, views)
        elif found and not views:
            self._target.delete(VIEWS)

    def _copy_missing(self) -> None:
        sizes = {key: found.bytes for key, found in retention.stored_files(self._target).items()}
        missing = [file for file in self._manifest.files() if sizes.get(file.path) != file.bytes]
        done, total = 0, sum(file.bytes for file in missing)
        for file in self._pool.map(self._copy, missing):
            self._copied.append(file)
            done += file.bytes
            self._progress("Copying", done, total)

    def _copy(self, file: File) -> File:
        self._target.put(file.path, self._read(file))
        return file

    def _read(self, file: File) -> bytes:
        data = self._store.read(file)
        if xxh3_128_hexdigest(data) != file.checksum:
            raise StoreDamagedError(f"{self._store.path(file.path)} does not match its checksum", hint=REPAIR_HINT)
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


def _objection(manifest: Manifest, current: Manifest | None) -> str | None:
    if current is None:
        return "a snapshot whose manifest cannot be read"
    if current.store_id != manifest.store_id:
        return f"snapshot {current.id} of another store"
    if current.created_at >= manifest.created_at:
        return f"snapshot {current.id}, which is newer than {manifest.id}"
    if not set(current.forgotten) <= set(manifest.forgotten):
        return f"snapshot {current.id}, which has forgotten sessions that {manifest.id} has not"
    return None
