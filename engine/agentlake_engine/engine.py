"""The way of a statement: translated, guarded and planned here, and run by its :class:`Result`."""

import math
import shutil
import tempfile
import threading
import time
import weakref
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from agentlake_engine.catalog import Catalog
from agentlake_engine.database import Database, Resources
from agentlake_engine.dialects import load_dialect
from agentlake_engine.dialects.base import Dialect, Params
from agentlake_engine.errors import Error, ParseError, UsageError
from agentlake_engine.execution import Execution, Overrun
from agentlake_engine.limits import Limits
from agentlake_engine.results.result import Result
from agentlake_engine.sql.parser import split_explain
from agentlake_engine.sql.planner import Plan, Planner
from agentlake_engine.sql.text import select_values
from agentlake_engine.store.folder import Snapshot, Store

if TYPE_CHECKING:
    from agentlake_engine.search.reader import Indexes

#: DuckDB buffers rows in proportion to its memory limit to write them in order, so an export gets less.
EXPORT_MEMORY_BYTES = 1 << 30


class Engine:
    """Runs statements on the snapshots of one store, from any number of threads."""

    def __init__(self, store: Store, resources: Resources | None = None, on_overrun: Overrun | None = None) -> None:
        self.store = store
        self.limits = Limits.from_environment()
        self._on_overrun = on_overrun
        self._resources = resources or Resources()
        self._databases: dict[str, Database] = {}
        self._indexes: Indexes | None = None
        self._snapshot_id = ""
        self._staging: list[Path] = []
        self._lock = threading.Lock()
        #: A private folder for spills and for results on their way to a stream.
        self.scratch = Path(tempfile.mkdtemp(prefix="agentlake-", dir=self._resources.scratch))
        weakref.finalize(self, shutil.rmtree, self.scratch, ignore_errors=True)

    def query(
        self,
        snapshot: Snapshot,
        sql: str,
        params: Params = (),
        *,
        dialect: str = "duckdb",
        source: str | None = None,
        timeout_seconds: float | None = None,
        use_index: bool = True,
    ) -> Result:
        """Checks and binds a statement. Its rows are computed when the result is read."""
        started = time.perf_counter()
        self._check(sql, params, timeout_seconds)
        self._follow(snapshot)
        chosen = load_dialect(dialect)
        catalog = Catalog(snapshot.manifest, source, assume_only_source=chosen.assumes_only_source)
        database = self.database(chosen)
        execution = Execution(snapshot, timeout_seconds, self._abandon if self._on_overrun else None)
        explain, sql = split_explain(sql.removeprefix("\ufeff"))
        if explain == "EXPLAIN" and chosen.has_own_explain:
            explain, sql = "", f"EXPLAIN {sql}"
        with execution.cursor(database) as cursor:
            planner = Planner(snapshot, catalog, database, cursor, self.limits, self._open_indexes)
            execution.tables = planner.tables
            translation = chosen.translate(sql, params, planner)
            plan, names = planner.plan(translation, use_index=use_index), translation.names
            if explain:
                plan, names = _explained(cursor, explain, plan), None
            columns = plan.columns(cursor, names)
        execution.spent_seconds = time.perf_counter() - started
        return Result(self, database, execution, plan, columns)

    def database(self, dialect: Dialect) -> Database:
        with self._lock:
            if dialect.name not in self._databases:
                spill = str(self.scratch / f"spill-{dialect.name}")
                self._databases[dialect.name] = Database(self.store, dialect, self._resources, spill)
            return self._databases[dialect.name]

    def database_for_export(self, dialect: Dialect, staging: Path) -> Database:
        """A DuckDB of its own that may also write into one private folder, which the caller removes."""
        self._staging = [staging, *filter(Path.exists, self._staging)]
        resources = replace(self._resources, memory_bytes=self._resources.memory_bytes or EXPORT_MEMORY_BYTES)
        return Database(self.store, dialect, resources, str(staging / "spill"), writable=[str(staging)])

    def _abandon(self, error: Error) -> None:
        """The process is about to end without unwinding, so its private folders go now."""
        for folder in (self.scratch, *self._staging):
            shutil.rmtree(folder, ignore_errors=True)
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


def _explained(cursor: duckdb.DuckDBPyConnection, explain: str, plan: Plan) -> Plan:
    rows = cursor.execute(f"{explain} {plan.prelude} SELECT * FROM ({plan.body}\n)", plan.params).fetchall()
    scans = [("table_access", scan.describe()) for scan in plan.scans]
    return Plan(select_values(["plan_type", "plan"], [*scans, *rows]))
