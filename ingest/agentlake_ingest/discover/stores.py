"""Finds the other stores that a source stands for, and sees which have a new snapshot. The pipeline reads those."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from agentlake_engine.errors import Error, NoStoreError, SourceError
from agentlake_engine.store.folder import PUBLISHED, Store
from agentlake_engine.store.manifest import Notice, Source
from agentlake_engine.store.objects import is_remote
from agentlake_ingest.commit.ledger import STORE, Ledger, Origin, OtherStore, valid_text
from agentlake_ingest.commit.lock import PUBLISHED_TABLES, has_store_names
from agentlake_ingest.discover.changes import Changes

if TYPE_CHECKING:
    from agentlake_engine.store.bucket import Bucket

#: A store with the id of its current snapshot, or why there is none.
Found = tuple[Store, str | Error]


def open_other(location: str) -> Store:
    if not is_remote(location):
        return Store(location)
    from agentlake_engine.store.remote import RemoteStore

    return RemoteStore(location)


def scan_prefix(changes: Changes, source: Source) -> tuple[set[bytes], set[bytes]]:
    """Returns the stores that are there, and the places that could not be looked into."""
    from agentlake_engine.store.bucket import PARALLEL_REQUESTS, Bucket

    try:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            found = dict(_below(Bucket(source.path), pool))
    except Error as error:
        raise SourceError(error.message, error.hint) from error
    if not found and not changes.holdings(source.name).session_ids():
        raise SourceError(f"nothing has been published below {source.path}")
    _enter_all(changes, source, found)
    return set(found), {path for path, (_, current) in found.items() if isinstance(current, Error)}


def scan_folders(changes: Changes, source: Source, paths: Iterable[bytes]) -> None:
    """Beside transcripts or databases, a working store is more likely to lie there by chance than to be meant."""
    holdings, found = changes.holdings(source.name), {}
    mixed = any(origin.database or origin.format not in ("", STORE) for origin in holdings.origins.values())
    mixed = mixed or any(not copy.relay for copy in holdings.kept.values())
    for path in paths:
        store = Store(os.fsdecode(path))
        if store.root == changes.draft.store.root:
            if path == os.fsencode(source.path):
                raise SourceError(f"{source.path} is the store that is being synced")
        elif mixed and not holdings.origins.get(path, Origin()).store and not store.path(PUBLISHED).exists():
            message = "skipped: a store that lies among other sources is read only if it is named"
            holdings.origins[path] = Origin(notices=(Notice(place="", message=message),))
        else:
            found[path] = _current(store)
    _enter_all(changes, source, found)


def empty_caches(ledger: Ledger) -> None:
    """Of the stores in S3 that have been read, whose cached files may hold what has just been erased."""
    urls = [url for _, path, origin in ledger.origins() if origin.store and is_remote(url := os.fsdecode(path))]
    if urls:
        from agentlake_engine.store.remote import empty_caches

        empty_caches(urls)


def fail(changes: Changes, source: str, path: bytes, error: Error) -> None:
    """What the store has from there stays as it is, and the next sync tries again."""
    changes.record_failure(source, f"cannot read the store {os.fsdecode(path)}: {error.message}")


def _current(store: Store) -> Found:
    try:
        return store, store.current_id()
    except Error as error:
        return store, error


def _below(top: "Bucket", pool: ThreadPoolExecutor) -> Iterator[tuple[bytes, Found]]:
    """Level by level, and never inside a store, so that the requests do not grow with the stores' files."""
    from agentlake_engine.store.remote import RemoteStore

    def look(bucket: "Bucket") -> "Found | list[Bucket]":
        try:
            files, folders = bucket.entries()
        except Error as error:
            if bucket is top:
                raise
            return RemoteStore(bucket), error
        if has_store_names({*files, *folders}):
            return _current(RemoteStore(bucket))
        return [] if PUBLISHED_TABLES in files else list(map(bucket.below, folders))

    level = [top]
    while level:
        results = list(zip(level, pool.map(look, level), strict=True))
        yield from ((os.fsencode(bucket.url), found) for bucket, found in results if isinstance(found, tuple))
        level = [bucket for _, found in results if isinstance(found, list) for bucket in found]


def _enter_all(changes: Changes, source: Source, found: dict[bytes, Found]) -> None:
    """A source that is one store is refused as a whole if that cannot be read."""
    origins = changes.holdings(source.name).origins
    for path, (store, current) in found.items():
        known = origins[path] if path in origins and origins[path].store else None
        if known and known.stamp == current:
            continue
        try:
            if isinstance(current, Error):
                raise current
            with store.snapshot() as snapshot:
                if snapshot.manifest.store_id == changes.draft.base.store_id != "":
                    raise NoStoreError("it is a copy of the store that is being synced")
        except Error as error:
            if path == os.fsencode(source.path):
                raise SourceError(f"cannot read the store {source.path}: {error.message}") from error
            if isinstance(error, NoStoreError) and not (known and known.copies):
                origins[path] = Origin(notices=(Notice(place="", message=valid_text(f"skipped: {error.message}")),))
            else:
                fail(changes, source.name, path, error)
        else:
            origins[path] = known or Origin(format=STORE, store=OtherStore())
            changes.stores[source.name, path] = store
            changes.recorded += 1
