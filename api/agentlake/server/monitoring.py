"""What a server tells its operator: one log line for each query, and Prometheus metrics."""

import logging
import logging.handlers
import queue
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from agentlake.terminal import one_line

log = logging.getLogger(__name__)

_LOGGED_CHARACTERS = 200
#: People search transcripts for leaked keys, which must not then leak into the log.
_LITERAL = re.compile(r"'[^']*(?:'|$)|\$\w*\$.*", re.S)
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)


class Monitor:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._queries = Counter("agentlake_queries", "Queries that ended", ["entry", "outcome"], registry=registry)
        self._seconds = Histogram(
            "agentlake_query_seconds", "Time from arrival to answer", ["entry"], buckets=_BUCKETS, registry=registry
        )
        self._ended = Counter("agentlake_workers_ended", "Worker processes that ended", ["reason"], registry=registry)

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(name, meaning, registry=self.registry).set_function(read)

    def query_ended(self, entry: str, outcome: str, seconds: float, snapshot: str | None, sql: str) -> None:
        self._queries.labels(entry, outcome).inc()
        self._seconds.labels(entry).observe(seconds)
        shape = one_line(" ".join(_LITERAL.sub("?", sql[:_LOGGED_CHARACTERS]).split()))
        log.info(
            "query entry=%s outcome=%s ms=%.0f snapshot=%s sql=%s",
            *(entry, outcome, seconds * 1000, snapshot or "-", shape or "-"),
        )

    def worker_ended(self, reason: str) -> None:
        self._ended.labels(reason).inc()


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Writes from a thread of its own, so that a slow reader of the log does not stall the server."""
    writer = logging.StreamHandler(sys.stderr)
    writer.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    listener = logging.handlers.QueueListener(records, writer)
    logging.getLogger().addHandler(logging.handlers.QueueHandler(records))
    logging.getLogger("agentlake").setLevel(logging.INFO)
    listener.start()
    try:
        yield
    finally:
        listener.stop()
