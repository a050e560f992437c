"""Starts the real ``agentlake serve`` on a free loopback port."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import httpx
import httpx2
import psutil
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

PATIENCE_SECONDS = 120
#: In every dialect.
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) AS n FROM r"


def eventually(check, seconds=PATIENCE_SECONDS):
    """The first true result of ``check``, for what another process does in its own time."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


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

    def call(self, tool, **arguments):
        return with_client(self, lambda client: client.call_tool(tool, arguments))

    def read(self, uri):
        return with_client(self, lambda client: client.read_resource(uri)).contents[0]

    def health(self):
        return self.http.get("/health").json()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        """They are the children of the process that forks them."""
        return [worker for child in psutil.Process(self.process.pid).children() for worker in child.children()]

    def ended_workers(self, reason):
        found = re.search(rf'workers_ended_total{{reason="{reason}"}} (\d+)', self.http.get("/metrics").text)
        return int(found[1]) if found else 0

    @contextmanager
    def occupied(self, queries):
        """Endless queries hold that many slots, until their clients go away at the end of the block."""
        with ExitStack() as stack:
            for _ in range(queries):
                stack.enter_context(self.sending("/api/sql", {"sql": ENDLESS, "timeout_seconds": 600}))
            eventually(lambda: self.health()["running"] == queries)
            yield
        eventually(lambda: self.health()["running"] == 0)

    @contextmanager
    def sending(self, path, body, **headers):
        """A connection whose request is sent, and whose response is not read yet."""
        with closing(HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE_SECONDS)) as connection:
            connection.request("POST", path, json.dumps(body), {"content-type": "application/json", **headers})
            yield connection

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
            return re.search(r"Serving .* at (?:(http://\S+)|unix:(\S+)) ", log_file.read_text())

        try:
            url, socket_file = eventually(announced).groups("")
            transport = httpx.HTTPTransport(uds=socket_file or None)
            url = url or "http://localhost"
            headers = {"authorization": f"Bearer {token}"} if token else {}
            with httpx.Client(base_url=url, headers=headers, timeout=PATIENCE_SECONDS, transport=transport) as http:
                yield Server(url, process, log_file, http)
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()


def with_client(transport, scenario, mode="auto"):
    """Runs ``scenario(client)`` with the SDK's own client. ``transport`` is a server, or a store to serve by stdio."""

    async def run():
        async with AsyncExitStack() as stack:
            if isinstance(transport, Server):
                http = httpx2.AsyncClient(headers=transport.http.headers, timeout=PATIENCE_SECONDS, trust_env=False)
                link = streamable_http_client(f"{transport.url}/mcp", http_client=await stack.enter_async_context(http))
            else:
                command = ["-m", "agentlake", "mcp", "--store", str(transport)]
                parameters = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
                link = stdio_client(parameters, errlog=sys.__stderr__)
            client = await stack.enter_async_context(Client(link, mode=mode))
            try:
                return await scenario(client), None
            except Exception as error:
                # The SDK's task groups would wrap it.
                return None, error

    result, error = asyncio.run(run())
    if error:
        raise error
    return result
