"""What the routes and tools of one server share."""

import asyncio
import hashlib
import logging
import math
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import platformdirs

from agentlake.config import StorePath, is_remote, open_store
from agentlake.server.exports import Exports
from agentlake.server.monitoring import Monitor
from agentlake.server.settings import Settings
from agentlake.server.workers.executor import Executor
from agentlake_engine.errors import Error, NoStoreError, StoreError
from agentlake_engine.limits import Limits
from agentlake_engine.settings import SETTINGS_FILE, user_path
from agentlake_engine.store.folder import SETTINGS
from agentlake_engine.store.manifest import Manifest

log = logging.getLogger(__name__)

_TIDY_EVERY_SECONDS = 30
_ANSWER_SECONDS = 2


class Service:
    def __init__(self, store: StorePath, *, warm_workers: int) -> None:
        self._store = open_store(store)
        self.location = self._store.url
        #: None for a store in S3.
        self.local = None if is_remote(self.location) else self._store
        self._created_at = math.nan
        if not self.local:
            # Wrong settings will not mend themselves, as a missing snapshot may.
            with suppress(NoStoreError):
                self._store.current_id()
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
            self._store.current_id()
        except Error as error:
            log.warning("%s. %s Queries are answered as soon as there is one.", error.message, error.hint or "")

    async def current_id(self) -> str:
        """Asked without a worker. A store in S3 has only a moment to answer, and holds up nothing else."""
        if self.local:
            return self.local.current_id()
        try:
            manifest = await asyncio.wait_for(asyncio.to_thread(self._manifest), _ANSWER_SECONDS)
        except TimeoutError:
            raise StoreError(f"the store {self.location} does not answer") from None
        self._created_at = manifest.created_at
        return manifest.id

    def forgotten(self) -> object:
        """Changes whenever something is erased from a local store."""
        manifest = self._manifest() if self.local else None
        return manifest and (manifest.forgotten, manifest.erasures)

    def _manifest(self) -> Manifest:
        with self._store.snapshot() as snapshot:
            return snapshot.manifest

    async def _tidy(self) -> None:
        while True:
            await asyncio.to_thread(self.exports.remove_abandoned)
            self.exports.expire()
            self.executor.keep_warm()
            self.executor.pool.trim()
            await asyncio.sleep(_TIDY_EVERY_SECONDS)

    def _settings_file(self) -> Path:
        if named := SETTINGS_FILE.read():
            return user_path(named).resolve()
        if self.local:
            return self.local.path(SETTINGS)
        name = hashlib.sha256(self.location.encode()).hexdigest()[:16]
        return platformdirs.user_config_path("agentlake", appauthor=False) / name / SETTINGS

    def _snapshot_age(self) -> float:
        try:
            return time.time() - (self._manifest().created_at if self.local else self._created_at) / 1e6
        except Error:
            return math.nan
