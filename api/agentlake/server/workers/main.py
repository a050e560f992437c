"""A worker process: runs one job at a time, and ends as soon as its server does."""

import copy
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import socket
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.util import get_temp_dir
from pathlib import Path
from typing import Any, NoReturn

from agentlake.lake import Lake
from agentlake.server.workers.protocol import LENGTH, Allowance, Job, Reply, framed
from agentlake_engine.errors import Error, OutOfMemoryError
from agentlake_engine.limits import MIB
from agentlake_engine.run.database import Resources
from agentlake_engine.run.result import Result

#: Python and its libraries, before any query.
_IDLE_BYTES = 64 * MIB
#: Of the rest. DuckDB does not count all that it uses, and should spill or fail before the server has to kill.
_DUCKDB_SHARE = 0.7
#: After a fault of its own, a DuckDB refuses every later query.
_INVALIDATED = re.compile(r"(INTERNAL|FATAL) Error")


class JobLake(Lake):
    """Gives each statement what is left of its job's time, so that most overruns end without a kill."""

    deadline: float | None = None
    #: Those of the present job, whose warnings go back with its reply.
    results: list[Result]

    def sql(self, *arguments: Any, **options: Any) -> Result:
        if self.deadline is not None:
            options["timeout"] = max(self.deadline - time.monotonic(), 0.001)
        self.results.append(result := super().sql(*arguments, **options))
        return result


class Runner:
    def __init__(self, store: str, scratch: str) -> None:
        self._store = store
        self._scratch = scratch
        self._open: tuple[Allowance, JobLake] | None = None

    def run(self, job: Job) -> Reply:
        snapshot, results = None, list[Result]()
        deadline = None if job.seconds is None else time.monotonic() + job.seconds
        try:
            lake = self._lake(job.allowance)
            lake.deadline, lake.results = deadline, results
            with lake.pinned() as pinned:
                snapshot = pinned.manifest.id
                value = job.task(pinned)
            warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
            return Reply(value, snapshot=snapshot, warnings=tuple(warnings))
        except Error as error:
            if _INVALIDATED.search(error.message):
                self._open = None
            return Reply(error=_bare(error), snapshot=snapshot)
        except MemoryError:
            return Reply(error=OutOfMemoryError("the query ran out of memory"), snapshot=snapshot)
        except Exception:
            return Reply(traceback=traceback.format_exc(), snapshot=snapshot)
        finally:
            # They hold the snapshot's files.
            results.clear()

    def _lake(self, allowance: Allowance) -> JobLake:
        if self._open is None or self._open[0] != allowance:
            resources = Resources(
                memory_bytes=int((allowance.memory_bytes - _IDLE_BYTES) * _DUCKDB_SHARE),
                threads=allowance.threads or None,
                spill_bytes=allowance.disk_bytes,
                scratch=self._scratch,
            )
            self._open = allowance, JobLake(self._store, resources=resources)
        return self._open[1]


def _bare(error: Error) -> Error:
    """Without its traceback, whose frames would hold the snapshot's files until the garbage collector next runs."""
    traceback.clear_frames(error.__traceback__)
    return copy.copy(error)


def _end_with_server(server_scratch: Path) -> NoReturn:
    """Sees the server's end however it comes, and even while a query runs."""
    if server := multiprocessing.parent_process():
        server.join()
    for folder in (server_scratch, get_temp_dir()):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main(channel: socket.socket, store: str, server_scratch: Path, scratch: Path) -> None:
    os.umask(0o077)
    # A terminal sends Ctrl-C to every process, and standard output may carry MCP.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    ending = threading.Thread(target=_end_with_server, args=(server_scratch,), daemon=True)
    ending.start()
    runner, jobs = Runner(store, str(scratch)), channel.makefile("rb")
    with suppress(ConnectionError):
        while header := jobs.read(LENGTH.size):
            channel.sendall(framed(runner.run(pickle.loads(jobs.read(*LENGTH.unpack(header))))))
    ending.join()
