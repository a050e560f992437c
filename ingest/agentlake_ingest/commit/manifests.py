"""Commits a manifest, reads the current one for a writer, and brings a damaged one back from its spare copy."""

import os
import time
from pathlib import Path

import zstandard

from agentlake_engine.errors import NoStoreError, StoreDamagedError
from agentlake_engine.store.folder import (
    DATA,
    INDEXES,
    MANIFESTS,
    META,
    NEXT_POINTER,
    POINTER,
    REPAIR_HINT,
    Store,
    manifest_path,
)
from agentlake_engine.store.manifest import Manifest, decode_manifest, encode_manifest
from agentlake_ingest.commit.files import create_file

_SPARE_PREFIX, _SPARE_SUFFIX = "manifest-", ".json.zst"
_REPLACE_SECONDS = 5.0


def spare_path(snapshot_id: str) -> str:
    """A second copy with a checksum, without which one bad block would cost the whole store."""
    return f"{META}/{_SPARE_PREFIX}{snapshot_id}{_SPARE_SUFFIX}"


def commit_manifest(store: Store, manifest: Manifest) -> None:
    data = encode_manifest(manifest)
    # The pointer comes first, so that the manifest of an unfinished first sync is not taken for a lost snapshot.
    _write(store, NEXT_POINTER, f"{manifest.id}\n".encode())
    sync_folder(store.root)
    _write(store, spare_path(manifest.id), zstandard.ZstdCompressor(write_checksum=True).compress(data))
    _write(store, manifest_path(manifest.id), data)
    _swap_pointer(store)


def current_manifest(store: Store) -> Manifest:
    """Unlike a reader's, this is compared with its spare: a writer would carry its damage on for ever."""
    try:
        with Store(store.root).snapshot() as snapshot:
            manifest = snapshot.manifest
    except NoStoreError:
        if _spare_ids(store) - {store.pending_id()}:
            raise StoreDamagedError(f"{store.path(POINTER)} is missing", hint=REPAIR_HINT) from None
        raise
    if read_spare(store, manifest.id) not in (None, manifest):
        raise StoreDamagedError(f"the manifest {store.path(manifest_path(manifest.id))} is damaged", hint=REPAIR_HINT)
    return manifest


def read_spare(store: Store, snapshot_id: str) -> Manifest | None:
    path = store.path(spare_path(snapshot_id))
    try:
        return decode_manifest(zstandard.ZstdDecompressor().decompressobj().decompress(path.read_bytes()), str(path))
    except (FileNotFoundError, zstandard.ZstdError, StoreDamagedError):
        return None


def restore_manifest(store: Store) -> Manifest:
    """Makes the newest manifest that can still be read the current one."""
    ids = _spare_ids(store) | {path.stem for path in store.path(MANIFESTS).glob("*.json")}
    found = [manifest for each in ids if (manifest := read_spare(store, each) or _read_primary(store, each))]
    if not found:
        raise StoreDamagedError(
            f"no manifest of {store.root} can be read, nor its spare copy",
            hint=f"Sync the sources into a new store. The old rows are still in {store.path(DATA)}, as Parquet files.",
        )
    manifest = max(found, key=lambda each: each.created_at)
    if _read_primary(store, manifest.id) != manifest:
        _write(store, manifest_path(manifest.id), encode_manifest(manifest))
    # Written in place: an unfinished pointer beside a lone manifest would pass for an unfinished first sync.
    _write(store, POINTER, f"{manifest.id}\n".encode())
    for folder in (MANIFESTS, "."):
        sync_folder(store.path(folder))
    return manifest


def _spare_ids(store: Store) -> set[str]:
    spares = store.root.glob(spare_path("*"))
    return {path.name.removeprefix(_SPARE_PREFIX).removesuffix(_SPARE_SUFFIX) for path in spares}


def _read_primary(store: Store, snapshot_id: str) -> Manifest | None:
    path = store.path(manifest_path(snapshot_id))
    try:
        return decode_manifest(path.read_bytes(), str(path))
    except (FileNotFoundError, StoreDamagedError):
        return None


def _swap_pointer(store: Store) -> None:
    for folder in (DATA, INDEXES, META, MANIFESTS, "."):
        sync_folder(store.path(folder))
    deadline = time.monotonic() + _REPLACE_SECONDS
    while True:
        try:
            store.path(NEXT_POINTER).replace(store.path(POINTER))
            break
        except PermissionError:
            # Windows refuses for the moment in which a reader has the pointer open.
            if os.name == "posix" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    sync_folder(store.root)


def _write(store: Store, relative: str, data: bytes) -> None:
    store.path(relative).unlink(missing_ok=True)
    with create_file(store.path(relative)) as stream:
        stream.write(data)


def sync_folder(path: Path) -> None:
    """Puts the names of new files on disk. Windows cannot open a folder, and journals them itself."""
    if os.name == "posix" and path.is_dir():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
