"""DuckDB over a draft's own Parquet files, for the joins and sorts that may not fit in memory."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from agentlake_engine.errors import StoreError
from agentlake_engine.store.manifest import Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.segments import arrow_schema
from agentlake_ingest.workers import worker_count

MEMORY_LIMIT = "400MB"
#: DuckDB would otherwise keep over 100 MB of what it has freed.
FLUSHING = dict.fromkeys(("allocator_flush_threshold", "allocator_bulk_deallocation_flush_threshold"), "8MB")


@contextmanager
def scratch_database(scratch: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    config: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": MEMORY_LIMIT,
        "threads": min(worker_count(), 2),
        "temp_directory": str(scratch / "spill"),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        **FLUSHING,
    }
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield database
        pa.default_memory_pool().release_unused()
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise StoreError(f"cannot write to the store {scratch.parent}: {error}") from error
    except RuntimeError as error:
        # How DuckDB reports Ctrl-C.
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


def add_table(database: duckdb.DuckDBPyConnection, name: str, draft: Draft, table: Table) -> None:
    """A view of the table's segments, of which there may be none."""
    if table.segments:
        add_view(database, name, draft.files(table.segments))
    else:
        database.from_arrow(arrow_schema(table.columns).empty_table()).create_view(name)


def add_view(database: duckdb.DuckDBPyConnection, name: str, files: Sequence[str]) -> None:
    database.read_parquet(list(map(glob.escape, files)), hive_partitioning=False).create_view(name)
