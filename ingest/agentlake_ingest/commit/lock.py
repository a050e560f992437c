"""Admits one writer at a time, and only to a folder that is a store or is free to become one."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from agentlake_engine.errors import StoreBusyError, StoreError
from agentlake_engine.store.folder import (
    MANIFESTS,
    META,
    OWN_FILES,
    POINTER,
    PUBLISHED,
    REDACT_KEY,
    REDACT_VALUES,
    SETTINGS,
    Store,
    make_folder,
)
from agentlake_ingest.commit.garbage import written

#: Also marks a folder as a store.
LOCK = "agentlake.lock"
WAIT_SECONDS = 5.0
#: Marks what `publish --layout tables` has written.
PUBLISHED_TABLES = "PUBLISHED_TABLES"
STORE_NAMES = (LOCK, PUBLISHED, POINTER, MANIFESTS)
HARMLESS = {*OWN_FILES, REDACT_KEY, REDACT_VALUES, SETTINGS, ".DS_Store", ".gitignore", ".gitkeep", "lost+found"}


def is_store(store: Store) -> bool:
    return store.path(LOCK).exists() or any(written(store, MANIFESTS)) or any(written(store, META))


def has_store_names(names: Container[str]) -> bool:
    """Whether a folder with these entries is a store, working or published, whole or not."""
    return LOCK in names or PUBLISHED in names or (POINTER in names and MANIFESTS in names)


@contextmanager
def writer_lock(store: Store, *, create: bool = False) -> Iterator[None]:
    """Also reports a failure to write inside the block as the store's."""
    try:
        if store.path(PUBLISHED).exists():
            raise StoreError(
                f"{store.root} is a published copy, which is read-only",
                hint="Change the store that it comes from, and publish again; `agentlake publish --force` also mends"
                " damage. `agentlake restore` makes a working store of a copy.",
            )
        if create:
            _claim_folder(store)
        elif not is_store(store):
            store.current_id()  # Raises the error that every reader gives for a missing store.
        with FileLock(store.path(LOCK), timeout=WAIT_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise StoreBusyError(
            f"another process is writing to the store {store.root}", hint="Try again when it has finished."
        ) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(
            f"cannot write to the store {store.root}: {error.strerror or error}",
            hint="The last snapshot is unharmed. Check the folder's permissions and free space, and try again.",
        ) from error


def _claim_folder(store: Store) -> None:
    if store.root.exists() and not store.root.is_dir():
        raise StoreError(f"the store {store.root} is a file", hint="Name a new or empty folder with --store.")
    make_folder(store.root)
    others = sorted({path.name for path in store.root.iterdir()} - HARMLESS)
    if is_store(store):
        return
    if others:
        raise StoreError(
            f"{store.root} is not a store, and already holds {others[0]}",
            hint="Name a new or empty folder with --store.",
        )
    if store.root.stat().st_mode & 0o077 and os.name == "posix" and store.root.stat().st_uid == os.getuid():
        store.root.chmod(0o700)
