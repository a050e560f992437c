"""A store of generated data: four weeks of a team's Claude Code and Codex sessions, and two applications' databases.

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
#: For each person, the folder that holds `claude` and `codex`. The first has each as a source of its own.
_PEOPLE = {"dev1": "", "dev2": "dev2", "dev3": "dev3"}
_DATABASES = {"swarm": write_swarm, "platform": write_platform}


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
        for user, own in _PEOPLE.items():
            write_claude(folder / own / "claude", now, user)
            write_codex(folder / own / "codex", now, user)
        for name, write in _DATABASES.items():
            write(folder / f"{name}.db", now)
    for user, own in _PEOPLE.items():
        names = [own] if own else ["claude", "codex"]
        sync([f"{name}={folder / name}" for name in names], store, user=user, machine=f"{user}-laptop")
    sync([f"{name}={folder / name}.db" for name in _DATABASES], store, user="automation", machine="server")


def _sources(store: Store) -> tuple[Source, ...]:
    try:
        with store.snapshot() as snapshot:
            return snapshot.manifest.sources
    except NoStoreError:
        return ()
