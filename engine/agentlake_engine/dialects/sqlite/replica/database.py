"""An in-memory SQLite with a source's schema and none of its rows."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple, NoReturn

from agentlake_engine.dialects.sqlite.syntax.tree import Scalar
from agentlake_engine.errors import Error, RefusedError, UnsupportedError
from agentlake_engine.sql.text import folded_name, identifier
from agentlake_engine.store.manifest import SqliteSchema, Table

#: Functions that agent-swarm's SQLite has and an older one lacks, with ours, by their number of arguments.
_EXTRA_FUNCTIONS = (
    *(("concat", -1), ("concat_ws", -1), ("contains_tokens", 2), ("if", -1), ("iif", -1), ("json_pretty", 1)),
    *(("json_valid", 2), ("octet_length", 1), ("timediff", 2), ("unhex", -1)),
)
_DECLARED_TYPES = {"BIGINT": "INTEGER", "INTEGER": "INTEGER", "BOOLEAN": "INTEGER", "DOUBLE": "REAL", "BLOB": "BLOB"}
#: Bounds on what one statement may do here, where DuckDB's limits do not reach.
_MOST_SECONDS = 1.5
_MOST_VALUE_BYTES = 1 << 20
_MOST_RESULT_BYTES = 1 << 24
READ_ONLY = "Only read-only queries are allowed"

#: These describe the schema, and their argument names a part of it.
_DESCRIBING = (
    *("foreign_key_list", "index_info", "index_list", "index_xinfo", "table_info", "table_list", "table_xinfo"),
)
#: These describe SQLite or a connection to it, and with an argument would change it.
_REPORTING = (
    *("analysis_limit", "automatic_index", "busy_timeout", "cache_size", "collation_list", "compile_options"),
    *("data_version", "database_list", "defer_foreign_keys", "foreign_keys", "function_list", "locking_mode"),
    *("max_page_count", "module_list", "pragma_list", "query_only", "read_uncommitted", "recursive_triggers"),
    *("synchronous", "trusted_schema", "wal_autocheckpoint"),
)
#: These describe the source's file, which a snapshot does not hold.
_UNANSWERABLE = (
    *("application_id", "auto_vacuum", "encoding", "foreign_key_check", "freelist_count", "integrity_check"),
    *("journal_mode", "mmap_size", "page_count", "page_size", "quick_check", "schema_version", "user_version"),
)
_CHECKS = ("foreign_key_check", "integrity_check", "quick_check")


class Rows(NamedTuple):
    names: Sequence[str]
    rows: Sequence[Sequence[Any]]


class IndexTerm(NamedTuple):
    #: None for an expression.
    column: str | None
    descending: bool
    collation: str


class Declaration(NamedTuple):
    """A table as its source declares it, withheld columns included."""

    columns: Sequence[str] = ()
    #: The INTEGER PRIMARY KEY.
    rowid_alias: str | None = None
    #: What a WITHOUT ROWID table is sorted by.
    clustered: Sequence[IndexTerm] = ()


class Replica:
    def __init__(self, schema: SqliteSchema) -> None:
        self.pragmas = schema.pragmas
        self._lock = threading.RLock()
        self._declarations: dict[str, Declaration] = {}
        self._deadline = 0.0
        self._connection = connection = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.set_progress_handler(lambda: time.thread_time() > self._deadline, 100)
        self._add_missing_functions()
        self._build(schema)
        self._names = {folded_name(name) for (name,) in self.run("SELECT name FROM sqlite_master").rows}
        self._show_source_catalog(schema)
        connection.set_authorizer(_authorize)

    def __del__(self) -> None:
        self._connection.close()

    def has(self, name: str) -> bool:
        return folded_name(name) in self._names

    def run(self, sql: str, values: Sequence[Scalar] = ()) -> Rows:
        """Raises SQLite's own errors, and its ``interrupted`` past a bound."""
        with self._lock, closing(self._connection.cursor()) as cursor:
            self._deadline = time.thread_time() + _MOST_SECONDS
            self._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_VALUE_BYTES + len(sql) * 4)
            rows, size = [], 0
            for row in cursor.execute(sql, values):
                rows.append(row)
                size += sum(len(cell) + 8 if isinstance(cell, str | bytes) else 8 for cell in row)
                if size > _MOST_RESULT_BYTES:
                    raise sqlite3.OperationalError("interrupted")
            return Rows([column[0] for column in cursor.description or ()], rows)

    @contextmanager
    def standing_in(self, tables: Mapping[str, Sequence[str]]) -> Iterator[None]:
        """Adds tables that the source does not have, by their names and column definitions, for one statement."""
        with self._lock:
            try:
                for name, columns in tables.items():
                    self.run(f"CREATE TEMP TABLE {identifier(name)} ({', '.join(columns)})")
                yield
            finally:
                for name in tables:
                    self.run(f"DROP TABLE IF EXISTS temp.{identifier(name)}")

    def declaration(self, name: str) -> Declaration:
        if name not in self._declarations:
            columns = self.run("SELECT name, pk FROM pragma_table_xinfo(?) WHERE hidden <> 1", [name]).rows
            keys = [column for column, key in columns if key]
            indexed = self.run("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", [name]).rows
            self._declarations[name] = Declaration(
                [row[0] for row in columns], keys[0] if keys and not indexed else None, self.index_terms(name)
            )
        return self._declarations[name]

    def index_terms(self, name: str) -> list[IndexTerm]:
        found = self.run('SELECT name, "desc", upper(coll) FROM pragma_index_xinfo(?) WHERE key', [name])
        return [IndexTerm(column, bool(descending), collation) for column, descending, collation in found.rows]

    def _add_missing_functions(self) -> None:
        """They only have to exist, for a statement to be judged."""
        known = {tuple(row) for row in self.run("SELECT name, narg FROM pragma_function_list").rows}
        for name, count in set(_EXTRA_FUNCTIONS) - known:
            self._connection.create_function(name, count, _absent)
        if ("string_agg", 2) not in known:
            self._connection.create_window_function("string_agg", 2, _absent)

    def _build(self, schema: SqliteSchema) -> None:
        # What needs an extension or one of the application's collations is left out, and gets a stand-in when read.
        for entry in sorted(schema.entries, key=lambda entry: entry.type != "table"):
            if entry.sql and entry.type != "trigger" and entry.sql[:7].upper() == "CREATE ":
                with suppress(sqlite3.Error):
                    self.run(entry.sql)

    def _show_source_catalog(self, schema: SqliteSchema) -> None:
        """SQLite goes on with the schema that it has parsed, while sqlite_master holds the source's very rows."""
        self.run("PRAGMA writable_schema = ON")
        self.run("DELETE FROM sqlite_master")
        for entry in schema.entries:
            row = [entry.type, entry.name, entry.tbl_name, entry.rootpage, entry.sql]
            self._connection.execute("INSERT INTO sqlite_master VALUES (?, ?, ?, ?, ?)", row)
        self.run("PRAGMA writable_schema = OFF")


def column_definitions(table: Table) -> list[str]:
    """How SQLite would declare a table that no SQLite source declares."""
    return [f"{identifier(each.name)} {_DECLARED_TYPES.get(each.type, 'TEXT')}" for each in table.visible_columns]


def _absent(*_: object) -> NoReturn:
    raise NotImplementedError


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    denied = (
        action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH)
        or (action == sqlite3.SQLITE_PRAGMA and not is_harmless(first or "", second))
        or (action == sqlite3.SQLITE_FUNCTION and second in ("fts3_tokenizer", "load_extension"))
    )
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK


def is_harmless(name: str, argument: str | None) -> bool:
    return name.lower() in _DESCRIBING or (name.lower() in _REPORTING and argument is None)


def refusal(name: str, argument: str | None) -> Error:
    """For a PRAGMA that is not harmless, and whose value the sync did not record."""
    if name in _CHECKS or (name in _UNANSWERABLE and argument is None):
        return UnsupportedError(
            f"PRAGMA {name} is about the source's own file, which a query never opens",
            hint="Run it on the source with sqlite3. `agentlake verify` checks the snapshot.",
        )
    return RefusedError(READ_ONLY)
