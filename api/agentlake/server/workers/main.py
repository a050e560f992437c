"""A worker process: runs one job at a time, and ends as soon as its server does."""

import copy
import os
import pickle
import queue
import shutil
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Any, BinaryIO

from agentlake.lake import Lake
from agentlake.server.workers.protocol import LENGTH, Allowance, Job, Reply, framed
from agentlake_engine.database import Resources
from agentlake_engine.errors import Error, OutOfMemoryError
from agentlake_engine.limits import MIB
from agentlake_engine.results.result import Result

#: Python and its libraries, before any query.
_IDLE_BYTES = 96 * MIB
#: Of the rest. DuckDB does not count all that it uses, and should spill or fail before the server has to kill.
_DUCKDB_SHARE = 0.7


class TimedLake(Lake):
    """Gives each statement what is left of its job's time, so that most overruns end without a kill."""

    deadline: float | None = None

    def sql(self, *arguments: Any, **options: Any) -> Result:
        if self.deadline is not None:
            options["timeout"] = max(self.deadline - time.monotonic(), 0.001)
        return super().sql(*arguments, **options)


class Runner:
    def __init__(self, store: str, scratch: str) -> None:
        self._store = store
        self._scratch = scratch
        self._open: tuple[Allowance, TimedLake] | None = None

    def run(self, job: Job) -> Reply:
        snapshot = None
        deadline = None if job.seconds is None else time.monotonic() + job.seconds
        try:
            lake = self._lake(job.allowance)
            lake.deadline = deadline
            with lake.pinned() as pinned:
                snapshot = pinned.manifest.id
                return Reply(job.task(pinned), snapshot=snapshot)
        except Error as error:
            return Reply(error=_bare(error), snapshot=snapshot)
        except MemoryError:
            return Reply(error=OutOfMemoryError("the query ran out of memory"), snapshot=snapshot)
        except Exception:
            return Reply(traceback=traceback.format_exc(), snapshot=snapshot)

    def _lake(self, allowance: Allowance) -> TimedLake:
        if self._open is None or self._open[0] != allowance:
            resources = Resources(
                memory_bytes=int((allowance.memory_bytes - _IDLE_BYTES) * _DUCKDB_SHARE),
                threads=allowance.threads or None,
                spill_bytes=allowance.disk_bytes,
                scratch=self._scratch,
            )
            self._open = allowance, TimedLake(self._store, resources=resources)
        return self._open[1]


def _bare(error: Error) -> Error:
    """Without its traceback, whose frames would hold the snapshot's files until the garbage collector next runs."""
    traceback.clear_frames(error.__traceback__)
    return copy.copy(error)


def _read_jobs(source: BinaryIO, jobs: "queue.SimpleQueue[bytes]", server_scratch: str) -> None:
    """The pipe closes however the server ends, and this thread sees it even while a query runs."""
    while len(header := source.read(LENGTH.size)) == LENGTH.size:
        jobs.put(source.read(*LENGTH.unpack(header)))
    shutil.rmtree(server_scratch, ignore_errors=True)
    os._exit(0)


def main(store: str, server_scratch: str, scratch: str) -> None:
    os.umask(0o077)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # Whatever a library prints must not pass for a reply.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_jobs, args=(os.fdopen(os.dup(0), "rb"), jobs, server_scratch), daemon=True).start()
    runner = Runner(store, scratch)
    while True:
        message = framed(runner.run(pickle.loads(jobs.get())))
        with suppress(BrokenPipeError):
            replies.write(message)
            replies.flush()
        del message


if __name__ == "__main__":
    main(*sys.argv[1:])
