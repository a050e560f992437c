"""Everything that a statement does in DuckDB happens here: on its own cursor, within its time limit."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from agentlake_engine.errors import Error, QueryTimeoutError
from agentlake_engine.run.database import Database
from agentlake_engine.run.failures import explain_failure
from agentlake_engine.store.folder import Snapshot
from agentlake_engine.store.manifest import Table

#: DuckDB forgets an interrupt that comes between two statements, so it is repeated.
_INTERRUPT_EVERY_SECONDS = 0.02
#: DuckDB notices an interrupt only between two batches of rows, and one batch can take minutes.
_GRACE_SECONDS = 1.0

#: Gets the timeout's error, on another thread, if a statement ignores its interrupt. It can only end the process.
Overrun = Callable[[Error], object]


@dataclass
class Execution:
    snapshot: Snapshot
    timeout_seconds: float | None
    on_overrun: Overrun | None = None
    #: For the hints of errors.
    tables: Sequence[Table] = ()
    #: Time spent on planning, which counts against each run.
    spent_seconds: float = 0.0

    @contextmanager
    def cursor(self, database: Database) -> Iterator[duckdb.DuckDBPyConnection]:
        """A cursor whose failures become agentlake's errors, in the dialect's words."""
        finished, expired = threading.Event(), threading.Event()
        cursor = database.cursor()
        watcher = None
        if self.timeout_seconds is not None:
            watcher = threading.Thread(target=self._watch, args=(cursor, finished, expired), daemon=True)
            watcher.start()
        try:
            yield cursor
        except (duckdb.Error, Error) as error:
            if expired.is_set():
                raise timeout_error(self.timeout_seconds or 0) from None
            if isinstance(error, duckdb.Error):
                error = explain_failure(error, self.snapshot, self.tables)
            raise database.dialect.reword(error) from None
        except RuntimeError as error:
            # This is how DuckDB passes on Ctrl-C.
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt) or "interrupted" in str(error):
                raise KeyboardInterrupt from None
            raise
        finally:
            finished.set()
            if watcher:
                watcher.join()
            cursor.close()

    def _watch(self, cursor: duckdb.DuckDBPyConnection, finished: threading.Event, expired: threading.Event) -> None:
        allowed = self.timeout_seconds or 0
        wait, late = min(allowed - self.spent_seconds, threading.TIMEOUT_MAX), 0.0
        while not finished.wait(wait):
            expired.set()
            cursor.interrupt()
            wait, late = _INTERRUPT_EVERY_SECONDS, late + _INTERRUPT_EVERY_SECONDS
            if self.on_overrun and late > _GRACE_SECONDS:
                self.on_overrun(timeout_error(allowed))


def timeout_error(seconds: float) -> Error:
    return QueryTimeoutError(
        f"the query timed out: it exceeded the {seconds:g}s limit",
        hint="Filter earlier, select fewer long columns, or allow it more time.",
    )
