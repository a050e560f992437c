"""A session on the server, which lasts for one reading of a result and takes its jobs with it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import grpc
import pyarrow as pa
from pyspark.logger import PySparkLogger
from pyspark.sql.connect.session import SparkSession

from agentlake_engine.errors import Error, UsageError
from agentlake_engine.run.execution import Execution, timeout_error
from agentlake_engine.spark.remote import Remote

_T = TypeVar("_T")

_CONNECT_SECONDS = 5
_FAREWELL_SECONDS = 3
_RAW_STRINGS = "spark.sql.parser.escapedStringLiterals"
#: What the translation relies on, whatever the cluster's own defaults are.
_SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
}

# These would print each failure unfiltered, with the statement and its parameters.
for _name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    PySparkLogger.getLogger(_name).disabled = True
logging.getLogger("pyspark.sql.connect.logging").disabled = True


class Session:
    """Its calls block, so each runs on a thread while the caller waits for it, the deadline or Ctrl-C."""

    def __init__(self, remote: Remote, execution: Execution) -> None:
        self._remote = remote
        self._timeout_seconds = execution.timeout_seconds
        self._started = time.perf_counter() - execution.spent_seconds
        self._connected = False
        try:
            self._spark = SparkSession(remote.url)
        except Exception:
            raise UsageError(f"the port or the options of the remote {remote.endpoint} are not valid") from None
        # The client would retry a dead server for ten minutes, and a job would outlive its connection.
        self._spark.client.set_retry_policies([])
        self._spark.client.disable_reattachable_execute()

    def connect(self) -> None:
        self._wait_for(self._connect)

    def create_view(self, name: str, schema: str, files: Sequence[str]) -> None:
        self._wait_for(lambda: self._spark.read.schema(schema).parquet(*files).createOrReplaceTempView(name))

    def fetch(self, sql: str, receive: Callable[[pa.Table], object]) -> None:
        def stream() -> None:
            client = self._spark.client
            for piece in client.to_table_as_iterator(self._spark.sql(sql)._plan.to_proto(client), {}):
                if isinstance(piece, pa.Table):
                    receive(piece)

        self._wait_for(stream)

    def count(self, sql: str) -> int:
        return int(self._wait_for(lambda: self._spark.sql(sql).collect()[0][0]))

    def write(self, sql: str, folder: str) -> int:
        """Writes Parquet files into a folder that must not exist, and counts their rows."""
        self._wait_for(lambda: self._spark.sql(sql).write.mode("error").parquet(folder))
        return int(self._wait_for(lambda: self._spark.read.parquet(folder).count()))

    def close(self) -> None:
        client = self._spark.client

        def farewell() -> None:
            client.interrupt_all()
            client.release_session()

        if self._connected:
            with suppress(Exception):
                _in_background(farewell).result(_FAREWELL_SECONDS)
        client.close()

    def _connect(self) -> None:
        client, settled = self._spark.client, threading.Event()

        def notice(state: Any) -> None:
            self._connected = state is grpc.ChannelConnectivity.READY
            if self._connected or state is grpc.ChannelConnectivity.TRANSIENT_FAILURE:
                client._channel.unsubscribe(notice)
                settled.set()

        client._channel.subscribe(notice, try_to_connect=True)
        if not (settled.wait(_CONNECT_SECONDS) and self._connected):
            raise self._remote.unreachable()
        self._spark.conf._set_all(_SETTINGS, silent=False)
        # Setting this one is deprecated.
        if self._spark.conf.get(_RAW_STRINGS, "false") != "false":
            raise UsageError(f"the server at {self._remote.endpoint} has {_RAW_STRINGS} on, and would misread text")

    def _wait_for(self, call: Callable[[], _T]) -> _T:
        allowed = self._timeout_seconds
        left = None if allowed is None else min(allowed - (time.perf_counter() - self._started), threading.TIMEOUT_MAX)
        future = _in_background(call)
        try:
            error = future.exception(left)
        except TimeoutError:
            raise timeout_error(allowed or 0) from None
        if error is None:
            return future.result()
        raise error if isinstance(error, Error) else self._remote.explain(error)


@contextmanager
def open_session(remote: Remote, execution: Execution) -> Iterator[Session]:
    session = Session(remote, execution)
    try:
        session.connect()
        yield session
    finally:
        session.close()


def _in_background(call: Callable[[], _T]) -> "Future[_T]":
    """On a daemon thread, which a silent server cannot keep the process alive with."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
