"""Creates a store's files: private to their owner, and on disk before any manifest names them."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from agentlake_engine.errors import StoreDamagedError
from agentlake_engine.store.folder import META, REDACT_KEY, Store, make_folder
from agentlake_engine.store.manifest import File


@contextmanager
def create_file(path: Path) -> Iterator[BinaryIO]:
    """A new file, synced to disk when the block ends and removed if it fails."""
    make_folder(path.parent)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        try:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        except BaseException:
            path.unlink(missing_ok=True)
            raise


def write_meta(store: Store, kind: str, suffix: str, data: bytes) -> File:
    """Stores a ledger or a source's schema under a new name."""
    relative = f"{META}/{kind}-{secrets.token_hex(8)}{suffix}"
    with create_file(store.path(relative)) as stream:
        stream.write(data)
    return store.describe(relative)


def require_intact(store: Store, file: File) -> None:
    """Before a file is rewritten, which would give any damage in it a valid checksum."""
    if store.is_remote:
        store.locate(file)
    if problem := store.damage(file, thorough=True):
        raise StoreDamagedError(f"{store.path(file.path)} {problem}", hint=store.repair_hint)


def make_key(store: Store) -> None:
    """That of the placeholders for secrets, unless the store has one."""
    if not store.own_file(REDACT_KEY).strip():
        store.path(REDACT_KEY).unlink(missing_ok=True)
        with create_file(store.path(REDACT_KEY)) as stream:
            stream.write(f"{secrets.token_hex(32)}\n".encode())
