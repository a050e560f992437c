"""Keeps the store fresh from a process of its own: the only one of a server's that ever opens a source."""

import asyncio
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import chain, repeat

import psutil

from agentlake import cli
from agentlake.server.workers.worker import lower_priority

log = logging.getLogger(__name__)

_RESTART_SECONDS = (1, 2, 5, 15, 60)
_STOP_SECONDS = 2


@asynccontextmanager
async def watching(store: str) -> AsyncIterator[None]:
    keeper = asyncio.create_task(_keep_running(store))
    try:
        yield
    finally:
        keeper.cancel()
        with suppress(asyncio.CancelledError):
            await keeper


async def _keep_running(store: str) -> None:
    command = [sys.executable, "-P", "-m", __name__, store]
    for pause in chain(_RESTART_SECONDS, repeat(_RESTART_SECONDS[-1])):
        # In a session of its own, a terminal's Ctrl-C reaches it only through the server.
        process = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.PIPE, stdout=sys.stderr, start_new_session=True
        )
        try:
            await process.wait()
        finally:
            await process.communicate(b"\n")
        log.warning("the watcher ended with status %s, and starts again in %s s", process.returncode, pause)
        await asyncio.sleep(pause)


def _end_with_server() -> None:
    """Standard input closes however the server ends. A sync that is cut short leaves the last snapshot whole."""
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGTERM)
    time.sleep(_STOP_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    lower_priority(psutil.Process())
    threading.Thread(target=_end_with_server, daemon=True).start()
    sys.exit(cli.main(["sync", "--watch", "--store", sys.argv[1]]))
