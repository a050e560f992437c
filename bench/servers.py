"""Talks to a server that the benchmark started on loopback."""

import socket
import subprocess
import time
from http.client import HTTPConnection

from bench.measure import BenchError

HOST = "127.0.0.1"
_START_SECONDS = 120


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def fetch(connection: HTTPConnection, path: str, body: bytes | None = None) -> bytes:
    connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    content = response.read()
    if response.status != 200:
        raise BenchError(f"{path} answered {response.status}: {content[:300]!r}")
    return content


def wait_until_up(server: subprocess.Popen[bytes], port: int, path: str) -> HTTPConnection:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        connection = HTTPConnection(HOST, port)
        try:
            fetch(connection, path)
            return connection
        except ConnectionError:
            connection.close()
            time.sleep(0.2)
    raise BenchError(f"{server.args!r} did not start")
