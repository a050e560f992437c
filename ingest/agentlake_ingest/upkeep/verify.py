"""Checks every byte of the current snapshot, and repairs what can be rebuilt or read again."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentlake_engine.errors import StoreDamagedError
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Manifest
from agentlake_ingest.commit.lock import LOCK, writer_lock
from agentlake_ingest.commit.manifests import current_manifest, read_spare, restore_manifest, spare_path
from agentlake_ingest.progress import Progress, silent
from agentlake_ingest.upkeep.damage import index_files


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
    return _report(snapshot.manifest, _describe(snapshot.manifest, damaged))


def repair_store(store: Store, progress: Progress = silent) -> VerifyReport:
    with writer_lock(store):
        damage: list[str] = []
        lost: list[str] = []
        try:
            manifest = current_manifest(store)
        except StoreDamagedError as error:
            damage.append(error.message)
            manifest = restore_manifest(store)
        damaged = _damaged_files(store, manifest, progress)
        damage += _describe(manifest, damaged)
        if damaged:
            from agentlake_ingest.upkeep.repair import repair

            manifest, lost = repair(store, manifest, damaged, progress)
    return _report(manifest, damage, repaired=bool(damage), lost=lost)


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
    for table in manifest.tables:
        for segment in table.segments:
            roles[segment.file.path] = f"{segment.rows:,} rows of {table.qualified_name}"
            roles |= {file.path: f"an index of {table.qualified_name}" for file in index_files(segment)}
    return [f"{path} ({roles.get(path, 'the ledger')}) {problem}" for path, problem in damaged.items()]


def _report(manifest: Manifest, damage: list[str], *, repaired: bool = False, lost: Sequence[str] = ()) -> VerifyReport:
    sizes = [file.bytes for file in manifest.files()]
    return VerifyReport(manifest.id, len(sizes), sum(sizes), tuple(damage), repaired, tuple(lost))
