"""Gives a segment its index."""

import errno
import os
import secrets
import shutil
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.errors import StoreError
from agentlake_engine.search import VERSION
from agentlake_engine.search.builder import build_index
from agentlake_engine.search.cells import CELLS_FILE
from agentlake_engine.search.fields import READ_LOCK
from agentlake_engine.store.folder import INDEXES, Store, make_folder
from agentlake_engine.store.manifest import Index, Segment, Table
from agentlake_ingest.commit.manifests import sync_folder

_WRITE_LOCK = ".tantivy-writer.lock"


def index_segment(store: Store, table: Table, segment: Segment) -> Segment:
    """The segment with a new index of ``table.indexed``. tantivy syncs its files to disk as it commits."""
    relative = _new_folder(store, segment)
    folder = store.path(relative)
    try:
        built = build_index(table, store.locate(segment.file), folder)
    except (OSError, ValueError) as error:
        # tantivy reports every fault, a full disk included, as a ValueError.
        shutil.rmtree(folder, ignore_errors=True)
        cause = os.strerror(errno.ENOSPC) if shutil.disk_usage(store.root).free < segment.file.bytes else error
        raise StoreError(f"cannot write an index of {table.qualified_name} in {store.root}: {cause}") from error
    (folder / _WRITE_LOCK).unlink(missing_ok=True)
    (folder / READ_LOCK).touch()
    paths = sorted(folder.iterdir())
    for path in paths:
        path.chmod(0o600)
    index = Index(
        path=relative,
        files=tuple(store.describe(f"{relative}/{path.name}") for path in paths),
        columns=table.indexed,
        documents=tuple(built.documents),
        tokens=tuple(built.tokens),
        version=VERSION,
    )
    return replace(segment, index=index)


def share_index(store: Store, index: Index, segment: Segment) -> Index | None:
    """The index under a new name, for a new segment with the same indexed text. None where files cannot be linked.

    Readers know an index by its folder, and with it the row ids of its segment.
    """
    relative = _new_folder(store, segment)
    # The cells are the values of the other columns, which have changed.
    shared = [file for file in index.files if not file.path.endswith(CELLS_FILE)]
    files = tuple(replace(file, path=f"{relative}/{Path(file.path).name}") for file in shared)
    try:
        for old, new in zip(shared, files, strict=True):
            store.path(new.path).hardlink_to(store.path(old.path))
    except OSError:
        return None
    sync_folder(store.path(relative))
    return replace(index, path=relative, files=files)


def _new_folder(store: Store, segment: Segment) -> str:
    relative = f"{INDEXES}/{Path(segment.file.path).stem}-{secrets.token_hex(4)}"
    make_folder(store.path(relative))
    return relative
