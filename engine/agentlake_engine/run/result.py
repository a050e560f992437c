"""The answer to one statement."""

import io
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import duckdb

from agentlake_engine.errors import ExportError, OutOfMemoryError, UsageError
from agentlake_engine.plan.plans import Plan
from agentlake_engine.run import columnar, formats, values
from agentlake_engine.run.database import Database
from agentlake_engine.run.execution import Execution
from agentlake_engine.run.staging import staged
from agentlake_engine.run.subquery import Subquery
from agentlake_engine.run.workspace import Workspace
from agentlake_engine.settings import user_path

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

_NOTEBOOK_ROWS = 20
_NULLABLE = ("boolean", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)))


@dataclass(frozen=True)
class Page:
    """The first rows of a result, and how many it has in all."""

    columns: Sequence[str]
    types: Sequence[str]
    rows: list[tuple[Any, ...]]
    total: int
    elapsed_ms: int
    snapshot: str

    @property
    def truncated(self) -> bool:
        return self.total > len(self.rows)


@dataclass(frozen=True)
class Prepared:
    """A planned statement, with all that it needs to run."""

    workspace: Workspace
    database: Database
    execution: Execution
    plan: Plan
    #: Names and types.
    columns: Sequence[tuple[str, str]]

    def cursor(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        return self.execution.cursor(self.database)


class Result:
    """A checked statement on one snapshot, which stays readable for as long as this object lives.

    Each method that gives rows runs the statement, within its time limit. No row is cached.
    """

    def __init__(self, prepared: Prepared) -> None:
        self._workspace = prepared.workspace
        self._database = prepared.database
        self._execution = prepared.execution
        #: Names may repeat.
        self.columns = [name for name, _ in prepared.columns]
        #: DuckDB's names for the columns' types.
        self.types = [kind for _, kind in prepared.columns]
        #: The id of the snapshot that is read.
        self.snapshot = prepared.execution.snapshot.manifest.id
        #: What a reader of the rows should know, such as a filter that matches nothing.
        self.warnings = prepared.plan.warnings
        self._subquery = Subquery(prepared.plan, self.columns, self.types, prepared.database)

    def fetchall(self) -> list[tuple[Any, ...]]:
        """All rows, as Python values. JSON is text."""
        return self.head(None).rows

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        with self._execution.cursor(self._database) as cursor:
            subquery = self._job(cursor, None).subquery
            yield from formats.fetched(subquery.run(cursor, subquery.select(subquery.for_python(cursor))))

    def head(self, limit: int | None, *, as_text: bool = False) -> Page:
        """The first rows, with the true total. ``as_text`` gives each value as DuckDB prints it."""
        with self._execution.cursor(self._database) as cursor:
            job = self._job(cursor, limit)
            subquery = self._subquery
            expressions = subquery.rendered(cursor, values.for_text) if as_text else subquery.for_python(cursor)
            rows, total = formats.first_rows(job, expressions)
        elapsed_ms = round((time.perf_counter() - job.started) * 1000)
        return Page(self.columns, self.types, rows, total, elapsed_ms, self.snapshot)

    def batches(self, rows: int = columnar.BATCH_ROWS) -> Iterator["pa.RecordBatch"]:
        """Streams Arrow record batches."""
        with self._execution.cursor(self._database) as cursor:
            yield from columnar.record_batches(self._job(cursor, None).subquery, cursor, rows)

    def arrow(self) -> "pa.Table":
        import pyarrow as pa

        return pa.Table.from_batches(list(self.batches()))

    def pl(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.arrow())

    def df(self) -> "pd.DataFrame":
        """Whole numbers and booleans get pandas' nullable types, since a float would round a long number."""
        try:
            import pandas as pd
        except ImportError:
            raise UsageError("df() needs pandas", hint="Install pandas, or use pl() or arrow().") from None
        import pyarrow as pa

        nullable = {pa.from_numpy_dtype(each.numpy_dtype): each for each in map(pd.api.types.pandas_dtype, _NULLABLE)}
        return self.arrow().to_pandas(types_mapper=nullable.get)

    def to_json(self, limit: int | None = None) -> bytes:
        """The ``json`` format: columns, rows, the true total, and the snapshot's id."""
        stream = io.BytesIO()
        self.write_json(stream, limit)
        return stream.getvalue()

    def write_json(self, stream: BinaryIO, limit: int | None = None) -> int:
        """Writes :meth:`to_json` as the rows come, and returns their number. A failure leaves it unfinished."""
        with self._execution.cursor(self._database) as cursor:
            return formats.write_json_document(self._job(cursor, limit), stream)

    def export(
        self,
        target: str | os.PathLike[str] | BinaryIO,
        format: str | None = None,
        *,
        limit: int | None = None,
        raw: bool = False,
        omit_nulls: bool = False,
    ) -> int:
        """Writes the rows to a file or a binary stream, all or nothing, and returns their number.

        The format follows the file's suffix. ``raw`` leaves CSV cells that a spreadsheet would run as they are, and
        ``omit_nulls`` leaves NULLs out of NDJSON.
        """
        path = user_path(target) if isinstance(target, str | os.PathLike) else None
        format = format or formats.SUFFIXES.get(path.suffix.lower() if path else "")
        if format not in formats.WRITERS:
            problem = f"there is no format {format!r}" if format else f"cannot tell the format of {path or 'a stream'}"
            raise UsageError(problem, hint=f"Name one of {', '.join(formats.WRITERS)}.")
        if isinstance(target, str | os.PathLike):
            with staged(user_path(target), self._workspace.store, self._workspace.scratch) as staging:
                return self._write(staging, format, limit, raw=raw, omit_nulls=omit_nulls)
        with tempfile.TemporaryDirectory(dir=self._workspace.scratch) as folder:
            rows = self._write(staging := Path(folder, "result"), format, limit, raw=raw, omit_nulls=omit_nulls)
            with staging.open("rb") as written:
                shutil.copyfileobj(written, target)
        return rows

    def _write(self, path: Path, format: str, limit: int | None, **options: bool) -> int:
        started = time.perf_counter() - self._execution.spent_seconds
        with suppress(OutOfMemoryError):
            return self._write_once(path, format, limit, options, self._execution, one_thread=False)
        # Threads that run ahead of the writer can fill any limit with long rows.
        path.unlink(missing_ok=True)
        execution = replace(self._execution, spent_seconds=time.perf_counter() - started)
        return self._write_once(path, format, limit, options, execution, one_thread=True)

    def _write_once(
        self,
        path: Path,
        format: str,
        limit: int | None,
        options: dict[str, bool],
        execution: Execution,
        *,
        one_thread: bool,
    ) -> int:
        database = self._workspace.database_for_export(self._database, path.parent, one_thread=one_thread)
        with closing(database), execution.cursor(database) as cursor:
            database.create_macros(cursor, self._subquery.plan.functions)
            try:
                return formats.WRITERS[format](self._job(cursor, limit, **options), path)
            except duckdb.IOException as error:
                if str(path) not in str(error):
                    raise
                raise ExportError(f"cannot write the result: {str(error).rpartition(': ')[2]}") from error

    def _job(self, cursor: duckdb.DuckDBPyConnection, limit: int | None, **options: bool) -> formats.Job:
        self._check_limit(limit)
        started = time.perf_counter() - self._execution.spent_seconds
        return formats.Job(self._subquery, cursor, self.snapshot, started, limit, self.warnings, **options)

    def _check_limit(self, limit: int | None) -> None:
        if limit is not None and not 0 <= limit < 2**63:
            raise UsageError(f"the row limit must be zero or more, not {limit}")

    def __repr__(self) -> str:
        return f"<Result of {', '.join(self.columns)} on snapshot {self.snapshot}>"

    def _repr_html_(self) -> str:
        from html import escape

        page = self.head(_NOTEBOOK_ROWS, as_text=True)

        def cell(text: str | None) -> str:
            return "<i>NULL</i>" if text is None else escape(text if len(text) <= 200 else f"{text[:200]}…")

        header = "".join(f"<th>{escape(name)}</th>" for name in page.columns)
        body = "".join(f"<tr>{''.join(f'<td>{cell(text)}</td>' for text in row)}</tr>" for row in page.rows)
        caption = f"{len(page.rows):,} of {page.total:,} rows"
        return f"<table><caption>{caption}</caption><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
