"""Opens a database that its application may be writing, for one consistent read."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from agentlake_engine.errors import SourceError
from agentlake_engine.store.folder import make_folder
from agentlake_ingest.mirror.files import JOURNAL, WAL, beside, is_database, stamp_files
from agentlake_ingest.mirror.pages import Pages, open_pages

BUSY_SECONDS = 5.0
COPY_ATTEMPTS = 3
ROOM_HINT = "Set TMPDIR to a folder with enough room."

_CAUSES = {
    sqlite3.SQLITE_BUSY: ("is locked by another process", "Try again when that process has committed or closed it."),
    sqlite3.SQLITE_CORRUPT: ("is corrupt", "Check it with `PRAGMA integrity_check`; `sqlite3 .recover` may save it."),
    sqlite3.SQLITE_NOTADB: ("is encrypted, corrupt or not a SQLite database", "Name a plain SQLite file."),
    sqlite3.SQLITE_FULL: ("needs more room for temporary files", ROOM_HINT),
}
_OTHER_CAUSE = ("cannot be read", None)


class LiveDatabase(sqlite3.Connection):
    #: As the connection's transaction sees them. None if the database is small, or if they cannot be read for certain.
    pages: Pages | None = None


@contextmanager
def open_live(path: Path, scratch: Path) -> Iterator[LiveDatabase]:
    """A connection inside one read transaction. A fault of SQLite's, here or in the block, is a ``SourceError``.

    A private copy, where one is needed, holds every secret of the database: ``scratch`` lies outside the store.
    """
    opened = _check_file(path)
    try:
        with ExitStack() as stack:
            yield _snapshot(path.resolve(), opened, scratch, stack)
    except sqlite3.Error as error:
        cause, hint = _CAUSES.get(primary_code(error), _OTHER_CAUSE)
        raise SourceError(f"{path} {cause}: {error}", hint=hint) from error


def primary_code(error: sqlite3.Error) -> int:
    """SQLite's result code, or 0 for an error that Python's module raised by itself."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _check_file(path: Path) -> os.stat_result:
    try:
        found = path.stat()
    except FileNotFoundError:
        raise SourceError(f"{path} does not exist", hint="Check the path.") from None
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}") from error
    if not path.is_file():
        raise SourceError(f"{path} is not a file", hint="Name the database's own file.")
    if not os.access(path, os.R_OK):
        raise SourceError(f"{path} cannot be read: Permission denied")
    if not found.st_size:
        raise SourceError(f"{path} is empty", hint="Sync it once its application has written to it.")
    if not is_database(path):
        cause, hint = _CAUSES[sqlite3.SQLITE_NOTADB]
        raise SourceError(f"{path} {cause}", hint=hint)
    return found


def _snapshot(path: Path, opened: os.stat_result, scratch: Path, stack: ExitStack) -> LiveDatabase:
    try:
        live = _begin(path, opened, "ro", stack)
    except sqlite3.OperationalError as error:
        # The log's index cannot be made in this folder, or a crashed writer's journal must be rolled back.
        if primary_code(error) not in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
            raise
        with _private_file(path, scratch, stack) as copy:
            _copy_files(path, copy)
            return _begin(copy, copy.stat(), "rw", stack)
    if live.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
        return live
    # With a rollback journal a reader blocks the writer, so the lock is held only for as long as a copy takes.
    with _private_file(path, scratch, stack) as copy:
        with closing(live), closing(sqlite3.connect(copy)) as target:
            target.execute("PRAGMA synchronous = OFF")
            live.backup(target)
        return _begin(copy, copy.stat(), "ro", stack)


def _begin(path: Path, opened: os.stat_result, mode: str, stack: ExitStack) -> LiveDatabase:
    uri = f"{path.as_uri()}?mode={mode}"
    database = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None, factory=LiveDatabase)
    stack.callback(database.close)
    database.text_factory = lambda data: data.decode(errors="replace")
    database.execute("PRAGMA query_only = ON")
    database.execute("BEGIN")
    database.execute("SELECT count(*) FROM sqlite_master").fetchall()
    database.pages = open_pages(database, path, opened, stack)
    return database


@contextmanager
def _private_file(original: Path, scratch: Path, stack: ExitStack) -> Iterator[Path]:
    """An empty file that loses its name when the block ends, so that not even a killed sync leaves it behind."""
    try:
        make_folder(scratch)
        folder = Path(tempfile.mkdtemp(prefix="agentlake-", dir=scratch)).resolve()
        # Windows removes it only once it is closed.
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        copy = folder / "copy"
        copy.touch(0o600)
        yield copy
    except OSError as error:
        raise SourceError(
            f"cannot make a private copy of {original} in {scratch}: {error.strerror}",
            hint=ROOM_HINT,
        ) from error
    shutil.rmtree(folder, ignore_errors=True)


def _copy_files(path: Path, copy: Path) -> None:
    for _ in range(COPY_ATTEMPTS):
        stamp = stamp_files(path)
        shutil.copyfile(path, copy)
        for suffix in (WAL, JOURNAL):
            beside(copy, suffix).touch(0o600)
            try:
                shutil.copyfile(beside(path, suffix), beside(copy, suffix))
            except FileNotFoundError:
                beside(copy, suffix).unlink()
        if stamp_files(path) == stamp:
            return
    raise SourceError(
        f"{path} cannot be read in place, and kept changing while it was copied",
        hint=f"Let this user write to {path.parent}, or read the database's -shm file.",
    )
