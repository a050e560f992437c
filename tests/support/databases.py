"""SQLite databases for tests. Every credential in them starts with ``SECRET``."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from agentlake.demo.platform import write_platform
from agentlake.demo.swarm import write_swarm
from agentlake_ingest.mirror.pages import SMALLEST_BYTES

SECRET = "FAKE-SECRET"
NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)


def swarm_database(path, now=NOW):
    """The demo's agent-swarm database, in WAL mode, with rows from the four weeks before ``now``."""
    write_swarm(path, now)
    return path


def platform_database(path, now=NOW):
    """The demo's nine-table database, with a rollback journal."""
    write_platform(path, now)
    return path


def run_script(path, script):
    """Creates or changes a database."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {script}")
    return path


def fetch(path, query, params=()):
    """SQLite's own answer."""
    with closing(sqlite3.connect(path)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        return database.execute(query, params).fetchall()


def enlarged(path):
    """Large enough to be followed by its pages, with a table that is never read."""
    return run_script(path, f"CREATE TABLE secrets AS SELECT zeroblob({SMALLEST_BYTES}) AS padding")
