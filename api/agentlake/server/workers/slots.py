"""The concurrency cap, which can change while queries run."""

import asyncio
from collections.abc import Callable

from agentlake.server.errors import BusyError


class Slots:
    def __init__(self, cap: Callable[[], int | None]) -> None:
        self._cap = cap
        self._queue: list[asyncio.Future[None]] = []
        self.taken = 0

    async def take(self, patience: float | None) -> None:
        """Waits in line for up to ``patience`` seconds. With 0 it is refused at once, and with None never."""
        self._admit()
        if self._has_room():
            self.taken += 1
            return
        if patience == 0:
            raise self._refusal()
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        try:
            await asyncio.wait([turn], timeout=patience)
        except asyncio.CancelledError:
            self.release() if turn.done() else self._queue.remove(turn)
            raise
        if not turn.done():
            self._queue.remove(turn)
            raise self._refusal()

    def release(self) -> None:
        self.taken -= 1
        self._admit()

    def _has_room(self) -> bool:
        cap = self._cap()
        return cap is None or self.taken < cap

    def _admit(self) -> None:
        while self._queue and self._has_room():
            self.taken += 1
            self._queue.pop(0).set_result(None)

    def _refusal(self) -> BusyError:
        return BusyError(
            f"Too many concurrent queries: {self._cap()} may run at once",
            hint="Try again in a second. DB_QUERY_CONCURRENCY_CAP sets how many may run.",
        )
