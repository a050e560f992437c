"""The one way in which a server runs anything on the store."""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from agentlake.server.errors import InternalError, UndeliveredError, WorkerLostError
from agentlake.server.monitoring import Monitor
from agentlake.server.settings import Settings
from agentlake.server.workers.pool import Pool
from agentlake.server.workers.protocol import Allowance, Job, Reply
from agentlake.server.workers.slots import Slots
from agentlake.server.workers.worker import Worker
from agentlake_engine import settings as known
from agentlake_engine.errors import Error, ExportError, OutOfMemoryError, QueryTimeoutError
from agentlake_engine.limits import MIB

if TYPE_CHECKING:
    from agentlake.lake import Lake

log = logging.getLogger(__name__)
T = TypeVar("T")

_CHECK_EVERY_SECONDS = 0.02
#: The engine stops most queries at their deadline by itself. One that it cannot stop is killed this much later.
_KILL_AFTER_SECONDS = 0.12
#: Of its time, what a query still gets if the rest went by while it waited for a worker to start.
_LEAST_SHARE = 0.3
#: A worker that keeps more of its memory than this between queries is replaced, so that the next one has its share.
_KEPT_SHARE = 0.65
_WEIGH_EVERY_SECONDS = 0.1
_SPARE_DISK_BYTES = 64 * MIB


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    snapshot: str
    #: Of the results that the task read.
    warnings: tuple[str, ...]


class Executor:
    def __init__(self, store: str, scratch: Path, settings: Settings, monitor: Monitor, warm: int) -> None:
        """Keeps ``warm`` workers ready, but no more than the concurrency cap and one spare."""
        self._settings = settings
        self._monitor = monitor
        self._warm = warm
        self.slots = Slots(lambda: settings[known.CONCURRENCY_CAP] if settings.bounded() else None)
        self.pool = Pool(store, scratch, self._allowance, monitor.worker_ended)

    async def run(
        self,
        task: Callable[["Lake"], T],
        *,
        entry: str,
        seconds: float | None,
        wait: bool = False,
        sql: str = "",
        output: Path | None = None,
    ) -> Answer[T]:
        """Runs a module-level function, or a ``partial`` of one, on one snapshot. Cancelling this kills its worker.

        At the concurrency cap it raises ``BusyError``: at once, or with ``wait`` once ``seconds`` have passed in line.
        ``entry`` names the route or tool, and ``sql`` the statement, in the log. ``output`` is a folder that the task
        may fill up to the disk limit.
        """
        started, outcome, snapshot = time.monotonic(), "cancelled", None
        try:
            await self.slots.take(seconds if wait else 0)
            try:
                reply = await self._run(task, seconds, output)
            finally:
                self.slots.release()
            snapshot = reply.snapshot
            value: T = _value(reply, seconds)
            outcome = "ok"
            return Answer(value, str(snapshot), reply.warnings)
        except Error as error:
            outcome = error.code
            raise
        finally:
            # The response goes out first.
            ended = (entry, outcome, time.monotonic() - started, snapshot, sql)
            asyncio.get_running_loop().call_soon(self._monitor.query_ended, *ended)

    def keep_warm(self) -> None:
        warm = min(self._warm, self._settings[known.CONCURRENCY_CAP] + 1)
        self.pool.resize(warm, self._settings[known.MAX_WORKERS])

    async def _run(self, task: Callable[["Lake"], Any], seconds: float | None, output: Path | None) -> Reply:
        arrived = time.monotonic()
        self.keep_warm()
        while True:
            worker = await self.pool.take()
            left = seconds and max(seconds - (time.monotonic() - arrived), seconds * _LEAST_SHARE)
            reply = await self._run_in(worker, Job(task, left, self._allowance()), output)
            if not isinstance(reply.error, UndeliveredError):
                return reply

    async def _run_in(self, worker: Worker, job: Job, output: Path | None) -> Reply:
        kill_for: str | None = "cancelled"
        try:
            reply = await _supervised(worker, job, output)
            kill_for = "bloated" if _is_bloated(worker, job.allowance) else None
        except Error as error:
            kill_for, reply = "died" if isinstance(error, WorkerLostError) else error.code, Reply(error=error)
        finally:
            self.pool.give_back(worker, kill_for)
        return reply

    def _allowance(self) -> Allowance:
        return Allowance(
            memory_bytes=self._settings[known.WORKER_MEMORY_MB] * MIB,
            disk_bytes=self._settings[known.QUERY_DISK_MB] * MIB,
            threads=self._settings[known.WORKER_THREADS],
        )


async def _supervised(worker: Worker, job: Job, output: Path | None) -> Reply:
    """Raises if the worker has to be killed."""
    kill_at = None if job.seconds is None else time.monotonic() + job.seconds + _KILL_AFTER_SECONDS
    loop, asking = asyncio.get_running_loop(), worker.ask(job)
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if asking.done():
            return
        timer, worker.weigh_at = loop.call_later(_CHECK_EVERY_SECONDS, check), 0
        try:
            if kill_at is not None and time.monotonic() >= kill_at:
                raise QueryTimeoutError("the worker did not stop")
            _check_memory(worker, job.allowance)
            if output:
                _check_disk(output, job.allowance)
        except Error as error:
            asking.set_exception(error)

    timer = loop.call_later(_CHECK_EVERY_SECONDS, check)
    try:
        return await asking
    finally:
        timer.cancel()


def _is_bloated(worker: Worker, allowance: Allowance) -> bool:
    """Looking takes time. It is done after each query that ran until its first check, and now and then after others."""
    if (now := time.monotonic()) < worker.weigh_at:
        return False
    worker.weigh_at = now + _WEIGH_EVERY_SECONDS
    return worker.memory_bytes() > allowance.memory_bytes * _KEPT_SHARE


def _check_memory(worker: Worker, allowance: Allowance) -> None:
    if worker.memory_bytes() > allowance.memory_bytes:
        raise OutOfMemoryError(
            f"the query ran out of memory: it needed more than {allowance.memory_bytes // MIB:,} MB",
            hint="Select fewer or shorter columns, filter earlier, or aggregate before sorting and joining."
            f" {known.WORKER_MEMORY_MB.key} sets the limit.",
        )


def _check_disk(folder: Path, allowance: Allowance) -> None:
    # The folder is made when first needed, and its files come and go.
    with suppress(OSError):
        if sum(path.stat().st_size for path in folder.rglob("*")) > allowance.disk_bytes:
            raise ExportError(
                f"the result takes more than {allowance.disk_bytes // MIB:,} MB of the server's disk",
                hint=f"Export it in parts, or as Parquet. {known.QUERY_DISK_MB.key} sets the limit.",
            )
        if shutil.disk_usage(folder).free < _SPARE_DISK_BYTES:
            raise ExportError("the result would fill the server's disk", hint="Export it in parts, or as Parquet.")


def _value(reply: Reply, seconds: float | None) -> Any:
    if reply.traceback:
        log.error("a task failed:\n%s", reply.traceback.rstrip())
        raise InternalError(f"internal error: {reply.traceback.splitlines()[-1]}", hint="The server's log has more.")
    if isinstance(reply.error, QueryTimeoutError):
        raise QueryTimeoutError(
            f"the query timed out: it exceeded the {seconds:g}s limit",
            hint="Filter earlier, select fewer long columns, or allow it more time.",
        )
    if reply.error:
        raise reply.error
    return reply.value
