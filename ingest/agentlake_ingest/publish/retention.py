"""Decides what a published store keeps, without a lock and while others may be publishing to it.

Before a publisher looks for the files that are there already, it writes a :class:`Claim` to all that it needs. A file
is deleted only if it was listed before the claims were read, and no claim, nor the current snapshot, nor one inside
its grace period, names it.
"""

from concurrent.futures import Executor
from pathlib import PurePosixPath

import msgspec

from agentlake_engine.errors import StoreDamagedError
from agentlake_engine.store.folder import DATA, INDEXES, MANIFESTS, META, POINTER, manifest_path
from agentlake_engine.store.manifest import Manifest, Record, decode_manifest
from agentlake_engine.store.objects import Listed
from agentlake_ingest.commit.garbage import is_written
from agentlake_ingest.publish.targets import Target

CLAIMS = "claims"
#: An empty file for each replaced snapshot, whose age is how long it has been replaced at least.
RETIRED = "retired"


class Claim(Record, frozen=True, kw_only=True):
    store_id: str
    snapshot: str
    created_at: int
    #: What the pointer held when the publisher began. It can finish only while the pointer still does.
    replaces: str
    paths: tuple[str, ...]

    def stands(self, current: Manifest) -> bool:
        """A later snapshot's claim outlives its publisher, since the next one may count on the files that it left."""
        later = self.store_id == current.store_id and self.created_at > current.created_at
        return self.snapshot != current.id and (later or self.replaces == current.id)


def claim(target: Target, manifest: Manifest, replaces: str) -> None:
    record = Claim(
        store_id=manifest.store_id,
        snapshot=manifest.id,
        created_at=manifest.created_at,
        replaces=replaces,
        paths=tuple(file.path for file in manifest.files()),
    )
    target.put(f"{CLAIMS}/{manifest.id}-after-{replaces or 'nothing'}.json", msgspec.json.encode(record))
    target.delete(f"{RETIRED}/{manifest.id}")


def current_id(target: Target) -> tuple[str, str | None]:
    """The id in the pointer, and the pointer's version."""
    found = target.get(POINTER)
    return (found.data.decode("ascii", errors="replace").strip(), found.version) if found else ("", None)


def readable_manifest(target: Target, snapshot_id: str) -> Manifest | None:
    """No reader can be using a damaged one."""
    key = manifest_path(snapshot_id)
    found = target.get(key)
    try:
        return decode_manifest(found.data, f"{target.url}/{key}") if found else None
    except StoreDamagedError:
        return None


def stored_files(target: Target) -> dict[str, Listed]:
    return {key: found for folder in (DATA, INDEXES, META) for key, found in target.list(folder)}


def remove_expired(target: Target, current: Manifest, grace_seconds: float, pool: Executor) -> tuple[int, list[float]]:
    """Returns how many files it removed, and for each replaced snapshot that stays, how many seconds it has left."""
    files = list(filter(is_written, stored_files(target)))
    snapshots = {PurePosixPath(key).stem for key, _ in target.list(MANIFESTS) if is_written(key)}
    ages = {PurePosixPath(key).name: found.age_seconds for key, found in target.list(RETIRED)}
    claims = {key: _read_claim(target, key) for key, _ in target.list(CLAIMS)}
    if current_id(target)[0] != current.id:
        # Whoever moved the pointer may have removed a claim before it was read here, and tidies up in turn.
        return 0, [grace_seconds] * (len(snapshots) - 1)
    standing = {key: each for key, each in claims.items() if each and each.stands(current)}
    replaced = snapshots - {current.id, *(each.snapshot for each in standing.values())}
    kept = {each for each in replaced if not _expire(target, each, ages.get(each), grace_seconds)}
    needed = {path for each in standing.values() for path in each.paths}
    for manifest in filter(None, [current, *pool.map(lambda each: readable_manifest(target, each), kept)]):
        needed.update(file.path for file in manifest.files())
    removed = sum(pool.map(target.delete, set(files) - needed))
    for key in [*(claims.keys() - standing.keys()), *(f"{RETIRED}/{each}" for each in ages.keys() - kept)]:
        target.delete(key)
    return removed, [max(grace_seconds - ages.get(each, 0), 0) for each in kept]


def _expire(target: Target, snapshot_id: str, age_seconds: float | None, grace_seconds: float) -> bool:
    if (age_seconds or 0) >= grace_seconds and target.delete(manifest_path(snapshot_id)):
        return True
    if age_seconds is None:
        target.put(f"{RETIRED}/{snapshot_id}", b"")
    return False


def _read_claim(target: Target, key: str) -> Claim | None:
    found = target.get(key)
    try:
        return msgspec.json.decode(found.data, type=Claim) if found else None
    except msgspec.DecodeError:
        return None
