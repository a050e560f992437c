"""The folder of one corpus size. Each thing in it is built when first needed, and kept for later runs."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb

import agentlake
from agentlake_engine.sql.text import literal
from bench.corpus.swarm import write_swarm
from bench.corpus.transcripts import write_transcripts

GB = 10**9
#: At 1 GB and above. A smaller run has fewer in proportion.
SWARM_LOG_ROWS = 2_000_000
JSON_COLUMNS = ("options", "variant_data")

#: Whole sessions in no particular order, as a plain export of transcripts has them.
_SOURCE_ORDER = {
    "sessions": "md5(session_id)",
    "messages": "md5(session_id), timestamp",
    "parts": "md5(session_id), message_id, ordinal",
    "tool_uses": "md5(session_id), timestamp",
    "token_usage": "md5(session_id), timestamp",
}


def size_in_bytes(size: str) -> int:
    if not (parts := re.fullmatch(r"([1-9]\d*)(MB|GB)", size)):
        raise ValueError(f"a size is written like 50MB or 1GB, not {size!r}")
    return int(parts[1]) * (GB if parts[2] == "GB" else 10**6)


def folder_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def built(path: Path, build: Callable[[Path], object]) -> Path:
    """Builds under another name, so that what an interrupted run leaves is never taken for the whole."""
    if not path.exists():
        unfinished, started = path.with_name(f"unfinished-{path.name}"), time.perf_counter()
        remove(unfinished)
        path.parent.mkdir(parents=True, exist_ok=True)
        build(unfinished)
        unfinished.rename(path)
        print(f"built {path} in {time.perf_counter() - started:.1f} s", file=sys.stderr, flush=True)
    return path


def isolate(home: Path) -> None:
    """Keeps this process and its children away from the user's own transcripts, stores and settings."""
    home.mkdir(parents=True, exist_ok=True)
    # An installed package has its bytecode, so a checkout must be allowed to keep its own.
    for name in ("AGENTLAKE_STORE", "AGENTLAKE_SOURCE", "AGENTLAKE_TOKEN", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    folders = (
        "XDG_DATA_HOME",
        "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME",
        "XDG_STATE_HOME",
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
    )
    os.environ.update({name: str(home / name.lower()) for name in folders}, HOME=str(home))
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@dataclass(frozen=True)
class Workspace:
    root: Path
    size: str

    def path(self, *names: str) -> Path:
        return self.root.joinpath(self.size, *names)

    def transcripts(self) -> Path:
        size = size_in_bytes(self.size)
        return built(self.path("corpus", "transcripts"), lambda path: write_transcripts(path, size))

    @property
    def log_rows(self) -> int:
        return SWARM_LOG_ROWS * min(size_in_bytes(self.size), GB) // GB

    @property
    def synced_log_rows(self) -> int:
        """Syncs are timed on a smaller database than queries are, since each is repeated from nothing."""
        return self.log_rows // 5

    def swarm_database(self, log_rows: int | None = None) -> Path:
        name = f"swarm-{log_rows}.sqlite" if log_rows else "swarm.sqlite"
        return built(self.path("corpus", name), lambda path: write_swarm(path, log_rows or self.log_rows))

    def source(self, *, swarm: bool = False) -> str:
        return f"swarm={self.swarm_database()}" if swarm else str(self.transcripts())

    def store_path(self, *, swarm: bool = False) -> Path:
        return self.path("stores", "swarm" if swarm else "transcripts")

    def store(self, *, swarm: bool = False) -> Path:
        source = self.source(swarm=swarm)
        return built(self.store_path(swarm=swarm), lambda path: agentlake.sync(source, path))

    def rows(self, table: str) -> Path:
        """One Parquet file with the table's rows, from which every SQL peer is loaded."""
        return built(self.path("peers", "parquet", f"{table}.parquet"), lambda path: self._write_rows(table, path))

    def _write_rows(self, table: str, path: Path) -> None:
        exported = path.with_name("exported.parquet")
        with agentlake.open(self.store(swarm=table.startswith("swarm."))) as lake:
            result = lake.sql(f"SELECT * FROM {table}")
            result.export(exported)
        columns = ", ".join(f'"{name}"{"::JSON" * (name in JSON_COLUMNS)} AS "{name}"' for name in result.columns)
        order = f"ORDER BY {_SOURCE_ORDER[table]}" if table in _SOURCE_ORDER else ""
        with duckdb.connect(config={"memory_limit": "4GB", "temp_directory": str(path.with_name("spill"))}) as database:
            # Smaller row groups than the default, so that a scan can use every core.
            database.execute(
                f"COPY (SELECT {columns} FROM {literal(str(exported))} {order})"
                f" TO {literal(str(path))} (FORMAT parquet, ROW_GROUP_SIZE 32768)"
            )
        exported.unlink()
