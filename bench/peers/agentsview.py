"""agentsview. It contacts its makers by default, so it only ever runs in a network namespace of its own."""

import os
import shutil
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import orjson

from bench.corpus import claude, codex
from bench.measure import Usage, run_command
from bench.peers.base import Peer, Rows
from bench.queries import Query
from bench.servers import fetch, wait_until_up
from bench.workspace import Workspace, built

#: Nothing else listens in its namespace.
_PORT = 8080
_SESSION_KINDS = {"include_one_shot": "true", "include_automated": "true", "include_children": "true"}


class Agentsview(Peer):
    name = "agentsview"
    wrapper = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.home = workspace.path("peers", "agentsview")
        self._connection: HTTPConnection | None = None

    @classmethod
    def absence(cls) -> str | None:
        if missing := [program for program in ("agentsview", "unshare", "ip") if not shutil.which(program)]:
            return f"not on PATH: {', '.join(missing)}"
        if subprocess.run([*cls.wrapper, "true"], capture_output=True).returncode:
            return "this machine does not allow a network namespace"
        return None

    @classmethod
    def answers(cls, query: Query) -> bool:
        return query.substring is not None

    def sync(self, home: Path) -> Usage:
        home.mkdir(parents=True)
        # By default it drops the output of some tools, which agentlake keeps.
        (home / "config.toml").write_text("result_content_blocked_categories = []\n")
        environment = {**self._environment(home), "AGENTSVIEW_NO_DAEMON": "1"}
        return run_command([*self.wrapper, "agentsview", "sync"], environment)

    def prepare(self, query: Query) -> None:
        if self._connection is None:
            command = ["agentsview", "serve", "--no-browser", "--no-sync", "--port", str(_PORT)]
            environment = self._environment(built(self.home, self.sync))
            # It ends with this process's group.
            server = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
            self._connection = wait_until_up(server, _PORT, "/")

    def run(self, query: Query, limit: int | None) -> Rows:
        assert self._connection
        place = "tool_input" if "'tool_call'" in query.duckdb else "tool_result"
        arguments = urlencode({"pattern": query.substring, "in": place, **_SESSION_KINDS})
        self._connection.close()  # The server drops a connection that has been idle.
        matches = orjson.loads(fetch(self._connection, f"/api/v1/search/content?{arguments}"))["matches"]
        return sorted({(match["session_id"].removeprefix("codex:"),) for match in matches})

    def _environment(self, home: Path) -> dict[str, str]:
        transcripts = self.workspace.transcripts()
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "AGENTSVIEW_DATA_DIR": str(home),
            "AGENTSVIEW_TELEMETRY_ENABLED": "0",
            "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
            "CLAUDE_PROJECTS_DIR": str(transcripts / claude.FOLDER),
            "CODEX_SESSIONS_DIR": str(transcripts / codex.FOLDER),
        }
