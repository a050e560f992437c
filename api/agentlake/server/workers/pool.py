"""Keeps workers warm, and replaces those that end."""

import asyncio
import logging
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

import psutil

from agentlake.server.errors import WorkerLostError
from agentlake.server.workers.protocol import Allowance, Job
from agentlake.server.workers.worker import Worker
from agentlake_engine.dialects import DIALECTS
from agentlake_engine.errors import Error

if TYPE_CHECKING:
    from agentlake.lake import Lake

log = logging.getLogger(__name__)

_START_SECONDS = 120
#: A worker that is killed as it starts is simply replaced. This many failures in a row mean that none can start.
_PATIENCE = 6
_RETRY_SECONDS = 1


class Pool:
    def __init__(
        self, store: str, scratch: Path, allowance: Callable[[], Allowance], ended: Callable[[str], None]
    ) -> None:
        self._store = store
        self._scratch = scratch
        self._allowance = allowance
        self._ended = ended
        #: How many workers to have when nothing runs, and at most.
        self._warm = self._most = 0
        #: The tasks that each start a worker and wait for its end, without those whose worker is dying.
        self._living: set[asyncio.Task[None]] = set()
        self._all: set[asyncio.Task[None]] = set()
        self._life_of: dict[Worker, asyncio.Task[None]] = {}
        self._idle: list[Worker] = []
        self._waiting: list[asyncio.Future[Worker]] = []
        self._busy = 0
        self._failures = 0

    @property
    def size(self) -> int:
        return len(self._life_of)

    def resize(self, warm: int, most: int) -> None:
        self._warm, self._most = warm, most
        self._top_up()

    async def warmed(self) -> None:
        workers = await asyncio.gather(*(self.take() for _ in range(self._wanted())))
        for worker in workers:
            self.give_back(worker)

    async def take(self) -> Worker:
        if self._idle:
            self._busy += 1
            return self._idle.pop()
        turn: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._top_up()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.exception() is None:
                self.give_back(turn.result())
            raise
        finally:
            self._waiting.remove(turn)

    def give_back(self, worker: Worker, kill_for: str | None = None) -> None:
        self._busy -= 1
        if kill_for:
            self._retire(worker, kill_for)
        elif worker in self._life_of:
            self._offer(worker)

    def trim(self) -> None:
        """Ends the idle workers that a burst left behind."""
        while self._idle and len(self._living) > self._wanted():
            self._retire(self._idle[0], "surplus")

    async def close(self) -> None:
        self._warm = self._most = 0
        for life in self._all:
            life.cancel()
        await asyncio.gather(*self._all, return_exceptions=True)

    def _wanted(self) -> int:
        waiting = sum(not turn.done() for turn in self._waiting)
        return min(max(self._warm, self._busy + waiting), self._most)

    def _top_up(self) -> None:
        for _ in range(self._wanted() - len(self._living)):
            life = asyncio.create_task(self._live())
            self._living.add(life)
            self._all.add(life)
            life.add_done_callback(self._replace)

    def _replace(self, life: "asyncio.Task[None]") -> None:
        self._living.discard(life)
        self._all.discard(life)
        self._top_up()

    def _offer(self, worker: Worker) -> None:
        if turn := next((turn for turn in self._waiting if not turn.done()), None):
            self._busy += 1
            turn.set_result(worker)
        else:
            self._idle.append(worker)

    def _retire(self, worker: Worker, reason: str) -> None:
        worker.kill()
        if life := self._life_of.pop(worker, None):
            self._living.discard(life)
            self._ended(reason)
        with suppress(ValueError):
            self._idle.remove(worker)
        self._top_up()

    async def _live(self) -> None:
        scratch = self._scratch / secrets.token_hex(4)
        worker = None
        try:
            scratch.mkdir(mode=0o700, parents=True)
            worker = await Worker.start(self._store, self._scratch, scratch)
            await asyncio.wait_for(worker.ask(Job(warm_up, None, self._allowance())), _START_SECONDS)
            self._life_of[worker] = cast("asyncio.Task[None]", asyncio.current_task())
            self._failures = 0
            self._offer(worker)
            await worker.ended()
            self._retire(worker, "died")
        except (OSError, EOFError, psutil.Error, WorkerLostError) as error:
            await self._fail(error)
        finally:
            if worker:
                worker.kill()
                await worker.ended()
            await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)

    async def _fail(self, cause: Exception) -> None:
        self._failures += 1
        if self._failures < _PATIENCE:
            return
        error = WorkerLostError("no worker process could be started", hint="The server's log says why.")
        log.error("a worker could not start: %s", "it ended" if isinstance(cause, Error) else repr(cause))
        if not self._life_of:
            for turn in self._waiting:
                if not turn.done():
                    turn.set_exception(error)
        await asyncio.sleep(_RETRY_SECONDS)


def warm_up(lake: "Lake") -> None:
    """Pays for each dialect's imports and its DuckDB before any query's clock runs."""
    for dialect in DIALECTS:
        with suppress(Error):
            lake.sql("SELECT 1", dialect=dialect).to_json(1)
