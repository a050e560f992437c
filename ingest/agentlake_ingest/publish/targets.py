"""The places that a snapshot is published to. Each shows a file either whole or not at all."""

import secrets
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Protocol

from filelock import FileLock, Timeout

from agentlake_engine.errors import StoreBusyError, StoreError, UsageError
from agentlake_engine.store.folder import MANIFESTS, PUBLISHED, make_folder
from agentlake_engine.store.objects import Content, Listed, is_remote
from agentlake_ingest.commit.files import create_file
from agentlake_ingest.commit.garbage import SCRATCH, is_written, remove_unless_held
from agentlake_ingest.commit.lock import HARMLESS, LOCK, PUBLISHED_TABLES, WAIT_SECONDS
from agentlake_ingest.commit.manifests import spare_path, sync_folder

#: Each with the empty file that marks a copy as being in it.
LAYOUTS = {"store": PUBLISHED, "tables": PUBLISHED_TABLES}
_LOCK = "publish.lock"


class Target(Protocol):
    url: str

    def get(self, key: str) -> Content | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def move(self, key: str, to: str) -> bool:
        """False if there is no such file."""

    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        """Writes only if the file still has that version, or with None, if there is none."""

    def delete(self, key: str) -> bool:
        """False if the file stays because a reader holds it."""

    def list(self, folder: str = "") -> Iterator[tuple[str, Listed]]: ...


class Folder:
    """A target for as long as its lock is held."""

    def __init__(self, root: Path, *, group: bool = False) -> None:
        self._root, self._group = root, group
        self.url = str(root)

    def get(self, key: str) -> Content | None:
        try:
            data = (self._root / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Content(data, version=str(hash(data)))

    def put(self, key: str, data: bytes) -> None:
        with create_file(self._root / (unfinished := f"{SCRATCH}/{secrets.token_hex(8)}")) as stream:
            stream.write(data)
        self.move(unfinished, key)

    def move(self, key: str, to: str) -> bool:
        path, folders = self._root / key, [self._root / folder for folder in Path(to).parents]
        if not path.exists():
            return False
        make_folder(folders[0])
        for each in (path, *folders) if self._group else ():
            _open_to_group(each)
        path.replace(self._root / to)
        for folder in folders:
            sync_folder(folder)
        return True

    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        found = self.get(key)
        if unchanged := (found and found.version) == version:
            self.put(key, data)
        return unchanged

    def delete(self, key: str) -> bool:
        path = self._root / key
        if key.startswith(f"{MANIFESTS}/") and key.endswith(".json"):
            return remove_unless_held(path)
        # Windows refuses to remove an open file, which then goes with a later publish.
        with suppress(FileNotFoundError, PermissionError):
            path.unlink()
        with suppress(OSError):
            for folder in Path(key).parents[:-1]:
                (self._root / folder).rmdir()
        return not path.exists()

    def list(self, folder: str = "") -> Iterator[tuple[str, Listed]]:
        for path in (self._root / folder).rglob("*"):
            if path.is_file():
                found = path.stat()
                age = max(time.time() - found.st_mtime, 0)
                yield path.relative_to(self._root).as_posix(), Listed(found.st_size, age)


@contextmanager
def open_target(
    location: str, marker: str = PUBLISHED, *, force: bool = False, group: bool = False
) -> Iterator[Target]:
    """Only a place that is empty, or has been published to before in the layout that ``marker`` stands for."""
    if is_remote(location):
        if group:
            raise UsageError("--group is for a folder", hint="In S3, the bucket's policy says who may read.")
        yield _open_bucket(location, marker, force=force)
        return
    root = Path(location).expanduser().resolve()
    if root.is_file():
        raise StoreError(f"{root} is a file", hint="Name a new or empty folder.")
    folder = Folder(root, group=group)
    try:
        made = [path for path in root.parents if not path.exists()]
        make_folder(root)
        _require_free(folder, marker, force=force)
        (root / marker).touch(0o600)
        with FileLock(root / _LOCK, timeout=WAIT_SECONDS, mode=0o600):
            try:
                for path in (*made, root, *root.rglob("*")) if group else ():
                    _open_to_group(path)
                yield folder
            finally:
                shutil.rmtree(root / SCRATCH, ignore_errors=True)
    except Timeout:
        raise StoreBusyError(
            f"another process is publishing to {root}", hint="Try again when it has finished."
        ) from None
    except OSError as error:
        raise StoreError(
            f"cannot publish to {root}: {error.strerror or error}",
            hint="Readers still see the last snapshot. Check the folder's permissions and free space, and try again.",
        ) from error


def open_to_read(location: str) -> Target:
    """Takes no lock, and changes nothing."""
    if not is_remote(location):
        return Folder(Path(location).expanduser().resolve())
    from agentlake_engine.store.bucket import Bucket

    return Bucket(location)


def _open_to_group(path: Path) -> None:
    mode = path.stat().st_mode
    if (wanted := mode | (0o050 if stat.S_ISDIR(mode) else 0o040)) != mode:
        path.chmod(stat.S_IMODE(wanted))


def _open_bucket(url: str, marker: str, *, force: bool) -> Target:
    from agentlake_engine.store.bucket import Bucket

    bucket = Bucket(url)
    _require_free(bucket, marker, force=force)
    bucket.swap(marker, b"", None)
    # Some servers accept a condition and ignore it. Both of these writes must fail.
    if bucket.swap(marker, b"", None) or bucket.swap(marker, b"", f'"{"0" * 32}"'):
        if all(key == marker for key, _ in bucket.list()):
            bucket.delete(marker)
        raise bucket.lacks_conditions("ignores")
    return bucket


def _require_free(target: Target, marker: str, *, force: bool) -> None:
    if target.get(marker) is not None:
        return
    others = (key for key, _ in target.list() if key.split("/")[0] not in HARMLESS)
    # Another publisher may have begun meanwhile.
    if (other := next(others, None)) is None or target.get(marker) is not None:
        return
    for layout, its_marker in LAYOUTS.items():
        if target.get(its_marker) is not None:
            raise StoreError(
                f"{target.url} has been published to with --layout {layout}", hint="Give each layout its own place."
            )
    unmarked = marker == PUBLISHED and _is_published_store(target)
    if not (unmarked and force):
        raise StoreError(
            f"{target.url} is not a published store, and already holds {other}",
            hint=f"It has lost its file {marker}. Mend it with --force."
            if unmarked
            else "Name a new or empty folder or prefix.",
        )


def _is_published_store(target: Target) -> bool:
    """Only a working store has a writer's lock, or a spare manifest."""
    snapshots = [PurePosixPath(key).stem for key, _ in target.list(MANIFESTS) if is_written(key)]
    return bool(snapshots) and all(target.get(key) is None for key in (LOCK, *map(spare_path, snapshots)))
