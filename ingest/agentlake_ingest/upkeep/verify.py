"""Checks every byte of the current snapshot, and repairs what can be rebuilt or read again."""

from dataclasses import dataclass, replace
from pathlib import Path

from agentlake_engine.errors import Error, StoreDamagedError, StoreError
from agentlake_engine.search.vectors import unembedded
from agentlake_engine.store.folder import DATA, UNREADABLE, Store
from agentlake_engine.store.manifest import Manifest
from agentlake_ingest.commit.damage import index_files, vector_paths
from agentlake_ingest.commit.garbage import written
from agentlake_ingest.commit.lock import LOCK, writer_lock
from agentlake_ingest.commit.manifests import current_manifest, read_spare, restore_manifest, spare_path
from agentlake_ingest.embed.choice import catch_up, choose
from agentlake_ingest.progress import Progress, silent


@dataclass(frozen=True)
class VerifyReport:
    snapshot: str | None
    files: int
    bytes: int
    #: What was wrong.
    damage: tuple[str, ...] = ()
    repaired: bool = False
    #: What a repair could not bring back.
    lost: tuple[str, ...] = ()
    #: Where it has put the damaged data files. No repair deletes one.
    set_aside: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """The store is whole, and has all that it had."""
        return not self.lost and (self.repaired or not self.damage)


def verify_store(store: Store, progress: Progress = silent) -> VerifyReport:
    """Only reads, and so runs beside a sync."""
    try:
        current_manifest(store)
        with store.snapshot() as snapshot:
            damaged = _damaged_files(store, snapshot.manifest, progress)
            if store.current_id() != snapshot.manifest.id:
                # A sync has moved on, and keeps no spare of an older manifest.
                damaged.pop(spare_path(snapshot.manifest.id), None)
    except StoreDamagedError as error:
        return VerifyReport(None, 0, 0, (error.message,))
    except OSError as error:
        return VerifyReport(None, 0, 0, (f"{error.filename or store.root} {UNREADABLE} ({error.strerror})",))
    return _report(snapshot.manifest, _describe(snapshot.manifest, damaged))


def repair_store(store: Store, progress: Progress = silent) -> VerifyReport:
    from agentlake_ingest.upkeep.repair import repair, set_aside

    with writer_lock(store):
        damage: list[str] = []
        lost: list[str] = []
        saved: list[Path] = []
        try:
            manifest = current_manifest(store)
        except StoreDamagedError as error:
            damage.append(error.message)
            manifest = restore_manifest(store)
            # They may be those of a newer snapshot, whose manifest is lost.
            listed = {store.path(file.path) for file in manifest.files()}
            saved += [set_aside(store, path) for path in written(store, DATA) if path not in listed]
        damaged = _damaged_files(store, manifest, progress)
        for path, problem in damaged.items():
            if problem.startswith(UNREADABLE):
                raise StoreError(
                    f"{store.path(path)} {problem}, so nothing was repaired",
                    hint="The file may be whole. Check the disk and the file's permissions, and try again.",
                )
        damage += _describe(manifest, damaged)
        if damaged:
            manifest, lost, more = repair(store, manifest, damaged, progress)
            saved += more
    if damaged and unembedded(manifest):
        try:
            choose(store, None, progress)
            catch_up(store, progress)
        except Error as error:
            lost.append(f"the search by meaning of some sessions, until `agentlake sync --embed`: {error.message}")
        manifest = current_manifest(store)
    return replace(_report(manifest, damage), repaired=bool(damage), lost=tuple(lost), set_aside=tuple(map(str, saved)))


def _damaged_files(store: Store, manifest: Manifest, progress: Progress) -> dict[str, str]:
    damaged, done, total = {}, 0, sum(file.bytes for file in manifest.files())
    for file in manifest.files():
        if problem := store.damage(file, thorough=True):
            damaged[file.path] = problem
        done += file.bytes
        progress("Checking", done, total)
    # A copy made by `publish` has no writer, and no spare.
    if store.path(LOCK).exists() and read_spare(store, manifest.id) is None:
        damaged[spare_path(manifest.id)] = "is missing or unreadable"
    return damaged


def _describe(manifest: Manifest, damaged: dict[str, str]) -> list[str]:
    roles = {spare_path(manifest.id): "the spare manifest"}
    roles |= {source.schema.path: f"the schema of {source.name}" for source in manifest.sources if source.schema}
    roles |= {file.path: f"a record of {each.name}'s pages" for each in manifest.sources for file in each.page_files}
    roles |= {file.path: "the record of erasures" for file in manifest.erasures}
    roles |= dict.fromkeys(vector_paths(manifest), "for search by meaning")
    for table in manifest.tables:
        for segment in table.segments:
            roles[segment.file.path] = f"{segment.rows:,} rows of {table.qualified_name}"
            roles |= {file.path: f"an index of {table.qualified_name}" for file in index_files(segment)}
    return [f"{path} ({roles.get(path, 'the ledger')}) {problem}" for path, problem in damaged.items()]


def _report(manifest: Manifest, damage: list[str]) -> VerifyReport:
    sizes = [file.bytes for file in manifest.files()]
    return VerifyReport(manifest.id, len(sizes), sum(sizes), tuple(damage))
