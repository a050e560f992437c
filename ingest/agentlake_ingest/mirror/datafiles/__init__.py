"""Mirrors a file of the user's own, in CSV, TSV, NDJSON or Parquet, as one table.

Its rows pass through a temporary SQLite database, and so are withheld, selected and indexed as any database's are.
"""

import re
import shutil
import sqlite3
import tempfile
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace as changed
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.schema.declaring import JSON, TEXT
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Notice, Source, Table
from agentlake_ingest.mirror.catalog import read_schema
from agentlake_ingest.mirror.datafiles.delimited import read_delimited
from agentlake_ingest.mirror.datafiles.records import read_ndjson, read_parquet
from agentlake_ingest.mirror.datafiles.sheet import BOOLEAN, DATE, LOCAL_TIME, MOMENT, Sheet, UnclearError
from agentlake_ingest.mirror.ddl import quote
from agentlake_ingest.mirror.following import Follower
from agentlake_ingest.mirror.mirror import mirror_plan
from agentlake_ingest.mirror.planning import make_plan
from agentlake_ingest.mirror.platforms import Platform
from agentlake_ingest.mirror.reading import Field
from agentlake_ingest.redact import Redactor
from agentlake_ingest.redact.names import credential_kind

_KINDS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".ndjson": "ndjson", ".jsonl": "ndjson", ".parquet": "parquet"}
#: SQLite's limit, less one for the rowid.
MAX_COLUMNS = 1999
#: The types that SQLite lacks. Their values pass through it as integers or text.
_FOREIGN = (BOOLEAN, DATE, JSON, LOCAL_TIME, MOMENT)
_DECLARED = {"BIGINT": "INTEGER", BOOLEAN: "INTEGER", "DOUBLE": "REAL", "BLOB": "BLOB", None: ""}


def data_file_kind(path: Path) -> str | None:
    """Goes by the suffix, since any text would pass for CSV. The caller has ruled out a transcript."""
    return _KINDS.get(path.suffix.lower())


def table_name(path: Path) -> str:
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFC", path.stem).lower()).strip("_") or "data"
    return f"_{name}" if name[0].isdigit() or name.startswith("sqlite_") else name


def mirror_data_file(
    path: Path,
    store: Store,
    source: Source,
    previous: Sequence[Table],
    *,
    limits: Limits,
    forgotten: Collection[str],
    progress: Callable[[str, int], None],
    redactor: Redactor | None,
) -> tuple[Source, tuple[Table, ...]]:
    """As ``mirror_database``. The source gets no SQLite schema, so no catalog query takes it for a database."""
    name, notices = table_name(path), list[Notice]()
    with closing(sqlite3.connect("")) as database:
        types = _load(database, name, path, limits, notices)
        nested = tuple(f"{name}.{column}" for column, kind in types.items() if kind == JSON)
        platform = Platform(name=None, recognises=bool, embedding_columns=nested)
        follower = Follower(database, store)
        plan = make_plan(database, read_schema(database), source.selection, (), forgotten, follower, platform)
        readings = (
            changed(reading, kind="file", fields=tuple(_typed(field, types) for field in reading.fields))
            for reading in plan.readings
        )
        plan = changed(plan, readings=tuple(readings), notices=(*notices, *plan.notices))
        source, tables = mirror_plan(database, follower, plan, store, source, previous, progress, redactor)
    return replace(source, schema=None), tuple(map(_without_classes, tables))


def _load(
    database: sqlite3.Connection, table: str, path: Path, limits: Limits, notices: list[Notice]
) -> dict[str, str | None]:
    """Returns each column's type, by its name. The file is read more than once, and so from a private copy."""
    try:
        with path.open("rb") as original, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(original, copy)
            copy.seek(0)
            sheet = _read(copy, data_file_kind(path), limits, notices)
            if len(sheet.columns) > MAX_COLUMNS:
                raise UnclearError(f"it has {len(sheet.columns):,} columns, and the limit is {MAX_COLUMNS:,}")
            types = dict(zip(sheet.distinct_names(notices), (kind for _, kind in sheet.columns), strict=True))
            definitions = (f"{quote(column)} {_declared(column, kind)}" for column, kind in types.items())
            database.execute(f"CREATE TABLE {quote(table)} ({', '.join(definitions)})")
            database.executemany(f"INSERT INTO {quote(table)} VALUES ({', '.join('?' * len(types))})", sheet.rows)
    except UnclearError as error:
        raise SourceError(f"cannot read {path}: {error}", hint=error.hint) from None
    except (OSError, sqlite3.Error) as error:
        raise SourceError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    notices[:] = [replace(each, place=f"{table}.{each.place}" if each.place else table) for each in notices]
    return types


def _read(file: IO[bytes], kind: str | None, limits: Limits, notices: list[Notice]) -> Sheet:
    if kind == "parquet":
        return read_parquet(file)
    if kind == "ndjson":
        return read_ndjson(file, limits, notices)
    return read_delimited(file, "\t" if kind == "tsv" else ",", limits, notices)


def _declared(column: str, kind: str | None) -> str:
    """A database's ``token INTEGER`` is no credential, but here nobody has declared it so."""
    return "" if credential_kind(column) and kind != BOOLEAN else _DECLARED.get(kind, "TEXT")


def _typed(field: Field, types: dict[str, str | None]) -> Field:
    if (kind := types.get(field.name)) not in _FOREIGN:
        return field
    # The column's affinity has made text of the numbers that stand for times.
    return changed(field, type=kind, convert=field.convert or {BOOLEAN: bool, JSON: str}.get(kind or TEXT, int))


def _without_classes(table: Table) -> Table:
    """The ``sqlite`` dialect then shows such columns as it does those of the core tables."""
    columns = (replace(column, classes=()) if column.type in _FOREIGN else column for column in table.columns)
    return replace(table, columns=tuple(columns))
