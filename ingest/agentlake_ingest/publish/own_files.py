"""Carries the files that the user keeps in a store. They belong to no snapshot, since they change without a sync.

Readers of a published copy find each under its own name. A restore takes them from one more file, which holds them
all with a checksum.
"""

import msgspec
import zstandard

from agentlake_engine.errors import StoreDamagedError, StoreError
from agentlake_engine.store.folder import MEND_HINT, OWN_FILES, Store
from agentlake_ingest.publish.targets import Folder, Target

BUNDLE = "own-files.msgpack.zst"


def publish_own_files(store: Store, target: Target) -> None:
    try:
        files = plain_own_files(Folder(store.root))
    except OSError as error:
        raise StoreError(f"cannot read {error.filename}: {error.strerror}") from error
    if files:
        files[BUNDLE] = zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.msgpack.encode(files))
    for name in (*OWN_FILES, BUNDLE):
        found = target.get(name)
        if name in files and (found is None or found.data != files[name]):
            target.put(name, files[name])
        elif found and name not in files:
            target.delete(name)


def plain_own_files(place: Target) -> dict[str, bytes]:
    return {name: found.data for name in OWN_FILES if (found := place.get(name))}


def checked_own_files(place: Target) -> dict[str, bytes]:
    """A store that `publish` did not write has only the plain files."""
    if (found := place.get(BUNDLE)) is None:
        return plain_own_files(place)
    try:
        files = msgspec.msgpack.decode(zstandard.decompress(found.data), type=dict[str, bytes])
    except (zstandard.ZstdError, msgspec.DecodeError, MemoryError):
        raise StoreDamagedError(f"{place.url}/{BUNDLE} does not match its checksum", hint=MEND_HINT) from None
    return {name: data for name, data in files.items() if name in OWN_FILES}
