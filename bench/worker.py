"""Runs a peer in a process of its own, so that a query can be stopped and no two engines share a heap."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from bench.measure import BenchError, Repeats
from bench.peers.base import Peer, Rows, plain
from bench.queries import Query
from bench.workspace import Workspace

#: The rows that a ranked search is timed for.
_BEST_ROWS = 10


class Worker:
    """Starts on first use, and again after a query was stopped."""

    def __init__(self, peer: type[Peer], workspace: Workspace, cap_seconds: float) -> None:
        self._peer, self._workspace, self._cap_seconds = peer, workspace, cap_seconds
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def answer(self, query: Query) -> Rows:
        """Raises ``TimeoutError`` at the cap."""
        self._call(None, "prepare", query)
        rows: Rows = self._call(self._cap_seconds, "answer", query)
        return rows

    def seconds(self, query: Query, repeats: Repeats) -> float:
        return float(self._call(self._cap_seconds + repeats.budget_seconds, "seconds", query, repeats))

    def close(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            connection.close()

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        with theirs:
            command = [*self._peer.wrapper, sys.executable, "-m", __name__, str(theirs.fileno())]
            # A killed process cannot remove its temporary files.
            (scratch := self._workspace.path("peers", "scratch")).mkdir(parents=True, exist_ok=True)
            environment = {**os.environ, "TMPDIR": str(scratch), "LANCE_LOG": "error"}
            process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()], start_new_session=True)
        ours.send((self._peer, self._workspace))
        return process, ours

    def _call(self, timeout: float | None, *request: object) -> Any:
        self._running = self._running or self._start()
        connection = self._running[1]
        try:
            connection.send(request)
            if not connection.poll(timeout):
                self.close()
                raise TimeoutError
            reply = connection.recv()
        except (EOFError, ConnectionError):
            self.close()
            raise BenchError("its process died") from None
        if isinstance(reply, BenchError):
            raise reply
        return reply


class _Service:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.prepare = peer.prepare

    def answer(self, query: Query) -> Rows:
        rows = [tuple(map(plain, row)) for row in self._peer.run(query, None)]
        return sorted(rows) if query.ranked else rows

    def seconds(self, query: Query, repeats: Repeats) -> float:
        return repeats.seconds(lambda: self._peer.run(query, _BEST_ROWS if query.ranked else None))


def _serve(connection: Connection) -> None:
    peer, workspace = connection.recv()
    service = _Service(peer(workspace))
    while True:
        method, *arguments = connection.recv()
        try:
            reply = getattr(service, method)(*arguments)
        except Exception as error:
            reply = BenchError(f"{type(error).__name__}: {error}")
        connection.send(reply)


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        # The benchmark is gone, and a server that this process started must not outlive it.
        os.killpg(0, signal.SIGKILL)
