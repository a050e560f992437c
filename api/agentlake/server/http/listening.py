"""Opens the port, and runs the app on it until the process is told to stop."""

import asyncio
import errno
import os
import signal
import socket
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.loops.auto import auto_loop_factory

from agentlake.server.errors import ListenError
from agentlake.server.http.access import Access, is_loopback
from agentlake_engine.errors import UsageError
from agentlake_engine.settings import TOKEN

#: For queries that are running when the server is told to stop.
_SHUTDOWN_SECONDS = 3
_BACKLOG = 2048


def listen(host: str, port: int, access: Access) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not access.token and not is_loopback(str(address[0])):
            raise UsageError(
                f"listening on {host or 'every address'} needs a token, because transcripts hold secrets",
                hint=f"Set {TOKEN.key} to a long random string, or leave out --host.",
            )
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ListenError(
                f"port {port} on {host} is already in use",
                hint="Stop what listens there (pond has the same default), or choose another with --port.",
            ) from error
        raise ListenError(f"cannot listen on {host} port {port}: {getattr(error, 'strerror', error)}") from error
    # Connections inherit it. Without it, a response's body waits some 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_at_file(path: Path) -> socket.socket:
    """A Unix socket that only its owner can use. It replaces one that no server listens on any more."""
    if not hasattr(socket, "AF_UNIX"):
        raise UsageError("this system has no Unix sockets", hint="Use --port.")
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
    mask = os.umask(0o177)
    try:
        return socket.create_server(str(path), family=socket.AF_UNIX, backlog=_BACKLOG)
    except OSError as error:
        raise ListenError(f"cannot listen on {path}: {os.strerror(error.errno) if error.errno else error}") from error
    finally:
        os.umask(mask)


def url_of(listener: socket.socket) -> str:
    if isinstance(listener.getsockname(), str):
        return f"unix:{listener.getsockname()}"
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_until_stopped(main: Coroutine[Any, Any, None]) -> None:
    """SIGTERM unwinds it as Ctrl-C does, so that it ends its workers and removes its files."""

    async def stoppable() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(main)
        signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
        await task

    with suppress(asyncio.CancelledError), asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(stoppable())


async def serve(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    try:
        await uvicorn.Server(config).serve([listener])
    finally:
        # uvicorn ends by raising again the signal that stopped it. That must land here, and not in the clean-up.
        await asyncio.sleep(0.01)
