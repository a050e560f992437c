"""ripgrep, over the raw transcripts."""

import shutil
import subprocess
from pathlib import Path

from bench.peers.base import Peer, Rows
from bench.queries import Query

_UUID_LENGTH = 36


class Ripgrep(Peer):
    name = "ripgrep"

    @classmethod
    def absence(cls) -> str | None:
        return None if shutil.which("rg") else "rg is not on PATH"

    @classmethod
    def answers(cls, query: Query) -> bool:
        return query.substring is not None

    def prepare(self, query: Query) -> None:
        self.workspace.transcripts()

    def run(self, query: Query, limit: int | None) -> Rows:
        flags = ("--no-config", "--no-ignore", "--files-with-matches", "--fixed-strings")
        command = ["rg", *flags, "--", str(query.substring), str(self.workspace.transcripts())]
        files = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        return sorted((Path(file).stem[-_UUID_LENGTH:],) for file in files)
