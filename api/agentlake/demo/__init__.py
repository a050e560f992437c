"""A store of generated data: four weeks of Claude Code and Codex sessions, and two applications' databases.

Everything but the dates, which end at the present, is the same in each run.
"""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from agentlake.demo.claude import write_claude
from agentlake.demo.codex import write_codex
from agentlake.demo.platform import write_platform
from agentlake.demo.swarm import write_swarm
from agentlake.syncing import remove, sync
from agentlake_engine.errors import NoStoreError, UsageError
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Source
from agentlake_ingest.commit.lock import writer_lock

#: The generated sources stay in this folder of the store, so that `sync` and `verify --repair` can be tried too.
SOURCES = "demo-sources"
_WRITERS = {"claude": write_claude, "codex": write_codex, "swarm.db": write_swarm, "platform.db": write_platform}


def build_demo(store: Path) -> None:
    """Fills a new store, or renews an earlier demo. A store with any other source is refused."""
    target, now = Store(store), datetime.now(UTC)
    folder = target.path(SOURCES)
    earlier = _sources(target)
    if real := [source.name for source in earlier if Path(source.path).parent.name != SOURCES]:
        raise UsageError(
            f"the store {target.root} holds real data ({', '.join(real)}), which the demo's must not mix with",
            hint="Leave out --store, or name a new folder.",
        )
    for source in earlier:
        remove(source.name, store)
    with writer_lock(target, create=True):
        shutil.rmtree(folder, ignore_errors=True)
        for name, write in _WRITERS.items():
            write(folder / name, now)
    sync([f"{Path(name).stem}={folder / name}" for name in _WRITERS], store)


def _sources(store: Store) -> tuple[Source, ...]:
    try:
        with store.snapshot() as snapshot:
            return snapshot.manifest.sources
    except NoStoreError:
        return ()
