"""A published store in S3, read through a local cache."""

import errno
import os
import threading
import weakref
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

import zstandard
from xxhash import xxh3_128_hexdigest

from agentlake_engine.errors import Error, NoStoreError, StoreDamagedError, StoreError
from agentlake_engine.store import data_files
from agentlake_engine.store.blocks import BlockReader, wrong_blocks
from agentlake_engine.store.bucket import PARALLEL_REQUESTS, Bucket
from agentlake_engine.store.cache import BLOCKS, Cache
from agentlake_engine.store.folder import DATA, MEND_HINT, OWN_FILES, POINTER, Snapshot, Store, manifest_path
from agentlake_engine.store.manifest import File, Index, Manifest, decode_manifest, require_inside

if TYPE_CHECKING:
    import duckdb


class RemoteStore(Store):
    """Its ``root`` is its folder in the cache. Creating one makes no request."""

    is_remote = True

    def __init__(self, place: str | Bucket) -> None:
        self._bucket = Bucket(place) if isinstance(place, str) else place
        self._cache = Cache(self._bucket.endpoint, self._bucket.url)
        super().__init__(self._cache.root)
        self.url = self._bucket.url
        #: The data files that queries have been planned on.
        self._scanned: dict[str, File] = {}
        #: The entries that are read by path, which stay until their snapshot is replaced or this object goes.
        self._held: dict[str, BinaryIO] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, _let_go, self._held, self._cache)

    def current_id(self) -> str:
        pointer = self._bucket.get(POINTER)
        if pointer is None:
            raise NoStoreError(f"there is no snapshot in {self.url}", hint=f"Run `agentlake publish {self.url}`.")
        snapshot_id = pointer.data.decode("ascii", errors="replace").strip()
        if not snapshot_id.replace("-", "").isalnum():
            raise StoreDamagedError(f"{self.url}/{POINTER} does not name a snapshot", hint=MEND_HINT)
        return snapshot_id

    def snapshot(self) -> Snapshot:
        """The current snapshot. Once it is replaced, its files stay for the publisher's grace period."""
        snapshot_id, manifest = self.current_id(), self._latest
        while manifest is None or manifest.id != snapshot_id:
            if manifest := self._manifest(snapshot_id):
                self._follow(manifest)
                break
            gone, snapshot_id = snapshot_id, self.current_id()
            if gone == snapshot_id:
                raise StoreDamagedError(f"{self.url}/{manifest_path(gone)} is missing", hint=MEND_HINT)
        return Snapshot(self, manifest, None)

    def own_file(self, name: str) -> bytes:
        found = self._bucket.get(name) if name in OWN_FILES else None
        return found.data if found else b""

    def locate(self, file: File) -> str:
        self._download(file.path, [file])
        return str(self.path(file.path))

    def has_index(self, index: Index) -> bool:
        try:
            self._download(index.path, index.files)
        except StoreDamagedError:
            return False
        return True

    def scan_path(self, file: File) -> str:
        if not file.blocks:
            # A store that was copied by other means than `publish` has checksums of whole files only.
            return self.locate(file)
        self._scanned[file.path] = file
        return data_files.path_of(file)

    def attach(self, connection: "duckdb.DuckDBPyConnection") -> list[str]:
        connection.register_filesystem(data_files.DataFiles(self._scanned, self._open_blocks))
        return [*super().attach(connection), data_files.FOLDER]

    def read_failure(self, message: str, files: Iterable[File]) -> Error | None:
        return data_files.raised_error(message)

    def _open_blocks(self, file: File) -> BlockReader:
        return BlockReader(file, self._cache.open(_blocks_entry(file)), self._fill_blocks)

    def _fill_blocks(self, file: File, copy: BinaryIO, part: range) -> None:
        data = self._fetch(file, part)
        with self._cache.writing():
            copy.seek(part.start)
            if copy.write(data) < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._cache.grew(len(data))

    def _fetch(self, file: File, part: range | None = None) -> bytes:
        found = self._bucket.get(file.path, part)
        if found is None:
            with self.snapshot() as snapshot:
                if any(file.path == each.path for each in snapshot.manifest.files()):
                    raise StoreDamagedError(f"{self.url}/{file.path} is missing", hint=MEND_HINT)
            raise StoreError(
                f"this snapshot of {self.url} has been replaced, and its grace period is over",
                hint="Run the query again, on the current snapshot. `publish --grace` gives readers longer.",
            )
        data = found.data
        if wrong_blocks(file, part.start, data, part.stop) if part else xxh3_128_hexdigest(data) != file.checksum:
            raise StoreDamagedError(f"{self.url}/{file.path} does not match its checksum", hint=MEND_HINT)
        return data

    def _download(self, entry: str, files: Sequence[File]) -> None:
        with self._lock:
            if entry not in self._held:
                self._held[entry] = self._cache.open(entry)
        if missing := [file for file in files if self.damage(file)]:
            with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
                list(pool.map(lambda file: self._cache.fill(file.path, self._fetch(file), file.mtime_ns), missing))

    def _manifest(self, snapshot_id: str) -> Manifest | None:
        """The cached copy is compressed, which also gives it a checksum."""
        key = manifest_path(snapshot_id)
        place = f"{self.url}/{key}"
        with self._cache.open(key) as copy:
            with suppress(zstandard.ZstdError):
                return decode_manifest(zstandard.decompress(copy.read()), place)
            if (found := self._bucket.get(key)) is None:
                return None
            manifest = decode_manifest(found.data, place, MEND_HINT)
            require_inside(manifest, self.url)
            self._cache.fill(key, zstandard.ZstdCompressor(write_checksum=True).compress(found.data))
        return manifest

    def _follow(self, manifest: Manifest) -> None:
        """Drops what only earlier snapshots had, which may be a forgotten session."""
        entries = {manifest_path(manifest.id)}
        for file in manifest.files():
            entries.update(("/".join(file.path.split("/")[:2]), _blocks_entry(file)))
        with self._lock:
            self._latest = manifest
            for entry in self._held.keys() - entries:
                self._held.pop(entry).close()
        self._cache.keep_only(entries)


def empty_caches(urls: Sequence[str]) -> None:
    """Makes no request. What another process is reading stays."""
    endpoint = Bucket(urls[0]).endpoint
    for url in urls:
        Cache(endpoint, url).keep_only(())


def _blocks_entry(file: File) -> str:
    return BLOCKS + file.path.removeprefix(DATA)


def _let_go(held: dict[str, BinaryIO], cache: Cache) -> None:
    for lock in held.values():
        lock.close()
    if cache.is_used:
        cache.trim()
