"""Results on disk: those on their way to an HTTP client, and those kept behind a link."""

import os
import re
import secrets
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from agentlake.server.settings import Settings
from agentlake_engine.errors import ExportError, NotFoundError
from agentlake_engine.limits import MIB
from agentlake_engine.settings import EXPORT_KEEP_MB, EXPORT_KEEP_SECONDS
from agentlake_engine.store.folder import EXPORTS

MEDIA_TYPES = {
    "json": "application/json",
    "ndjson": "application/x-ndjson",
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}
_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.(parquet|ndjson)")
_DRAFT = "draft-"


def uuid7() -> uuid.UUID:
    milliseconds = time.time_ns() // 1_000_000
    version, variant = 7 << 76, 2 << 62
    return uuid.UUID(int=milliseconds << 80 | version | secrets.randbits(12) << 64 | variant | secrets.randbits(62))


class Exports:
    """They lie in the store, where ``forget`` erases them, unless it is remote or read-only."""

    def __init__(self, store: Path | None, scratch: Path, settings: Settings) -> None:
        self._store = store
        self._in_store, self._in_scratch = (store or scratch) / EXPORTS, scratch / EXPORTS
        self._settings = settings

    @property
    def folder(self) -> Path:
        return self._in_store if self._store and os.access(self._store, os.W_OK) else self._in_scratch

    @contextmanager
    def draft(self, format: str) -> Iterator[Path]:
        """A path for a task to write, in a folder of its own that is gone after the block."""
        folder = f"{self.folder}/{_DRAFT}{os.getpid()}-{secrets.token_hex(8)}"
        try:
            yield Path(folder, f"result.{format}")
        finally:
            # Most answers are too small to need it, so it was never made.
            if os.access(folder, os.F_OK):
                shutil.rmtree(folder, ignore_errors=True)

    def keep(self, draft: Path) -> tuple[Path, int]:
        """Makes it findable by its name, and returns its path and size. Older exports make room for it."""
        try:
            size = draft.stat().st_size
            kept = draft.replace(draft.parent.parent / f"{uuid7()}{draft.suffix}")
        except OSError as error:
            raise ExportError(f"cannot keep the result: {error.strerror}", hint="Run the query again.") from error
        self.expire()
        return kept, size

    def open(self, name: str) -> BinaryIO:
        self.expire()
        if _NAME.fullmatch(name) and not (path := self.folder / name).is_symlink():
            with suppress(OSError):
                return path.open("rb")
        raise NotFoundError(f"there is no export {name!r}", hint="Exports expire. Run the query again.")

    def expire(self) -> None:
        """The newest export stays until its age is up, whatever its size."""
        oldest_time = time.time() - self._settings[EXPORT_KEEP_SECONDS]
        room = self._settings[EXPORT_KEEP_MB] * MIB
        with suppress(OSError):
            kept = [(path.lstat(), path) for path in self.folder.iterdir() if _NAME.fullmatch(path.name)]
            for position, (found, path) in enumerate(sorted(kept, key=lambda each: -each[0].st_mtime_ns)):
                room -= found.st_size
                if found.st_mtime < oldest_time or (room < 0 and position):
                    path.unlink()

    def remove_abandoned(self) -> None:
        """Drafts of servers that were killed."""
        for draft in self.folder.glob(f"{_DRAFT}*"):
            owner = draft.name.split("-")[1]
            if not (owner.isdigit() and psutil.pid_exists(int(owner))):
                shutil.rmtree(draft, ignore_errors=True)
