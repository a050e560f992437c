"""The places that a snapshot is published to. Each shows a file either whole or not at all."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from agentlake_engine.errors import StoreBusyError, StoreError
from agentlake_engine.store.folder import INDEXES, MANIFESTS, PUBLISHED, make_folder
from agentlake_engine.store.objects import Content, Listed
from agentlake_ingest.commit.files import create_file
from agentlake_ingest.commit.garbage import SCRATCH, remove_unless_held
from agentlake_ingest.commit.lock import HARMLESS, WAIT_SECONDS
from agentlake_ingest.commit.manifests import sync_folder

_LOCK = "publish.lock"


class Target(Protocol):
    url: str

    def get(self, key: str) -> Content | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        """Writes only if the file still has that version, or with None, if there is none."""

    def delete(self, key: str) -> bool:
        """False if the file stays because a reader holds it."""

    def list(self, folder: str = "") -> Iterator[tuple[str, Listed]]: ...


class Folder:
    """A target for as long as its lock is held."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.url = str(root)

    def get(self, key: str) -> Content | None:
        try:
            data = (self._root / key).read_bytes()
        except FileNotFoundError:
            return None
        return Content(data, version=str(hash(data)))

    def put(self, key: str, data: bytes) -> None:
        unfinished, path = self._root / SCRATCH / secrets.token_hex(8), self._root / key
        with create_file(unfinished) as stream:
            stream.write(data)
        make_folder(path.parent)
        unfinished.replace(path)
        for folder in Path(key).parents:
            sync_folder(self._root / folder)

    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        found = self.get(key)
        if unchanged := (found and found.version) == version:
            self.put(key, data)
        return unchanged

    def delete(self, key: str) -> bool:
        path = self._root / key
        if key.startswith(MANIFESTS):
            return remove_unless_held(path)
        # Windows refuses to remove an open file, which then goes with a later publish.
        with suppress(FileNotFoundError, PermissionError):
            path.unlink()
        if key.startswith(INDEXES):
            with suppress(OSError):
                path.parent.rmdir()
        return not path.exists()

    def list(self, folder: str = "") -> Iterator[tuple[str, Listed]]:
        for path in (self._root / folder).rglob("*"):
            if path.is_file():
                found = path.stat()
                age = max(time.time() - found.st_mtime, 0)
                yield path.relative_to(self._root).as_posix(), Listed(found.st_size, age)


@contextmanager
def open_target(location: str) -> Iterator[Target]:
    """Only a place that is empty, or has been published to before."""
    if location.startswith("s3://"):
        yield _open_bucket(location)
        return
    root = Path(location).expanduser().resolve()
    if root.is_file():
        raise StoreError(f"{root} is a file", hint="Name a new or empty folder.")
    folder = Folder(root)
    try:
        make_folder(root)
        _require_free(folder)
        (root / PUBLISHED).touch(0o600)
        with FileLock(root / _LOCK, timeout=WAIT_SECONDS, mode=0o600):
            try:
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


def _open_bucket(url: str) -> Target:
    from agentlake_engine.store.bucket import Bucket

    bucket = Bucket(url)
    _require_free(bucket)
    bucket.swap(PUBLISHED, b"", None)
    # Some servers accept a condition and ignore it. Both of these writes must fail.
    if bucket.swap(PUBLISHED, b"", None) or bucket.swap(PUBLISHED, b"", f'"{"0" * 32}"'):
        raise StoreError(
            f"{bucket.endpoint} ignores conditional writes, without which two publishers could damage {bucket.url}",
            hint="Upgrade the server, or publish to a folder and copy that.",
        )
    return bucket


def _require_free(target: Target) -> None:
    if target.get(PUBLISHED) is None:
        other = next((key for key, _ in target.list() if key.split("/")[0] not in HARMLESS), None)
        # Another publisher may have begun meanwhile.
        if other and target.get(PUBLISHED) is None:
            raise StoreError(
                f"{target.url} is not a published store, and already holds {other}",
                hint="Name a new or empty folder or prefix.",
            )
