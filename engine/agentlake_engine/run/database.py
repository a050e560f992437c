"""The guard's third layer: a DuckDB that can reach the store's data files and nothing else, and cannot be reset."""

import os
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import duckdb

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.dialects.json_getters import JSON_GETTERS
from agentlake_engine.errors import UsageError
from agentlake_engine.plan.recent import Recent
from agentlake_engine.plan.token_tests import token_macros
from agentlake_engine.sql.parser import DUCKDB_DEPTH
from agentlake_engine.sql.text import identifier, literal
from agentlake_engine.store.folder import Store

_SEALED = {
    "allow_community_extensions": "false",
    "allow_persistent_secrets": "false",
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
}
_SETTINGS = {
    "TimeZone": "UTC",
    "Calendar": "gregorian",
    # A store's files never change, so their footers can be kept.
    "parquet_metadata_cache": "true",
    # A page of the newest rows then reads the long columns of those rows only.
    "late_materialization_max_rows": "1000",
    "max_expression_depth": str(DUCKDB_DEPTH),
}
#: This optimizer's time grows with the cube of an expression's depth, to ten seconds at 1,000 levels.
_FOR_DEEP_PLANS = {"disabled_optimizers": "common_subexpressions"}
_KEPT_CHARACTERS = 400_000


@dataclass(frozen=True)
class Resources:
    """What DuckDB may use. None leaves it its own choice: 80% of memory, every core, the temporary folder."""

    #: Sorts, joins and groups that need more spill to disk.
    memory_bytes: int | None = None
    threads: int | None = None
    spill_bytes: int | None = None
    #: An existing folder, in which a private one is made for spills.
    scratch: str | None = None


class Database:
    """One in-memory DuckDB, set up for one dialect. Its cursors can be used from different threads."""

    def __init__(
        self,
        store: Store,
        dialect: Dialect,
        resources: Resources,
        spill: str,
        writable: Sequence[str] = (),
        *,
        deep: bool = False,
    ) -> None:
        self.dialect = dialect
        self.deep = deep
        self._parsed: Recent[duckdb.Statement] = Recent(_KEPT_CHARACTERS)
        # A view is in the duckdb dialect, whichever dialect reads it.
        self._macros = {**JSON_GETTERS, **dialect.macros, **token_macros(case_sensitive=dialect.case_sensitive_tokens)}
        self._created: set[str] = set()
        self._lock = threading.RLock()
        config: dict[str, str | bool | int | float | list[str]] = {**_SEALED, "temp_directory": spill}
        if not (store.is_remote or writable):
            # Handing a read from a local disk to another thread costs more than the read.
            config["async_threads"] = 0
        if resources.threads:
            config["threads"] = resources.threads
        if resources.memory_bytes:
            config["memory_limit"] = f"{resources.memory_bytes}B"
        if resources.spill_bytes:
            config["max_temp_directory_size"] = f"{resources.spill_bytes}B"
        settings = {**_SETTINGS, **dialect.settings, **(_FOR_DEEP_PLANS if deep else {})}
        try:
            self._connection = duckdb.connect(config=config)
        except duckdb.Error as error:
            raise UsageError(f"DuckDB cannot start with these settings: {error}") from error
        folders = ", ".join(map(literal, [*store.attach(self._connection), *(path + os.sep for path in writable)]))
        self._connection.execute(
            "".join(f"SET GLOBAL {name} = {literal(value)};" for name, value in settings.items())
            + f"SET allowed_directories = [{folders}];"
            + "SET enable_external_access = false; SET lock_configuration = true"
        ).fetchall()

    def cursor(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            return self._connection.cursor()

    def parsed(self, cursor: duckdb.DuckDBPyConnection, sql: str) -> duckdb.Statement:
        """Parsing is a third of a small query's time. The statement is bound anew each time that it runs."""
        if (statement := self._parsed.get(sql)) is None:
            (statement,) = cursor.extract_statements(sql)
            self._parsed.put(sql, statement, len(sql))
        return statement

    def create_macros(self, cursor: duckdb.DuckDBPyConnection, functions: Iterable[str]) -> None:
        """Creates those of the functions that are macros. Creating all of them would slow every start."""
        with self._lock:
            for name in sorted(self._macros.keys() & functions):
                if name not in self._created:
                    definition = self._macros[name]
                    self.create_macros(cursor, set(re.findall(r'(\w+)"?\s*\(', definition.lower())) - {name})
                    cursor.execute(f"CREATE OR REPLACE MACRO {identifier(name)}{definition}").fetchall()
                    self._created.add(name)

    def close(self) -> None:
        self._connection.close()
