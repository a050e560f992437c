"""Makes a working store from a published copy. The pointer is written last, so the store is either whole or absent."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from xxhash import xxh3_128_hexdigest

from agentlake_engine.errors import NoStoreError, StoreDamagedError, StoreError
from agentlake_engine.store.folder import DATA, INDEXES, MANIFESTS, META, POINTER, Store
from agentlake_engine.store.manifest import File, Manifest, require_inside
from agentlake_engine.store.objects import is_remote
from agentlake_ingest.commit.files import create_file
from agentlake_ingest.commit.garbage import collect_garbage
from agentlake_ingest.commit.lock import LOCK, PUBLISHED_TABLES, writer_lock
from agentlake_ingest.commit.manifests import commit_manifest, current_manifest, sync_folder
from agentlake_ingest.discover.stores import open_other
from agentlake_ingest.progress import Progress
from agentlake_ingest.publish.own_files import checked_own_files, plain_own_files
from agentlake_ingest.publish.publish import PARALLEL_FILES
from agentlake_ingest.publish.targets import Target, open_to_read
from agentlake_ingest.upkeep.verify import repair_store

_DAMAGE_HINT = (
    "If the store that it comes from is still there, run `agentlake publish --force` on that."
    " Otherwise `agentlake restore --repair` saves all that can be saved."
)


@dataclass(frozen=True)
class RestoreReport:
    url: str
    store: str
    snapshot: str
    files: int
    bytes: int
    #: The names of the user's own files, such as ``prices.toml``.
    own_files: tuple[str, ...]
    #: By name: the paths of its sources that this machine does not have.
    absent_sources: dict[str, str]
    #: With ``repair``: what was wrong with the copy, and what could not be brought back.
    damage: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


def restore_store(store: Store, url: str, *, repair: bool, progress: Progress) -> RestoreReport:
    place, damage = open_to_read(url), list[str]()
    try:
        with open_other(url).snapshot() as snapshot, _new_store(store) as written:
            manifest = snapshot.manifest
            require_inside(manifest, url)
            try:
                own_files = checked_own_files(place)
            except StoreDamagedError as error:
                if not repair:
                    raise
                own_files, damage = plain_own_files(place), [f"{error.message}, so the plain files are unchecked"]
            _require_no_others(store, own_files)
            _copy_files(store, place, manifest, progress, repair=repair)
            for name, data in own_files.items():
                if not store.path(name).exists():
                    written.append(name)
                    _write(store, name, data)
            commit_manifest(store, manifest)
            collect_garbage(store)
    except NoStoreError:
        is_tables = place.get(PUBLISHED_TABLES) is not None
        what = "holds tables, from which no store can be made" if is_tables else "holds no published snapshot"
        raise NoStoreError(
            f"{place.url} {what}", hint="Name the place that `agentlake publish` wrote a store to."
        ) from None
    except StoreDamagedError as error:
        raise StoreDamagedError(f"{error.message}, so nothing was restored", hint=error.hint) from error
    repaired = repair_store(store, progress) if repair else None
    sizes = [file.bytes for file in manifest.files()]
    paths = {source.name: source.path for source in manifest.sources if not is_remote(source.path)}
    return RestoreReport(
        url=place.url,
        store=store.url,
        snapshot=store.current_id(),
        files=len(sizes),
        bytes=sum(sizes),
        own_files=tuple(own_files),
        absent_sources={name: path for name, path in paths.items() if not os.path.lexists(path)},
        damage=(*damage, *(repaired.damage if repaired else ())),
        lost=repaired.lost if repaired else (),
    )


@contextmanager
def _new_store(store: Store) -> Iterator[list[str]]:
    """Takes back all that was written if the block fails. What a killed restore has left is used again."""
    existed, own_files = store.root.exists(), list[str]()
    with writer_lock(store, create=True):
        try:
            current_manifest(store)
        except NoStoreError:
            pass
        except StoreDamagedError:
            raise _occupied(store) from None
        else:
            raise _occupied(store)
        try:
            yield own_files
        except BaseException:
            if not store.path(POINTER).exists():
                collect_garbage(store)
                for path in map(store.path, (*own_files, DATA, INDEXES, META, MANIFESTS, LOCK, *["."] * (not existed))):
                    with suppress(OSError):
                        path.rmdir() if path.is_dir() else path.unlink()
            raise


def _occupied(store: Store) -> StoreError:
    return StoreError(
        f"{store.root} already holds a store", hint="Move it away, or name a new or empty folder with --store."
    )


def _require_no_others(store: Store, own_files: dict[str, bytes]) -> None:
    for name, data in own_files.items():
        if store.path(name).exists() and store.path(name).read_bytes() != data:
            raise StoreError(f"{store.path(name)} differs from the published one", hint="Move it away, and try again.")


def _copy_files(store: Store, place: Target, manifest: Manifest, progress: Progress, *, repair: bool) -> None:
    """Each is checked as it arrives, and again as it lies on the disk."""

    def copy(file: File) -> int:
        if store.damage(file, thorough=True):
            found = place.get(file.path)
            is_whole = found is not None and xxh3_128_hexdigest(found.data) == file.checksum
            if not (is_whole or repair):
                problem = "does not match its checksum" if found else "is missing"
                raise StoreDamagedError(f"{place.url}/{file.path} {problem}", hint=_DAMAGE_HINT)
            if found:
                _write(store, file.path, found.data)
            if not is_whole:
                return file.bytes
            if problem := store.damage(file, thorough=True) or "":
                raise StoreError(f"{store.path(file.path)} {problem} once written", hint="Check the disk.")
        os.utime(store.path(file.path), ns=(file.mtime_ns, file.mtime_ns))
        return file.bytes

    files, pool = list(manifest.files()), ThreadPoolExecutor(PARALLEL_FILES)
    done, total = 0, sum(file.bytes for file in files)
    try:
        for size in pool.map(copy, files):
            progress("Copying", done := done + size, total)
    finally:
        pool.shutdown(cancel_futures=True)
    for folder in {store.path(file.path).parent for file in files}:
        sync_folder(folder)


def _write(store: Store, relative: str, data: bytes) -> None:
    store.path(relative).unlink(missing_ok=True)
    with create_file(store.path(relative)) as stream:
        stream.write(data)
