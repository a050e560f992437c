"""Opens the port, and runs the app on it until the process is told to stop."""

import asyncio
import errno
import socket

import uvicorn
from starlette.types import ASGIApp

from agentlake.server.errors import ListenError
from agentlake.server.http.access import TOKEN_VARIABLE, Access, is_loopback
from agentlake_engine.errors import UsageError

#: For queries that are running when the server is told to stop.
_SHUTDOWN_SECONDS = 3


def listen(host: str, port: int, access: Access) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not access.token and not is_loopback(str(address[0])):
            raise UsageError(
                f"listening on {host or 'every address'} needs a token, because transcripts hold secrets",
                hint=f"Set {TOKEN_VARIABLE} to a long random string, or leave out --host.",
            )
        listener = socket.create_server(address, family=family, backlog=1024)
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


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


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
