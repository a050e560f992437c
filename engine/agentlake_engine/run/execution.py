"""Everything that a statement does in DuckDB happens here: on its own cursor, within its time limit."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import duckdb

from agentlake_engine.errors import Error, QueryTimeoutError
from agentlake_engine.run.database import Database
from agentlake_engine.run.failures import explain_failure
from agentlake_engine.run.watchdog import WATCHDOG, Watch
from agentlake_engine.store.folder import Snapshot
from agentlake_engine.store.manifest import Table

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
    #: Arrow tables by name. DuckDB knows them to one cursor only.
    frames: Mapping[str, Any] = field(default_factory=dict)
    #: Those that planning has added, under DuckDB's names for them.
    own_frames: Mapping[str, Any] = field(default_factory=dict)

    @contextmanager
    def cursor(self, database: Database) -> Iterator[duckdb.DuckDBPyConnection]:
        """A cursor whose failures become agentlake's errors, in the dialect's words."""
        cursor, watch = database.cursor(), None
        if (allowed := self.timeout_seconds) is not None:
            abandon = partial(self.on_overrun, timeout_error(allowed)) if self.on_overrun else None
            WATCHDOG.add(watch := Watch(time.monotonic() + allowed - self.spent_seconds, cursor.interrupt, abandon))
        try:
            for name, frame in self.frames.items():
                cursor.register(frame_name(name), frame)
            for name, frame in self.own_frames.items():
                cursor.register(name, frame)
            yield cursor
        except (duckdb.Error, Error) as error:
            if watch and watch.expired:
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
            if watch:
                WATCHDOG.remove(watch)
            cursor.close()


def frame_name(name: str) -> str:
    """Under which DuckDB has a frame. No query can say it, since every name is looked up in the catalog."""
    return f"#frame {name}"


def timeout_error(seconds: float) -> Error:
    return QueryTimeoutError(
        f"the query timed out: it exceeded the {seconds:g}s limit",
        hint="Filter earlier, select fewer long columns, or allow it more time.",
    )
