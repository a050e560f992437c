"""One thread that interrupts every statement that is past its time. Starting one for each costs half a millisecond."""

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import duckdb

#: DuckDB forgets an interrupt that comes between two statements, so it is repeated.
_INTERRUPT_EVERY_SECONDS = 0.02
#: DuckDB notices an interrupt only between two batches of rows, and one batch can take minutes.
_GRACE_SECONDS = 1.0
#: It wakes at least this often, and ends if it then has nothing to watch.
_IDLE_SECONDS = 1.0


@dataclass(eq=False)
class Watch:
    #: By the monotonic clock.
    deadline: float
    interrupt: Callable[[], object]
    #: Called once, on a thread of its own, if the statement ignores its interrupts.
    abandon: Callable[[], object] | None
    expired: bool = False


class Watchdog:
    #: Infinite while there is no thread.
    _wakes_at: float

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def add(self, watch: Watch) -> None:
        with self._changed:
            self._watches.add(watch)
            if self._wakes_at == math.inf:
                threading.Thread(target=self._run, name="agentlake-watchdog", daemon=True).start()
                self._wakes_at = -math.inf
            elif watch.deadline < self._wakes_at:
                self._changed.notify()

    def remove(self, watch: Watch) -> None:
        """From then on, it is not interrupted."""
        with self._changed:
            self._watches.discard(watch)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._watches: set[Watch] = set()
        self._wakes_at = math.inf

    def _run(self) -> None:
        with self._changed:
            while True:
                now = time.monotonic()
                # The garbage collector may end a statement here, by closing a generator of its rows.
                self._wakes_at = min([now + _IDLE_SECONDS, *(_tend(watch, now) for watch in self._watches.copy())])
                self._changed.wait(self._wakes_at - now)
                if not self._watches:
                    self._wakes_at = math.inf
                    return


def _tend(watch: Watch, now: float) -> float:
    """Returns when it is next due."""
    if now < watch.deadline:
        return watch.deadline
    watch.expired = True
    with suppress(duckdb.Error):
        watch.interrupt()
    if watch.abandon and now > watch.deadline + _GRACE_SECONDS:
        threading.Thread(target=watch.abandon, daemon=True).start()
        watch.abandon = None
    return now + _INTERRUPT_EVERY_SECONDS


WATCHDOG = Watchdog()
