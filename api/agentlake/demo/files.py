"""Writes the demo's sources, as private as any file of a store."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import orjson

from agentlake_engine.store.folder import make_folder

Json = dict[str, Any]
#: Takes a table's name and a row's values by column, and returns the rowid.
Insert = Callable[..., int | None]


def to_json(value: object) -> str:
    return orjson.dumps(value).decode()


def write_lines(path: Path, records: Iterable[Json]) -> None:
    _create(path)
    path.write_bytes(b"".join(orjson.dumps(record) + b"\n" for record in records))


@contextmanager
def new_database(path: Path, schema_file: str) -> Iterator[Insert]:
    _create(path)
    with closing(sqlite3.connect(path)) as database:

        def insert(table: str, /, **row: object) -> int | None:
            sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
            return database.execute(sql, list(row.values())).lastrowid

        database.execute("PRAGMA synchronous = OFF")
        database.executescript(files("agentlake.demo").joinpath(schema_file).read_text("utf-8"))
        yield insert
        database.commit()


def _create(path: Path) -> None:
    make_folder(path.parent)
    path.touch(0o600, exist_ok=False)
