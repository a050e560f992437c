"""What the routes and tools of one server share."""

import asyncio
import hashlib
import logging
import math
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import platformdirs

from agentlake.location import StorePath, store_location
from agentlake.server.exports import Exports
from agentlake.server.monitoring import Monitor
from agentlake.server.settings import FILE_VARIABLE, Settings
from agentlake.server.workers.executor import Executor
from agentlake_engine.errors import Error
from agentlake_engine.limits import Limits
from agentlake_engine.store.folder import SETTINGS, Store

log = logging.getLogger(__name__)

_TIDY_EVERY_SECONDS = 30


class Service:
    def __init__(self, store: StorePath, *, warm_workers: int) -> None:
        location = store_location(store)
        #: None for a remote store, which only the workers reach.
        self.local = None if "://" in location else Store(location)
        self.location = str(self.local.root) if self.local else location
        self.limits = Limits.from_environment()
        self.settings = Settings(self._settings_file())
        self.monitor = Monitor()
        self._scratch = Path(tempfile.mkdtemp(prefix="agentlake-server-"))
        self.exports = Exports(self.local.root if self.local else None, self._scratch, self.settings)
        self.executor = Executor(self.location, self._scratch, self.settings, self.monitor, warm_workers)
        self.monitor.gauge("agentlake_queries_running", "Queries that hold a slot", lambda: self.executor.slots.taken)
        self.monitor.gauge("agentlake_workers", "Worker processes that are warm", lambda: self.executor.pool.size)
        self.monitor.gauge("agentlake_snapshot_age_seconds", "Time since the snapshot was made", self._snapshot_age)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.executor.keep_warm()
        tidying = asyncio.create_task(self._tidy())
        try:
            yield
        finally:
            tidying.cancel()
            await self.executor.pool.close()
            shutil.rmtree(self._scratch, ignore_errors=True)

    def warn_without_snapshot(self) -> None:
        try:
            if self.local:
                self.local.current_id()
        except Error as error:
            log.warning("%s. %s Queries are answered as soon as there is one.", error.message, error.hint or "")

    async def _tidy(self) -> None:
        while True:
            await asyncio.to_thread(self.exports.remove_abandoned)
            self.exports.expire()
            self.executor.keep_warm()
            self.executor.pool.trim()
            await asyncio.sleep(_TIDY_EVERY_SECONDS)

    def _settings_file(self) -> Path:
        if named := os.environ.get(FILE_VARIABLE):
            return Path(named).expanduser().resolve()
        if self.local:
            return self.local.path(SETTINGS)
        name = hashlib.sha256(self.location.encode()).hexdigest()[:16]
        return platformdirs.user_config_path("agentlake", appauthor=False) / name / SETTINGS

    def _snapshot_age(self) -> float:
        if self.local:
            with suppress(Error), self.local.snapshot() as snapshot:
                return time.time() - snapshot.manifest.created_at / 1e6
        return math.nan
