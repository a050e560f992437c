"""``agentlake mcp``."""

import argparse
import asyncio
import signal

from mcp.server.stdio import stdio_server

from agentlake.server.mcp.server import create_mcp_server
from agentlake.server.monitoring import logging_to_stderr
from agentlake.server.service import Service


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has only ``--store``."""


def run(args: argparse.Namespace) -> int:
    # A thread that waits for input cannot be unwound. A signal just ends this process, and its workers clean up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with logging_to_stderr():
        asyncio.run(_serve(args.store))
    return 0


async def _serve(store: str | None) -> None:
    # Each agent's session starts a server of its own, so more workers start only when calls overlap.
    service = Service(store, warm_workers=1)
    service.warn_without_snapshot()
    server = create_mcp_server(service)
    async with service.running(), stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
