"""What statements on one store run in: a DuckDB for each dialect, and private folders."""

import shutil
import tempfile
import threading
import weakref
from dataclasses import replace
from pathlib import Path

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.run.database import Database, Resources
from agentlake_engine.store.folder import Store

#: DuckDB buffers rows in proportion to its memory limit to write them in order, so an export gets less.
EXPORT_MEMORY_BYTES = 1 << 30


class Workspace:
    def __init__(self, store: Store, resources: Resources) -> None:
        self.store = store
        self._resources = resources
        self._databases: dict[tuple[str, bool], Database] = {}
        self._staging: list[Path] = []
        self._lock = threading.Lock()
        #: A private folder for spills and for results on their way to a stream.
        self.scratch = Path(tempfile.mkdtemp(prefix="agentlake-", dir=resources.scratch))
        weakref.finalize(self, shutil.rmtree, self.scratch, ignore_errors=True)

    def database(self, dialect: Dialect, *, deep: bool = False) -> Database:
        with self._lock:
            if (key := (dialect.name, deep)) not in self._databases:
                spill = str(self.scratch / f"spill-{len(self._databases)}")
                self._databases[key] = Database(self.store, dialect, self._resources, spill, deep=deep)
            return self._databases[key]

    def database_for_export(self, like: Database, staging: Path, *, one_thread: bool) -> Database:
        """A DuckDB of its own that may also write into one private folder, which the caller removes.

        One thread buffers no rows to keep them in order, and so needs no lower memory limit.
        """
        self._staging = [staging, *filter(Path.exists, self._staging)]
        if one_thread:
            resources = replace(self._resources, threads=1)
        else:
            resources = replace(self._resources, memory_bytes=self._resources.memory_bytes or EXPORT_MEMORY_BYTES)
        return Database(self.store, like.dialect, resources, str(staging / "spill"), [str(staging)], deep=like.deep)

    def remove_folders(self) -> None:
        """For a process that is about to end without unwinding."""
        for folder in (self.scratch, *self._staging):
            shutil.rmtree(folder, ignore_errors=True)
