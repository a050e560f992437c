"""Gathers the rows of each session, which lie scattered among those of others in the stored ``session_logs``."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_64_intdigest

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import ROWID
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.records import Event
from agentlake_ingest.formats.sqlite_rows import cell_text
from agentlake_ingest.formats.swarm.logs import LOG_COLUMNS, TASK_COLUMNS, LogRow, read_swarm_session, task_files

#: What a row costs besides its text, as bytes of the rows that it becomes.
ROW_BYTES = 600
_pack = msgspec.msgpack.Encoder().encode


@dataclass
class LogFeed(Feed):
    """One session's rows, set aside in a working file."""

    session_id: str
    path: Path
    #: In rowid order: where some of them start, and their length in bytes.
    slices: list[tuple[int, int]] = field(default_factory=list)
    size: int = 0

    def events(self, limits: Limits) -> Iterator[Event]:
        return read_swarm_session(self.session_id, self._rows(), limits)

    def _rows(self) -> Iterator[LogRow]:
        with self.path.open("rb", buffering=0) as stream:
            for start, length in self.slices:
                stream.seek(start)
                yield from map(LogRow._make, msgspec.msgpack.decode(stream.read(length)))


def log_digests(source: Input, files: Sequence[str]) -> Iterator[dict[str, int]]:
    """For each of those files of the logs: the sum of the hashes of each session's rows there."""
    for rows in _rows(source, files):
        digests: dict[str, int] = defaultdict(int)
        for row in rows:
            digests[row[0]] += xxh3_64_intdigest(_pack(row))
        yield {session_id: digest % (1 << 64) for session_id, digest in digests.items()}


def log_feeds(source: Input, files: Sequence[str], session_ids: Collection[str], scratch: Path) -> dict[str, LogFeed]:
    """From those files of the logs."""
    feeds: dict[str, LogFeed] = {}
    path = scratch / f"{secrets.token_hex(8)}.logs"
    with path.open("xb") as stream:
        for rows in _rows(source, files, session_ids):
            sessions = defaultdict(list)
            for row in rows:
                sessions[row[0]].append(row[2:])
            for session_id, own in sessions.items():
                feed = feeds.setdefault(session_id, LogFeed(session_id, path))
                feed.slices.append((stream.tell(), length := stream.write(_pack(own))))
                feed.size += length + len(own) * ROW_BYTES
    return feeds


def with_same_agents(logs: Sequence[str], earlier: Sequence[str], tasks: Sequence[str]) -> list[str]:
    """The files of the logs whose tasks have the same agents in those two lists of the tasks' files."""
    try:
        before = _texts([file for file in earlier if file not in tasks], TASK_COLUMNS)
        after = _texts([file for file in tasks if file not in earlier], TASK_COLUMNS)
    except (OSError, pa.ArrowException):
        return []
    if before.equals(after):
        return list(logs)
    pairs = [set(zip(*side.to_pydict().values(), strict=True)) for side in (before, after)]
    moved = pa.array([task_id for task_id, _ in pairs[0] ^ pairs[1]], pa.large_string())
    return [file for file in logs if not pc.any(pc.is_in(_texts([file], ["taskId"])[0], moved)).as_py()]


def _rows(
    source: Input, files: Sequence[str], session_ids: Collection[str] | None = None
) -> Iterator[Iterable[tuple[Any, ...]]]:
    """For each file, its rows: a session id, a rowid, and the fields of a :class:`LogRow`."""
    tasks = _texts(task_files(source), TASK_COLUMNS).drop_null()
    wanted = None if session_ids is None else pa.array(list(session_ids), pa.large_string())
    for file in files:
        logs = _texts([file], ("sessionId", ROWID, *LOG_COLUMNS))
        logs = logs.filter(pc.is_valid(logs[0]) if wanted is None else pc.is_in(logs[0], wanted))
        own = tasks.filter(pc.is_in(tasks[0], logs["taskId"].combine_chunks())).to_pydict().values()
        # Of two tasks with one id, the agent that sorts first counts.
        agents = dict(sorted(zip(*own, strict=True), reverse=True))
        columns = logs.to_pydict()
        columns["iteration"] = list(map(_whole_number, columns["iteration"]))
        yield zip(*columns.values(), map(agents.get, columns["taskId"]), strict=True)


def _texts(files: Sequence[str], columns: Sequence[str]) -> pa.Table:
    """Those columns as text, whatever their values made of their types. One that the user left out is NULL."""
    schema = pa.schema([(name, pa.large_string()) for name in columns])
    tables = [schema.empty_table()]
    for path in files:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            rows = file.read(list(columns), use_threads=False)
        found = (rows[name] if name in rows.column_names else pa.nulls(rows.num_rows) for name in columns)
        tables.append(pa.table(list(map(_as_text, found)), schema=schema))
    return pa.concat_tables(tables)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid:
        return pa.array([blob and cell_text(blob) for blob in column.to_pylist()], pa.large_string())


def _whole_number(text: str | None) -> int | None:
    return int(text) if text and len(text) < 19 and text.removeprefix("-").isdecimal() else None
