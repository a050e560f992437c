"""Everything that a statement does in DuckDB happens here: on its own cursor, within its time limit."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from agentlake_engine.database import Database
from agentlake_engine.errors import Error, QueryTimeoutError
from agentlake_engine.failures import explain_failure
from agentlake_engine.store.folder import Snapshot
from agentlake_engine.store.manifest import Table

#: DuckDB forgets an interrupt that comes between two statements, so it is repeated.
_INTERRUPT_EVERY_SECONDS = 0.02


@dataclass
class Execution:
    snapshot: Snapshot
    timeout_seconds: float | None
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
            remaining = min(self.timeout_seconds - self.spent_seconds, threading.TIMEOUT_MAX)
            watcher = threading.Thread(target=_interrupt, args=(cursor, remaining, finished, expired), daemon=True)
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


def timeout_error(seconds: float) -> Error:
    return QueryTimeoutError(
        f"the query timed out: it exceeded the {seconds:g}s limit",
        hint="Filter earlier, select fewer long columns, or allow it more time.",
    )


def _interrupt(
    cursor: duckdb.DuckDBPyConnection, seconds: float, finished: threading.Event, expired: threading.Event
) -> None:
    deadline = time.monotonic() + seconds
    while not finished.wait(max(deadline - time.monotonic(), 0)):
        expired.set()
        cursor.interrupt()
        deadline = time.monotonic() + _INTERRUPT_EVERY_SECONDS
