"""Sail, a Spark Connect server, as a cluster of a driver and workers on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.seaweed import free_ports


@dataclass(frozen=True)
class Sail:
    remote: str
    pid: int


@contextmanager
def running_sail(folder):
    (port,) = free_ports(1)
    command = [Path(sys.executable).with_name("sail"), "spark", "server", "--ip", "127.0.0.1", "--port", str(port)]
    environment = {**os.environ, "SAIL_MODE": "local-cluster", "AWS_ALLOW_HTTP": "true", "RUST_LOG": "warn"}
    # When Sail retries a task, it may report the retry in place of the error.
    environment["SAIL_CLUSTER__TASK_MAX_ATTEMPTS"] = "1"
    log = folder / "log"
    with (
        log.open("wb") as out,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=out) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _listens(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield Sail(f"sc://127.0.0.1:{port}", server.pid)
        finally:
            server.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
