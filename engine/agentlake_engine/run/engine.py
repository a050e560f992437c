"""The way of a statement: translated, guarded and planned here, and run by its :class:`Result`."""

import math
import threading
import time
from functools import partial
from typing import TYPE_CHECKING

from agentlake_engine.dialects import load_dialect
from agentlake_engine.dialects.base import Params
from agentlake_engine.errors import Error, ParseError, UsageError
from agentlake_engine.limits import Limits
from agentlake_engine.plan.compilation import Setting
from agentlake_engine.plan.planner import Memory, Planner
from agentlake_engine.run.backends import LOCAL, Backend, explained
from agentlake_engine.run.database import Resources
from agentlake_engine.run.execution import Execution, Overrun
from agentlake_engine.run.result import Prepared, Result
from agentlake_engine.run.workspace import Workspace
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.sql.parser import split_explain
from agentlake_engine.store.folder import Snapshot, Store

if TYPE_CHECKING:
    from agentlake_engine.search.reader import Indexes


class Engine:
    """Runs statements on the snapshots of one store, from any number of threads."""

    def __init__(self, store: Store, resources: Resources | None = None, on_overrun: Overrun | None = None) -> None:
        self.store = store
        self.limits = Limits.from_environment()
        self._on_overrun = on_overrun
        self._workspace = Workspace(store, resources or Resources())
        self._memory = Memory()
        self._indexes: Indexes | None = None
        self._snapshot_id = ""
        self._lock = threading.Lock()

    def query(
        self,
        snapshot: Snapshot,
        sql: str,
        params: Params = (),
        *,
        dialect: str = "duckdb",
        source: str | None = None,
        timeout_seconds: float | None = None,
        backend: Backend = LOCAL,
    ) -> Result:
        """Checks and binds a statement. Its rows are computed when the result is read."""
        started = time.perf_counter()
        self._check(sql, params, timeout_seconds)
        self._follow(snapshot)
        chosen = load_dialect(dialect)
        catalog = Catalog(snapshot.manifest, source, assume_only_source=chosen.assumes_only_source)
        database = self._workspace.database(chosen)
        execution = Execution(snapshot, timeout_seconds, self._abandon if self._on_overrun else None)
        explain, sql = split_explain(sql.removeprefix("\ufeff"))
        if explain == "EXPLAIN" and chosen.has_own_explain:
            explain, sql = "", f"EXPLAIN {sql}"
        with execution.cursor(database) as cursor:
            create_macros = partial(database.create_macros, cursor)
            setting = Setting(self.store, catalog, chosen, self.limits, cursor, create_macros)
            execution.tables = setting.tables
            planner = Planner(setting, self._memory, self._open_indexes)
            plan, columns = planner.plan(sql, params, shortcuts=backend.shortcuts)
        if plan.deep:
            database = self._workspace.database(chosen, deep=True)
            with execution.cursor(database) as cursor:
                database.create_macros(cursor, plan.functions)
        execution.spent_seconds = time.perf_counter() - started
        prepared = Prepared(self._workspace, database, execution, plan, columns)
        return explained(backend, prepared, explain) if explain else backend.result(prepared)

    def _abandon(self, error: Error) -> None:
        self._workspace.remove_folders()
        if self._on_overrun:
            self._on_overrun(error)

    def _open_indexes(self) -> "Indexes":
        from agentlake_engine.search.reader import Indexes

        with self._lock:
            self._indexes = self._indexes or Indexes(self.store)
            return self._indexes

    def _follow(self, snapshot: Snapshot) -> None:
        """Lets go of what was kept for the files of earlier snapshots."""
        with self._lock:
            if snapshot.manifest.id != self._snapshot_id:
                self._snapshot_id = snapshot.manifest.id
                if self._indexes:
                    self._indexes.keep_only(snapshot.manifest)

    def _check(self, sql: str, params: Params, timeout_seconds: float | None) -> None:
        if isinstance(params, str | bytes):
            raise UsageError("parameters are a list or a mapping of values, not one string")
        if timeout_seconds is not None and not 0 < timeout_seconds < math.inf:
            raise UsageError(f"the timeout must be a number of seconds above zero, not {timeout_seconds}")
        try:
            too_long = len(sql) > self.limits.max_sql_bytes or len(sql.encode()) > self.limits.max_sql_bytes
        except UnicodeEncodeError:
            raise ParseError("the statement is not valid UTF-8") from None
        if too_long:
            raise self.limits.exceeded("max_sql_bytes", "the SQL text")
        if "\0" in sql:
            raise ParseError(
                "the statement holds a NUL character", hint="Write chr(0), or pass the text as a parameter."
            )
