"""What the tests of syncing ask of a store."""

import sqlite3
import sys
from contextlib import closing

import pyarrow.parquet as pq
import tantivy
import zstandard

import agentlake
from agentlake_engine.search.fields import fields_of
from agentlake_engine.store.folder import Store
from tests.support.transcripts import claude_assistant, claude_user, iso, tool_result, tool_use, write_tables

SWARM_TABLES = """
    CREATE TABLE IF NOT EXISTS swarm_config (key TEXT, value TEXT, isSecret INTEGER);
    CREATE TABLE IF NOT EXISTS agent_tasks (id TEXT PRIMARY KEY, agentId TEXT);
    CREATE TABLE IF NOT EXISTS session_logs (
        id TEXT, taskId TEXT, sessionId TEXT, iteration INTEGER, cli TEXT, content TEXT, createdAt TEXT);
"""


def exchange(name, words="hello", at=0):
    """A prompt, a call, its result and an answer, with 30 tokens in all."""
    return [
        claude_user(f"{name}-1", words, at),
        claude_assistant(f"{name}-2", [tool_use(f"{name}-call", command=f"echo {words}")], at + 1),
        claude_user(f"{name}-3", [tool_result(f"{name}-call", f"printed {words}")], at + 2),
        claude_assistant(f"{name}-4", f"said {words}", at + 3),
    ]


def write_swarm(path, session_id, records, task_id="t1"):
    owners = {"taskId": task_id, "sessionId": session_id, "iteration": 1, "cli": "claude"}
    logs = [{"id": record["uuid"], **owners, "content": record, "createdAt": iso()} for record in records]
    return write_tables(path, SWARM_TABLES, {"session_logs": logs})


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def rows(store, query, *params):
    with agentlake.open(store) as lake:
        return lake.sql(query, params).fetchall()


def column(store, query, *params):
    return [row[0] for row in rows(store, query, *params)]


def value(store, query, *params):
    (only,) = column(store, query, *params)
    return only


def manifest_of(store):
    with Store(store).snapshot() as snapshot:
        return snapshot.manifest


def contents(store, leave_out=("source_name", "synced_at")):
    """Every row of every table that a query can name, as one snapshot has them."""
    with agentlake.open(store) as opened, opened.pinned() as lake:
        return {
            table.qualified_name: sorted(map(repr, lake.sql(f"SELECT {names} FROM {table.qualified_name}").fetchall()))
            for table in lake.manifest.tables
            if not table.internal
            for names in [", ".join(f'"{each.name}"' for each in table.nameable_columns if each.name not in leave_out)]
        }


def files_of(store):
    return {str(path.relative_to(store)): path.read_bytes() for path in store.rglob("*") if path.is_file()}


def unlisted_files(store):
    """Files in the data folders that the current snapshot does not need."""
    manifest = manifest_of(store)
    needed = {file.path for file in manifest.files()} | {"CURRENT", "agentlake.lock", "prices.toml", "redact.key"}
    aside = ("checked/", "checkpoints/", "damaged/")
    others = (name for name in files_of(store) if name not in needed and not name.startswith(aside))
    return sorted(name for name in others if manifest.id not in name)


def decoded_files(store):
    files = files_of(store)
    for name, data in files.items():
        if name.endswith((".parquet", ".sidecar")):
            with pq.ParquetFile(store / name) as file:
                files[name] = repr(file.read().to_pydict()).encode()
        elif name.endswith(".zst"):
            files[name] = zstandard.decompress(data)
    return files


def traces_of(store, word):
    """Where a lower-case word still is: in any file once decoded, or in the term dictionary of any index."""
    found = [name for name, data in decoded_files(store).items() if word.encode() in data]
    for folder in store.glob("index/*"):
        searcher = tantivy.Index.open(str(folder)).searcher()
        if any(searcher.terms_with_prefix(field, word) for field in fields_of(0).visible):
            found.append(f"terms of {folder.name}")
    return found


def command(store, *arguments):
    return [sys.executable, "-m", "agentlake", *map(str, arguments), "--store", str(store)]
