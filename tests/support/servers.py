"""Starts the real ``agentlake serve`` on a free loopback port."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

PATIENCE_SECONDS = 120


def eventually(check, seconds=PATIENCE_SECONDS):
    """The first true result of ``check``, for what another process does in its own time."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log_file: Path
    #: Sends the token, if there is one.
    http: httpx.Client

    def log(self):
        return self.log_file.read_text()

    def sql(self, sql, **fields):
        return self.http.post("/api/sql", json={"sql": sql, **fields})

    def health(self):
        return self.http.get("/health").json()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @contextmanager
    def settings(self, **values):
        """Sets them through the API for the length of the block."""
        for key, value in values.items():
            self.http.put("/api/config", json={"scope": "global", "key": key, "value": value}).raise_for_status()
        try:
            yield
        finally:
            for key in values:
                self.http.delete(f"/api/config/{key}").raise_for_status()


@contextmanager
def serving(store, *arguments, **environment):
    command = [sys.executable, "-m", "agentlake", "serve", "--store", str(store), "--port", "0", *arguments]
    token = environment.get("AGENTLAKE_TOKEN")
    with tempfile.TemporaryDirectory() as folder:
        log_file = Path(folder, "log")
        with log_file.open("wb") as log:
            process = subprocess.Popen(command, env={**os.environ, **environment}, stdout=log, stderr=log)

        def announced():
            assert process.poll() is None, log_file.read_text()
            return re.search(r"Serving .* at (http://\S+) ", log_file.read_text())

        try:
            url = eventually(announced)[1]
            headers = {"authorization": f"Bearer {token}"} if token else {}
            with httpx.Client(base_url=url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False) as http:
                yield Server(url, process, log_file, http)
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()
