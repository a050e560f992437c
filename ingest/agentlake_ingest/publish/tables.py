"""Publishes each table as a folder of plain Parquet files, for tools that know nothing of a manifest.

Each segment gives one file, named by a hash of all that its rows depend on, so a file that is there is up to date.
New files wait under names that no reader looks for. Then, table by table, the outdated files go before the new ones
move in: at no moment, and after no crash, is a row there twice.
"""

import glob
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import duckdb
import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from agentlake_engine.errors import StoreBusyError, StoreError
from agentlake_engine.plan.scans import Scan
from agentlake_engine.schema.declaring import JSON, TEXT
from agentlake_engine.sql.text import identifier, literal
from agentlake_engine.store.folder import VIEWS, Store
from agentlake_engine.store.manifest import CORE, Manifest, Record, Segment, Table
from agentlake_ingest.commit.erasures import read_erasures
from agentlake_ingest.commit.files import require_intact
from agentlake_ingest.commit.scratch_sql import scratch_database
from agentlake_ingest.commit.segments import MAX_ROW_GROUP_ROWS, read_segment
from agentlake_ingest.progress import Progress
from agentlake_ingest.publish.publish import ATTEMPTS, PublishReport, Standing
from agentlake_ingest.publish.targets import Target

STATE = "snapshot.json"
_WAITING = "_waiting"
_FILE = re.compile(r"(?:[^/]+/){1,2}part-[0-9a-f]{16}\.parquet")
#: Raise it when the same segment gives another file.
_VERSION = 1
_ROW_GROUP_BYTES = 32 << 20


class State(Record, frozen=True, kw_only=True):
    """What the folders hold. A reader that must not see a publish half done checks ``complete``."""

    complete: bool
    standing: Standing
    #: The size of each file.
    files: dict[str, int]


def publish_tables(
    store: Store, manifest: Manifest, target: Target, progress: Progress, *, force: bool
) -> PublishReport:
    with tempfile.TemporaryDirectory() as scratch, scratch_database(Path(scratch)) as database:
        folders, maker = _folders(manifest), _Maker(store, manifest, database, Path(scratch))
        plans = {
            f"{folders[table.qualified_name]}/{name}": make
            for table in manifest.tables
            if not table.internal
            for name, make in maker.files(table)
        }
        standing = Standing.of(manifest, read_erasures(store, manifest))
        publisher = _Publisher(target, plans, State(complete=False, standing=standing, files={}))
        if not any(publisher.attempt(progress, force=force) for _ in range(ATTEMPTS)):
            raise StoreBusyError(f"others keep publishing to {target.url}", hint="Try again later.")
    views = _views(manifest, folders, target.url).encode()
    if (found := target.get(VIEWS)) is None or found.data != views:
        target.put(VIEWS, views)
    copied = publisher.copied
    return PublishReport(target.url, manifest.id, len(plans), len(copied), sum(copied.values()), publisher.removed, 0)


class _Publisher:
    def __init__(self, target: Target, plans: dict[str, Callable[[], bytes]], state: State) -> None:
        self._target, self._plans, self._state = target, plans, state
        self.copied: dict[str, int] = {}
        self.removed = 0

    def attempt(self, progress: Progress, *, force: bool) -> bool:
        """False if another publisher has come between. Nothing tells whether a file is damaged but its size."""
        target, (current, version) = self._target, self._current()
        theirs = current.standing if current else None
        if version and not force and (refusal := self._state.standing.refusal(theirs, target.url)):
            raise refusal
        sizes, recorded = {key: found.bytes for key, found in target.list()}, current.files if current else {}
        missing = [key for key in self._plans if force or key not in sizes or sizes[key] != recorded.get(key)]
        outdated = {key for key in sizes if _FILE.fullmatch(key) and key not in self._plans}
        for done, key in enumerate(missing):
            progress("Copying", done, len(missing))
            if force or (size := sizes.get(_waiting(key))) is None:
                target.put(_waiting(key), data := self._plans[key]())
                size = self.copied[key] = len(data)
            sizes[key] = size
        state = replace(self._state, files={key: sizes[key] for key in self._plans})
        done_state = replace(state, complete=True)
        if missing or outdated or current != done_state:
            progress("Replacing files", 0, None)
            if not (target.swap(STATE, msgspec.json.encode(state), version) and self._replace(outdated, missing)):
                return False
            found, version = self._current()
            if found != state or not target.swap(STATE, msgspec.json.encode(done_state), version):
                self._give_way(missing)
                return False
        for key, _ in list(target.list(_WAITING)):
            target.delete(key)
        return True

    def _replace(self, outdated: Iterable[str], missing: Iterable[str]) -> bool:
        steps = sorted(
            [*((_folder(key), False, key) for key in outdated), *((_folder(key), True, key) for key in missing)]
        )
        for _, is_new, key in steps:
            if is_new and not self._target.move(_waiting(key), key):
                self._give_way(missing)
                return False
            if not is_new and not self._target.delete(key):
                raise StoreError(
                    f"{self._target.url}/{key} cannot be removed", hint="Close what is reading it, and publish again."
                )
            self.removed += not is_new
        return True

    def _give_way(self, moved: Iterable[str]) -> None:
        """The other publisher may have listed the folders before these files were there."""
        winner, _ = self._current()
        for key in set(moved) - set(winner.files if winner else ()):
            self._target.delete(key)

    def _current(self) -> tuple[State | None, str | None]:
        found = self._target.get(STATE)
        try:
            return (msgspec.json.decode(found.data, type=State), found.version) if found else (None, None)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None, found.version if found else None


def _folder(key: str) -> str:
    return key.rpartition("/")[0]


def _waiting(key: str) -> str:
    return f"{_WAITING}/{xxh3_64_hexdigest(key.encode())}"


def _folders(manifest: Manifest) -> dict[str, str]:
    """A source's folder must not be that of a core table, whose readers would take its files for their own."""
    core = {table.name for table in manifest.tables if table.schema == CORE} | {_WAITING, "scratch"}
    return {
        table.qualified_name: _plain(table.name)
        if table.schema == CORE
        else f"{table.schema}{'-source' * (table.schema in core)}/{_plain(table.name)}"
        for table in manifest.tables
    }


def _plain(name: str) -> str:
    """A name that a path, a pattern or Hive's partitions would read in their own way is changed, and kept apart."""
    plain = re.sub(r"[^\w-]", "_", name)[:60]
    return name if plain == name else f"{plain}-{xxh3_64_hexdigest(name.encode())[:8]}"


class _Maker:
    """Makes the files, and their names."""

    def __init__(self, store: Store, manifest: Manifest, database: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self._store, self._manifest, self._database, self._scratch = store, manifest, database, scratch
        self._hashes: dict[tuple[str, ...], dict[str, int]] = {}

    def files(self, table: Table) -> Iterator[tuple[str, Callable[[], bytes]]]:
        """A table without rows has one too, so that a reader finds its columns."""
        shape = [_VERSION, [(column.name, column.type) for column in table.nameable_columns]]
        for segments in [[segment] for segment in table.segments] or [[]]:
            scan = Scan(table, segments, added={column.name: column for column in table.columns if column.by_name})
            scan.join_lookups(self._manifest)
            content = [[each.file.checksum, *self._looked_up(scan, each)] for each in segments]
            name = xxh3_64_hexdigest(msgspec.msgpack.encode([shape, content]))
            yield f"part-{name}.parquet", partial(self._parquet, scan)

    def _looked_up(self, scan: Scan, segment: Segment) -> Iterator[int]:
        """A hash of what each other table says of the segment's sessions. A new session elsewhere has no part in it."""
        if not scan.lookups:
            return
        session_ids = read_segment(self._store, scan.table, segment, ["session_id"])["session_id"].unique().to_pylist()
        for name, other in scan.lookups.items():
            columns = scan.looked_up(other.table)
            if other.segments and (name, *columns) not in self._hashes:
                for each in other.segments:
                    require_intact(self._store, each.file)
                row = f"md5_number(to_json(row({', '.join(map(identifier, columns))})))::UHUGEINT >> 64"
                query = f"SELECT session_id, sum(({row})::UBIGINT) {other.stored_rows(self._store)} GROUP BY 1"
                self._hashes[name, *columns] = dict(self._database.sql(query).fetchall())
            hashes = self._hashes.get((name, *columns), {})
            yield sum(hashes.get(each, 0) for each in session_ids) % (1 << 64)

    def _parquet(self, scan: Scan) -> bytes:
        """JSON is written as text, since many readers take Parquet's own JSON type for bytes."""
        for segment in scan.segments:
            require_intact(self._store, segment.file)
        path, rows = self._scratch / "part", sum(each.rows for each in scan.segments)
        group = rows * _ROW_GROUP_BYTES // max(sum(each.text_bytes for each in scan.segments), 1)
        self._database.execute(
            f"COPY (SELECT {_columns(scan.table, TEXT)} FROM ({scan.sql(self._store)})) TO {literal(str(path))}"
            f" (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {min(max(group, 1), MAX_ROW_GROUP_ROWS)})"
        )
        return path.read_bytes()


def _columns(table: Table, json_as: str) -> str:
    return ", ".join(
        f"{name}::{json_as} AS {name}" if column.type == JSON else name
        for column in table.nameable_columns
        for name in [identifier(column.name)]
    )


def _views(manifest: Manifest, folders: Mapping[str, str], url: str) -> str:
    lines = ["-- A DuckDB view of each published table. agentlake writes this file anew at each publish."]
    tables = [table for table in manifest.tables if not table.internal]
    lines += [
        f"CREATE SCHEMA IF NOT EXISTS {identifier(each)};" for each in sorted({t.schema for t in tables} - {CORE})
    ]
    for table in tables:
        name = ".".join(map(identifier, [table.name] if table.schema == CORE else [table.schema, table.name]))
        files = literal(f"{glob.escape(url)}/{folders[table.qualified_name]}/*.parquet")
        lines.append(
            f"CREATE OR REPLACE VIEW {name} AS SELECT {_columns(table, JSON)}\n"
            f"    FROM read_parquet({files}, hive_partitioning = false);"
        )
    return "\n".join([*lines, ""])
