"""The server's handle on one worker process."""

import asyncio
import multiprocessing
import os
import pickle
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.process import BaseProcess
from multiprocessing.util import get_temp_dir
from pathlib import Path
from typing import Any

import psutil

from agentlake.server.errors import UndeliveredError, WorkerLostError
from agentlake.server.workers.protocol import LENGTH, Job, Reply, framed

#: A socket's whole path has about 100 bytes.
_LONGEST_SOCKET_FOLDER = 64
_NICENESS = 7


@cache
def _process_type() -> Callable[..., BaseProcess]:
    """A worker that is forked from a process with everything imported starts several times sooner."""
    # Python would otherwise look for modules in the current folder, which for an agent is any repository.
    os.environ["PYTHONSAFEPATH"] = "1"
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn").Process
    # This settles where the fork server's socket lies.
    usual = tempfile.gettempdir()
    tempfile.tempdir = usual if len(os.fsencode(usual)) <= _LONGEST_SOCKET_FOLDER else "/tmp"
    get_temp_dir()
    tempfile.tempdir = usual
    multiprocessing.set_forkserver_preload([f"{__package__}.preload"])
    return multiprocessing.get_context("forkserver").Process


def _work(*arguments: Any) -> None:
    """A worker's entry point, which the server can name without loading the engine."""
    from agentlake.server.workers.main import main

    main(*arguments)


def lower_priority(process: psutil.Process) -> None:
    """Where cores are short, the server must still get to answer /health, and to end queries on time."""
    with suppress(psutil.Error):
        process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None) or min(process.nice() + _NICENESS, 19))


class Worker:
    def __init__(self, process: psutil.Process, replies: asyncio.StreamReader, jobs: asyncio.StreamWriter) -> None:
        lower_priority(process)
        self._process = process
        self._replies = replies
        self._jobs = jobs
        self._reply: asyncio.Future[Reply] | None = None
        #: From this time on, its memory is looked at when a job ends.
        self.weigh_at = 0.0
        self._reading = asyncio.create_task(self._read_replies())

    @classmethod
    async def start(cls, store: str, server_scratch: Path, scratch: Path) -> "Worker":
        ours, theirs = socket.socketpair()
        streams = await asyncio.open_connection(sock=ours)
        try:
            with theirs:
                process = _process_type()(target=_work, args=(theirs, store, server_scratch, scratch), daemon=True)
                await asyncio.to_thread(process.start)
            return cls(psutil.Process(process.pid), *streams)
        except BaseException:
            streams[1].close()
            raise

    def ask(self, job: Job) -> "asyncio.Future[Reply]":
        self._reply = asyncio.get_running_loop().create_future()
        if self._reading.done():
            self._fail(UndeliveredError)
        else:
            self._jobs.write(framed(job))
        return self._reply

    def memory_bytes(self) -> int:
        """Resident memory. Where the system tells them apart, without the mapped files that it can drop at will."""
        try:
            usage = self._process.memory_info()
        except psutil.Error:
            return 0
        return usage.rss - int(getattr(usage, "shared", 0))

    def kill(self) -> None:
        with suppress(psutil.Error):
            self._process.kill()

    async def ended(self) -> None:
        await asyncio.shield(self._reading)

    async def _read_replies(self) -> None:
        """The socket closes however the worker ends."""
        try:
            while True:
                (length,) = LENGTH.unpack(await self._replies.readexactly(LENGTH.size))
                self._deliver(await self._replies.readexactly(length))
        except asyncio.IncompleteReadError:
            pass
        except OSError:
            # A socket is reset, and not just closed, if what was sent to it has not been read.
            self._fail(UndeliveredError if sys.platform == "linux" else WorkerLostError)
        finally:
            self._jobs.close()
            self._fail(WorkerLostError)

    def _deliver(self, message: bytes) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(pickle.loads(message))

    def _fail(self, kind: type[WorkerLostError]) -> None:
        if self._reply and not self._reply.done():
            hint = "Try again. If this query always ends its worker, the host may have too little memory for it."
            self._reply.set_exception(kind("the worker process ended while it ran the query", hint))
