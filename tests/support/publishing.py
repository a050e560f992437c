"""What the tests of publishing share, whatever the target."""

import shutil

import agentlake
from agentlake_ingest.publish.targets import open_target
from tests.support.syncing import column, exchange, manifest_of
from tests.support.transcripts import write_claude


def write_history(folder):
    """Copies of one store as it was after each of three syncs, which add the sessions s1, s2 and s3."""
    copies = []
    for number, word in enumerate(("walrus", "narwhal", "dugong"), 1):
        write_claude(folder / "projects", f"s{number}", exchange(f"m{number}", word))
        agentlake.sync(folder / "projects", folder / "store")
        copies.append(shutil.copytree(folder / "store", folder / f"after-{number}"))
    return copies


def sessions(store):
    """By way of the index, so that it needs every kind of file."""
    return column(store, "SELECT DISTINCT session_id FROM fts('messages', 'said') ORDER BY 1")


def keys_of(url):
    with open_target(str(url)) as target:
        return {key for key, _ in target.list()} - {"publish.lock"}


def keys_for(store):
    """All that a target holds once it has only the store's current snapshot."""
    manifest = manifest_of(store)
    return {"CURRENT", "PUBLISHED", f"manifests/{manifest.id}.json", *(file.path for file in manifest.files())}


def stop():
    raise KeyboardInterrupt


def on_step(name, action):
    """A progress callback that acts once, in the middle of a publish."""
    pending = [action]
    return lambda step, done, total: pending.pop()() if step == name and pending else None


def flip(url, key, after=None):
    """Changes one bit of a published file: in its middle, or in the last byte of some text."""
    with open_target(str(url)) as target:
        data = bytearray(target.get(key).data)
        data[data.index(after) + len(after) - 1 if after else len(data) // 2] ^= 1
        target.put(key, bytes(data))
