"""The one object that the command line, the servers and Python programs all read a store through."""

import copy
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from agentlake import read
from agentlake.config import StorePath, chosen_source, open_store
from agentlake_engine.dialects.base import Params
from agentlake_engine.errors import UnsupportedError, UsageError
from agentlake_engine.run.backends import Backend, Local
from agentlake_engine.run.database import Resources
from agentlake_engine.run.engine import Engine
from agentlake_engine.run.execution import Overrun
from agentlake_engine.run.result import Result
from agentlake_engine.schema.definitions import Checked
from agentlake_engine.store.folder import Snapshot
from agentlake_engine.store.manifest import Manifest, Source

if TYPE_CHECKING:
    from agentlake.read import exports, reports, schema, search, status, transcript  # noqa: F401

F = TypeVar("F", bound=Callable[..., Any])


def _late(function: Callable[[], F]) -> F:
    """A method whose module is loaded when it is first used, so that a plain query starts without it."""

    class Late:
        def __get__(self, lake: object, owner: type) -> object:
            return function().__get__(lake, owner)

    return cast(F, Late())


class Lake:
    """A store, open for reading. Each call reads the newest snapshot, and calls may come from several threads."""

    search = _late(lambda: read.search.search)
    transcript = _late(lambda: read.transcript.transcript)
    report = _late(lambda: read.reports.report)
    report_sql = _late(lambda: read.reports.report_sql)
    export_sessions = _late(lambda: read.exports.export_sessions)
    schema = _late(lambda: read.schema.schema)
    status = _late(lambda: read.status.status)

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
        tables: Mapping[str, object] | None = None,
        use_index: bool = True,
        engine: str = "duckdb",
        remote: str | None = None,
    ) -> Result:
        """Checks one read-only statement, and returns its result.

        ``source`` is where bare table names are looked up first. ``timeout`` is in seconds. ``tables`` gives names to
        Polars, pandas or Arrow tables. Without the index, a predicate gives the same rows by a scan. The engine
        ``spark`` runs it on the Spark Connect server at ``remote``.
        """
        params = () if params is None else params
        source = chosen_source(source)
        snapshot = self._snapshot()
        backend: Backend = Local(shortcuts=use_index)
        if engine != "duckdb" or remote:
            from agentlake_engine.spark.backend import chosen_cluster

            backend = chosen_cluster(engine, remote, dialect)
            if tables:
                raise UnsupportedError("a cluster cannot read a frame", hint="Save it as Parquet, and sync that file.")
        result = self._open_engine().query(
            snapshot,
            query,
            params,
            dialect=dialect,
            source=source,
            timeout_seconds=timeout,
            backend=backend,
            frames=tables,
        )
        if source:
            result.warnings += read.schema.source_warnings(snapshot.manifest, source)
        return result

    @property
    def location(self) -> str:
        """The store's folder or URL."""
        return self._open_engine().store.url

    @property
    def manifest(self) -> Manifest:
        """The snapshot's own description: its id, tables and sources."""
        return self._snapshot().manifest

    def definitions(self) -> list[Checked]:
        """What the store's ``views.sql`` defines, each with its fault if it has one."""
        return self._open_engine().definitions(self._snapshot())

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
