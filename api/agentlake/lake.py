"""The one object that the command line, the servers and Python programs all read a store through."""

import copy
from datetime import UTC, datetime
from types import TracebackType
from typing import Self

from agentlake.config import StorePath, chosen_source, open_store
from agentlake.read.reports import report, report_sql
from agentlake.read.schema import schema, source_warnings
from agentlake.read.search import search
from agentlake.read.status import status
from agentlake.read.transcript import transcript
from agentlake_engine.dialects.base import Params
from agentlake_engine.errors import UsageError
from agentlake_engine.run.backends import Backend, Local
from agentlake_engine.run.database import Resources
from agentlake_engine.run.engine import Engine
from agentlake_engine.run.execution import Overrun
from agentlake_engine.run.result import Result
from agentlake_engine.store.folder import Snapshot
from agentlake_engine.store.manifest import Manifest, Source


class Lake:
    """A store, open for reading. Each call reads the newest snapshot, and calls may come from several threads."""

    search = search
    transcript = transcript
    report = report
    report_sql = report_sql
    schema = schema
    status = status

    def __init__(
        self, store: StorePath = None, *, resources: Resources | None = None, on_overrun: Overrun | None = None
    ) -> None:
        self._engine: Engine | None = Engine(open_store(store), resources, on_overrun)
        self._pinned: Snapshot | None = None
        self._snapshot().close()

    def sql(
        self,
        query: str,
        params: Params | None = None,
        *,
        dialect: str = "duckdb",
        source: str | None = None,
        timeout: float | None = None,
        use_index: bool = True,
        engine: str = "duckdb",
        remote: str | None = None,
    ) -> Result:
        """Checks one read-only statement, and returns its result.

        ``source`` is where bare table names are looked up first. ``timeout`` is in seconds. Without the index, a
        predicate gives the same rows by a scan. The engine ``spark`` runs it on the Spark Connect server at ``remote``.
        """
        params = () if params is None else params
        source = chosen_source(source)
        snapshot = self._snapshot()
        backend: Backend = Local(shortcuts=use_index)
        if engine != "duckdb" or remote:
            from agentlake_engine.spark.backend import chosen_cluster

            backend = chosen_cluster(engine, remote, dialect)
        result = self._open_engine().query(
            snapshot, query, params, dialect=dialect, source=source, timeout_seconds=timeout, backend=backend
        )
        if source:
            result.warnings += source_warnings(snapshot.manifest, source)
        return result

    @property
    def location(self) -> str:
        """The store's folder or URL."""
        return self._open_engine().store.url

    @property
    def manifest(self) -> Manifest:
        """The snapshot's own description: its id, tables and sources."""
        return self._snapshot().manifest

    def checked_at(self, source: Source) -> datetime:
        """When a sync last found the source to be as the store has it, even if it had nothing new."""
        return datetime.fromtimestamp(self._open_engine().store.checked_at(source) / 1e6, UTC)

    def pinned(self) -> "Lake":
        """A lake that stays on the present snapshot, for several queries that must agree."""
        pinned = copy.copy(self)
        pinned._pinned = self._snapshot()
        return pinned

    def close(self) -> None:
        """Results that are still in use keep working."""
        self._engine = self._pinned = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()

    def _open_engine(self) -> Engine:
        if self._engine is None:
            raise UsageError("the lake is closed")
        return self._engine

    def _snapshot(self) -> Snapshot:
        return self._pinned or self._open_engine().store.snapshot()
