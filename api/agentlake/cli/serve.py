"""``agentlake serve``."""

import argparse
import socket
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from agentlake.cli.watcher import watching
from agentlake.config import local_store
from agentlake.server.app import create_app
from agentlake.server.http.access import Access
from agentlake.server.http.listening import listen, listen_at_file, run_until_stopped, serve, url_of
from agentlake.server.monitoring import logging_to_stderr
from agentlake.server.service import Service
from agentlake.terminal import one_line
from agentlake.workbench.routes import add_workbench
from agentlake_engine.errors import UsageError
from agentlake_engine.settings import ALLOWED_HOSTS, TOKEN

#: pond's, so that its clients need no change.
DEFAULT_PORT = 9797
#: The default concurrency cap, and a spare for when one is killed.
_WARM_WORKERS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help=f"the address to listen on (default: 127.0.0.1); beyond loopback it needs {TOKEN.key}",
    )
    parser.add_argument(
        "--port",
        type=int,
        default=DEFAULT_PORT,
        help=f"the port to listen on (default: {DEFAULT_PORT}); 0 takes a free one",
    )
    parser.add_argument("--socket", type=Path, metavar="FILE", help="listen on a Unix socket, and on no port")
    parser.add_argument(
        "--allowed-host",
        action="append",
        default=[],
        metavar="NAME",
        help=f"a name under which clients reach the server (repeatable; or {ALLOWED_HOSTS.key}, with commas)",
    )
    parser.add_argument("--watch", action="store_true", help="sync the remembered sources whenever they change")


def run(args: argparse.Namespace) -> int:
    if not 0 <= args.port < 65536:
        raise UsageError(f"the port must be from 0 to 65535, not {args.port}")
    if args.watch:
        local_store(args.store)  # Refuses a store that cannot be synced.
    hosts = [args.host, *args.allowed_host, *ALLOWED_HOSTS.read().split(",")]
    token = TOKEN.read().strip()
    access = Access(token or None, tuple(filter(None, map(str.strip, hosts))))
    listener = listen_at_file(args.socket) if args.socket else listen(args.host, args.port, access)
    with listener, logging_to_stderr():
        run_until_stopped(_serve(args, access, listener))
    return 0


async def _serve(args: argparse.Namespace, access: Access, listener: socket.socket) -> None:
    service = Service(args.store, warm_workers=_WARM_WORKERS)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(service.running())
        app = create_app(service, access)
        add_workbench(app)
        if args.watch:
            await stack.enter_async_context(watching(service.location))
        await service.executor.pool.warmed()
        service.warn_without_snapshot()
        print(f"Serving {one_line(service.location)} at {url_of(listener)} (MCP at /mcp)", file=sys.stderr)
        await serve(app, listener)
