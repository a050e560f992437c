"""Removes the files that no snapshot in use lists, what a killed sync left behind included."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentlake_engine.errors import NoStoreError
from agentlake_engine.store.folder import DATA, INDEXES, MANIFESTS, META, NEXT_POINTER, Store, manifest_path
from agentlake_engine.store.locks import try_lock_exclusive
from agentlake_engine.store.manifest import decode_manifest
from agentlake_ingest.commit.manifests import spare_path

#: Working files of the one writer.
SCRATCH = "scratch"
SNAPSHOT_ID = r"\d{8}T\d{6}-[0-9a-f]{8}"

#: The names that a writer gives. Anything else in a store is somebody's own, and stays.
_WRITTEN = {
    MANIFESTS: rf"{SNAPSHOT_ID}\.json",
    DATA: r"[0-9a-f]{10}(\.parquet|-[0-9a-f]{8}\.(sidecar|vectors))",
    INDEXES: r"[0-9a-f]{10}[-.\w]*",
    META: rf"[a-z]+-([0-9a-f]{{16}}|{SNAPSHOT_ID})\.[a-z.]+",
}


def is_written(relative: str) -> bool:
    folder, name, *_ = relative.split("/")
    return re.fullmatch(_WRITTEN[folder], name) is not None


def written(store: Store, folder: str) -> Iterator[Path]:
    return (path for path in sorted(store.path(folder).glob("*")) if is_written(f"{folder}/{path.name}"))


def collect_garbage(store: Store) -> int:
    """Returns how many older snapshots readers still hold. The caller has the writer's lock."""
    try:
        current = store.current_id()
    except NoStoreError:
        current = None
    held = [path for path in written(store, MANIFESTS) if path.stem != current and not remove_unless_held(path)]
    needed = {spare_path(current or "")}
    for path in [*held, store.path(manifest_path(current))] if current else held:
        files = decode_manifest(path.read_bytes(), str(path)).files()
        needed.update("/".join(file.path.split("/")[:2]) for file in files)
    for folder in (DATA, INDEXES, META):
        for path in written(store, folder):
            if f"{folder}/{path.name}" not in needed:
                _remove(path)
    _remove(store.path(SCRATCH))
    _remove(store.path(NEXT_POINTER))
    return len(held)


def remove_unless_held(manifest: Path) -> bool:
    with manifest.open("rb") as stream:
        if not try_lock_exclusive(stream):
            return False
        if sys.platform != "win32":
            # While the lock is held, so that a reader who waits for it finds the manifest gone.
            manifest.unlink()
    _remove(manifest)
    return not manifest.exists()


def _remove(path: Path) -> None:
    # Windows refuses to remove an open file, which then goes with a later sync.
    with suppress(FileNotFoundError, PermissionError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
