"""Whole tables to a file, by agentlake's command line and by a bare COPY of the same rows."""

import sys
from pathlib import Path

import duckdb

import agentlake
from agentlake_engine.sql.text import literal
from bench.measure import BenchError, Usage, run_command
from bench.peers.plain_duckdb import PlainDuckdb
from bench.results import OURS, Figure
from bench.run import Run
from bench.workspace import remove

EXPORTS = {
    f"export {table} to {suffix}": (table, suffix)
    for table in ("parts", "messages")
    for suffix in ("parquet", "ndjson")
}
#: It is larger than the transcripts themselves.
_TOO_LARGE_FOR_GROWTH = "export messages to ndjson"
_BARE = "import duckdb, sys; duckdb.execute(sys.argv[1])"
_FINGERPRINT = "SELECT count(*), sum(hash(session_id, message_id) % 1000000)"


def time_exports(run: Run) -> None:
    store = run.workspace.store()
    for subject, (table, suffix) in EXPORTS.items():
        if run.growth and subject == _TOO_LARGE_FOR_GROWTH:
            continue
        target, query = run.workspace.path(f"export.{suffix}"), f"SELECT * FROM {table}"
        expected = _fingerprint_of_table(store, table)
        if run.takes_part(OURS, subject):
            _time(run, subject, OURS, ["agentlake", "sql", query, "--store", store, "-o", target], target, expected)
        if not run.growth and run.takes_part(PlainDuckdb.name, subject):
            kind = "json" if suffix == "ndjson" else suffix
            copy = f"COPY (FROM {literal(str(run.workspace.rows(table)))}) TO {literal(str(target))} (FORMAT {kind})"
            _time(run, subject, PlainDuckdb.name, [sys.executable, "-c", _BARE, copy], target, expected)


def _time(run: Run, subject: str, who: str, command: list[str | Path], target: Path, expected: object) -> None:
    usages: list[Usage] = []

    def once() -> float:
        try:
            usages.append(run_command(command))
            if len(usages) == 1 and _fingerprint_of_file(target) != expected:
                raise BenchError("ANSWER DIFFERS: the file does not hold the table's rows")
        finally:
            remove(target)
        return usages[-1].seconds

    with run.recorder.attempt(subject, who):
        run.recorder.add(subject, who, Figure(run.repeats.take(once)))
        run.recorder.add(f"{subject}: memory", who, Figure(max(usage.peak_bytes for usage in usages), "bytes"))


def _fingerprint_of_table(store: Path, table: str) -> object:
    with agentlake.open(store) as lake:
        return lake.sql(f"{_FINGERPRINT} FROM {table}").fetchall()


def _fingerprint_of_file(path: Path) -> object:
    keys = "columns = {session_id: 'VARCHAR', message_id: 'VARCHAR'}"
    reader = "read_parquet($1)" if path.suffix == ".parquet" else f"read_ndjson($1, {keys})"
    with duckdb.connect() as database:
        return database.execute(f"{_FINGERPRINT} FROM {reader}", [str(path)]).fetchall()
