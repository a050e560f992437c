"""The way of a statement: translated, guarded and planned here, and run by its :class:`Result`."""

import math
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import duckdb

from agentlake_engine.dialects import load_dialect
from agentlake_engine.dialects.base import Dialect, Params
from agentlake_engine.errors import Error, ParseError, QueryError, UsageError
from agentlake_engine.limits import Limits
from agentlake_engine.plan.compilation import Setting
from agentlake_engine.plan.planner import Memory, Planner
from agentlake_engine.run.backends import LOCAL, Backend, explained
from agentlake_engine.run.database import Resources
from agentlake_engine.run.execution import Execution, Overrun
from agentlake_engine.run.result import Prepared, Result
from agentlake_engine.run.workspace import Workspace
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.schema.definitions import Checked, Definition, Definitions, read_definitions
from agentlake_engine.sql.parser import split_explain
from agentlake_engine.store.folder import VIEWS, Snapshot, Store

if TYPE_CHECKING:
    from agentlake_engine.run.additions import UserAdditions
    from agentlake_engine.search.reader import Indexes


class Engine:
    """Runs statements on the snapshots of one store, from any number of threads."""

    def __init__(self, store: Store, resources: Resources | None = None, on_overrun: Overrun | None = None) -> None:
        self.store = store
        self.limits = Limits.from_environment()
        self._on_overrun = on_overrun
        self._workspace = Workspace(store, resources or Resources())
        self._memory = Memory()
        self._definitions = Definitions()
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
        frames: Mapping[str, object] | None = None,
    ) -> Result:
        """Checks and binds a statement. Its rows are computed when the result is read."""
        started = time.perf_counter()
        self._check(sql, params, timeout_seconds)
        self._follow(snapshot)
        chosen = load_dialect(dialect)
        execution = Execution(snapshot, timeout_seconds, self._abandon if self._on_overrun else None)
        if frames:
            from agentlake_engine.run.additions import arrow_tables

            execution.frames = arrow_tables(frames)
        explain, sql = split_explain(sql.removeprefix("\ufeff"))
        if explain == "EXPLAIN" and chosen.has_own_explain:
            explain, sql = "", f"EXPLAIN {sql}"
        prepare = partial(self._prepare, execution, sql, params, chosen, source, backend.shortcuts)
        # Asking S3 for the views takes a request, which a statement that does not use them is spared.
        fresh = not self.store.is_remote or self._definitions.may_serve(sql)
        known = self._read_definitions() if fresh else self._definitions
        try:
            prepared = prepare(known)
        except QueryError:
            if fresh or self._read_definitions() is known:
                raise
            prepared = prepare(self._definitions)
        execution.spent_seconds = time.perf_counter() - started
        return explained(backend, prepared, explain) if explain else backend.result(prepared)

    def definitions(self, snapshot: Snapshot) -> list[Checked]:
        found = self._read_definitions()
        checked = [Checked(Definition("", "view", 0), fault=fault) for fault in found.faults]
        if found.views or found.macros:
            execution, dialect = Execution(snapshot, None), load_dialect("duckdb")
            with execution.cursor(self._workspace.database(dialect)) as cursor:
                setting = self._setting(snapshot, dialect, None, cursor)
                checked += self._add(setting, execution, found, shortcuts=True).checked()
        return checked

    def _prepare(
        self,
        execution: Execution,
        sql: str,
        params: Params,
        dialect: Dialect,
        source: str | None,
        shortcuts: bool,
        definitions: Definitions,
    ) -> Prepared:
        database = self._workspace.database(dialect)
        with _hinting_at(definitions.faults), execution.cursor(database) as cursor:
            setting = self._setting(execution.snapshot, dialect, source, cursor)
            execution.tables, execution.own_frames = setting.tables, setting.frames
            needed = execution.frames or definitions.data
            additions = self._add(setting, execution, definitions, shortcuts=shortcuts) if needed else None
            plan, columns = self._planner(setting).plan(sql, params, shortcuts=shortcuts)
            plan = additions.completed(plan) if additions else plan
        if plan.deep:
            database = self._workspace.database(dialect, deep=True)
            with execution.cursor(database) as cursor:
                database.create_macros(cursor, plan.functions)
        return Prepared(self._workspace, database, execution, plan, columns)

    def _setting(
        self, snapshot: Snapshot, dialect: Dialect, source: str | None, cursor: duckdb.DuckDBPyConnection
    ) -> Setting:
        catalog = Catalog(snapshot.manifest, source, assume_only_source=dialect.assumes_only_source)
        create_macros = partial(self._workspace.database(dialect).create_macros, cursor)
        return Setting(self.store, catalog, dialect, self.limits, cursor, create_macros)

    def _planner(self, setting: Setting) -> Planner:
        return Planner(setting, self._memory, self._open_indexes)

    def _add(self, setting: Setting, execution: Execution, found: Definitions, *, shortcuts: bool) -> "UserAdditions":
        from agentlake_engine.run.additions import UserAdditions

        setting.catalog.additions = added = UserAdditions(execution, found, setting, self._planner, shortcuts=shortcuts)
        return added

    def _read_definitions(self) -> Definitions:
        """A file that cannot be used is a fault of its own, which stops no query that does without it."""
        try:
            if len(data := self.store.own_file(VIEWS)) > self.limits.max_sql_bytes:
                raise self.limits.exceeded("max_sql_bytes", VIEWS)
        except Error as error:
            self._definitions = Definitions(faults=(type(error)(error.message, error.hint),))
        else:
            if data != self._definitions.data or (self._definitions.faults and not data):
                self._definitions = read_definitions(data)
        return self._definitions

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


@contextmanager
def _hinting_at(faults: Sequence[Error]) -> Iterator[None]:
    """A name that is not found may be that of a definition which could not be read."""
    try:
        yield
    except QueryError as error:
        if faults and re.search("no such (table|function)|Function with name|table function", error.message):
            raise type(error)(error.message, f"{error.hint or ''} Also: {faults[0].message}.".strip()) from None
        raise
