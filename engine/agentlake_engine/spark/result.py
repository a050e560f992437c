"""A result whose rows the cluster computes. They are handed to DuckDB, so that every format is the local one."""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import duckdb
import pyarrow as pa

from agentlake_engine.errors import ClusterError, UsageError
from agentlake_engine.plan.plans import Plan
from agentlake_engine.run import formats
from agentlake_engine.run.result import Prepared, Result
from agentlake_engine.run.subquery import Subquery, distinct_names
from agentlake_engine.spark import exports
from agentlake_engine.spark.constants import DAY_MICROS
from agentlake_engine.spark.remote import Remote
from agentlake_engine.spark.scans import cluster_path, stored_schema
from agentlake_engine.spark.session import Session, open_session
from agentlake_engine.spark.translation import Query
from agentlake_engine.sql.text import identifier

_RECEIVED = "#received"


@dataclass(frozen=True)
class _Fetching(Subquery):
    """Gets from the cluster just the rows that are about to be selected."""

    fetch: Callable[[int | None], None]
    total: Callable[[], int]

    def select(self, expressions: Sequence[str], limit: int | None = None, names: Sequence[str] | None = None) -> str:
        self.fetch(limit)
        return super().select(expressions, limit, names)

    def count(self, cursor: duckdb.DuckDBPyConnection) -> int:
        return self.total()


class ClusterResult(Result):
    def __init__(self, local: Prepared, query: Query, remote: Remote) -> None:
        typed = (_typed(f"c{position}", kind) for position, (_, kind) in enumerate(local.columns))
        plan = Plan(f"SELECT {', '.join(typed)} FROM {identifier(_RECEIVED)}")
        # Ending the process by force would leave the job running.
        super().__init__(replace(local, execution=replace(local.execution, on_overrun=None), plan=plan))
        self._query = query
        self._remote = remote

    def export(
        self,
        target: str | os.PathLike[str] | BinaryIO,
        format: str | None = None,
        *,
        limit: int | None = None,
        raw: bool = False,
        omit_nulls: bool = False,
    ) -> int:
        """A folder, which ends in a slash or begins with ``s3://``, is written by the cluster itself."""
        if not (isinstance(target, str | os.PathLike) and exports.is_folder(os.fspath(target))):
            return super().export(target, format, limit=limit, raw=raw, omit_nulls=omit_nulls)
        if format not in (None, "parquet"):
            raise UsageError(f"the cluster writes a folder as parquet, not as {format}", hint="Name a file.")
        self._check_limit(limit)
        columns = list(map(exports.stored_as, self._query.rows.columns))
        sql = self._query.select(columns, distinct_names(self.columns), limit)

        def write(folder: str) -> int:
            with self._session() as session:
                return session.write(sql, folder)

        return exports.write_folder(os.fspath(target), self._workspace.store, write)

    def _job(self, cursor: duckdb.DuckDBPyConnection, limit: int | None, **options: bool) -> formats.Job:
        job = super()._job(cursor, limit, **options)

        def fetch(rows: int | None) -> None:
            cursor.register(_RECEIVED, self._received(rows))

        def total() -> int:
            with self._session() as session:
                return session.count(self._query.count())

        return replace(job, subquery=_Fetching(**vars(job.subquery), fetch=fetch, total=total))

    @contextmanager
    def _session(self) -> Iterator[Session]:
        url = self._workspace.store.url
        with open_session(self._remote, self._execution) as session:
            for name, scan in self._query.views.items():
                files = [cluster_path(f"{url}/{segment.file.path}") for segment in scan.segments]
                session.create_view(name, stored_schema(scan.table), files)
                # Sail takes a missing file for an empty one. The count comes from the files' footers.
                found, stored = session.count(f"SELECT count(1) FROM {name}"), sum(s.rows for s in scan.segments)
                if found != stored:
                    raise ClusterError(
                        f"the cluster finds {found:,} of {stored:,} rows of {scan.table.qualified_name} in {url}",
                        hint="It must reach the store at the same address as you do: in S3 or on a shared disk.",
                    )
            yield session

    def _received(self, limit: int | None) -> pa.Table:
        """The rows wait in a file without a name, so that their number is not bounded by memory."""
        names = self._subquery.values()
        sql = self._query.select([column.sql for column in self._query.rows.columns], names, limit)
        with tempfile.TemporaryFile(dir=self._workspace.scratch) as spool:
            with self._session() as session, ExitStack() as stack:
                writers: list[Any] = []

                def receive(piece: pa.Table) -> None:
                    if not writers:
                        writers.append(stack.enter_context(pa.ipc.new_stream(spool, piece.schema)))
                    writers[0].write_table(piece)

                session.fetch(sql, receive)
            if not writers:
                return pa.table({name: pa.nulls(0) for name in names})
            spool.flush()
            return pa.ipc.open_stream(pa.py_buffer(mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ))).read_all()


def _typed(column: str, kind: str) -> str:
    if kind == "INTERVAL":
        return (
            f"to_days(({column}::BIGINT // {DAY_MICROS})::INTEGER) + to_microseconds({column}::BIGINT % {DAY_MICROS})"
        )
    return column if kind == '"NULL"' else f"CAST({column} AS {kind})"
