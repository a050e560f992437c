"""The server's handle on one worker process."""

import asyncio
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from agentlake.server.errors import WorkerLostError
from agentlake.server.workers.protocol import LENGTH, Job, Reply, framed


async def start_module(module: str, *arguments: str, stdout: int) -> asyncio.subprocess.Process:
    """A child whose standard input is a pipe from this process, and which a terminal's Ctrl-C does not reach."""
    command = [sys.executable, "-P", "-m", module, *arguments]
    # Without a limit its output is always read to the end, which asyncio awaits before it reports the exit.
    return await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.PIPE, stdout=stdout, start_new_session=True, limit=sys.maxsize
    )


class Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._usage = psutil.Process(process.pid)

    @classmethod
    async def start(cls, store: str, server_scratch: Path, scratch: Path) -> "Worker":
        main = f"{__package__}.main"
        return cls(await start_module(main, store, str(server_scratch), str(scratch), stdout=asyncio.subprocess.PIPE))

    async def ask(self, job: Job) -> Reply:
        jobs, replies = self._process.stdin, self._process.stdout
        assert jobs is not None and replies is not None
        try:
            jobs.write(framed(job))
            (length,) = LENGTH.unpack(await replies.readexactly(LENGTH.size))
            reply: Reply = pickle.loads(await replies.readexactly(length))
        except (asyncio.IncompleteReadError, OSError):
            raise WorkerLostError(
                "the worker process ended while it ran the query",
                hint="Try again. If this query always ends its worker, the host may have too little memory for it.",
            ) from None
        return reply

    def memory_bytes(self) -> int:
        """Resident memory. Where the system tells them apart, without the mapped files that it can drop at will."""
        try:
            usage = self._usage.memory_info()
        except psutil.Error:
            return 0
        return usage.rss - int(getattr(usage, "shared", 0))

    def kill(self) -> None:
        if self._process.returncode is None:
            # asyncio's own kill() may reap the child, which its watcher then warns about.
            with suppress(psutil.Error):
                self._usage.kill()

    async def ended(self) -> None:
        await self._process.wait()

    async def close(self) -> None:
        self.kill()
        await self._process.communicate()
