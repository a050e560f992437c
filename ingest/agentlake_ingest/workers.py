"""Runs functions in worker processes that never outlive this one.

``multiprocessing`` will not do: forking is unsafe beside threads, and spawning runs the caller's script once more.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from agentlake_engine.errors import StoreError
from agentlake_engine.settings import SYNC_WORKERS

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Result = TypeVar("Result")

#: A busy worker takes about 300 MB, and a sync promises to stay under 1.5 GiB.
MAX_DEFAULT_WORKERS = 3
#: Less than this is done sooner than a worker starts.
SMALL_WORK_BYTES = 12 << 20
#: Both Arrow's allocator and glibc's otherwise keep large blocks once freed. Threads would compete with other workers.
_WORKER_SETTINGS = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_MMAP_THRESHOLD_": "262144", "OMP_NUM_THREADS": "1"}


def worker_count() -> int:
    if chosen := SYNC_WORKERS.read():
        return chosen
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, MAX_DEFAULT_WORKERS)


class Workers:
    """Starts its processes when there first is enough work for them."""

    def __init__(self) -> None:
        self.count = worker_count()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._threads: ThreadPoolExecutor | None = None

    def map(self, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]], size: int) -> Iterator[Result]:
        """The result of each call, in order. ``size`` is about how many bytes they work through."""
        if min(self.count, len(calls)) < 2 or (size < SMALL_WORK_BYTES and not self._processes):
            return (function(*arguments) for arguments in calls)
        threads = self._threads or self._start()
        results: Iterator[Result] = threads.map(lambda arguments: self._call(function, arguments), calls)
        return results

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            with suppress(BrokenPipeError), process:
                process.wait()
        self._processes, self._idle, self._threads = [], queue.SimpleQueue(), None

    def _start(self) -> "ThreadPoolExecutor":
        from concurrent.futures import ThreadPoolExecutor

        for _ in range(self.count):
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), **_WORKER_SETTINGS},
                # Ctrl-C is for the sync to handle, which then ends its workers.
                start_new_session=True,
            )
            self._processes.append(process)
            self._idle.put(process)
        self._threads = ThreadPoolExecutor(self.count)
        return self._threads

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        process = self._idle.get()
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise StoreError(
                f"a worker process ended with status {process.wait()}",
                hint=f"If memory ran out, try {SYNC_WORKERS.key}=1.",
            ) from None
        finally:
            self._idle.put(process)
        if error:
            raise error
        return result


def _receive(calls: "queue.SimpleQueue[Any]") -> None:
    """Standard input closes when the parent ends, however it ends."""
    try:
        while True:
            calls.put(pickle.load(sys.stdin.buffer))
    except (EOFError, pickle.UnpicklingError):
        pass
    except Exception:
        traceback.print_exc()
    os._exit(1)


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    sys.stdout = sys.stderr
    # Parsed JSON is many containers and no cycles, so frequent collections find nothing.
    gc.set_threshold(100_000)
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(calls,), daemon=True).start()
    while True:
        function, arguments = calls.get()
        try:
            reply = pickle.dumps((function(*arguments), None))
        except Exception as error:
            error.add_note(traceback.format_exc())
            reply = pickle.dumps((None, error))
        try:
            replies.write(reply)
            replies.flush()
        except BrokenPipeError:
            os._exit(1)


if __name__ == "__main__":
    _serve()
