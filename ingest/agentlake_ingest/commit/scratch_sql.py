"""DuckDB over a draft's own Parquet files, for the joins and sorts that may not fit in memory."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb

from agentlake_engine.errors import StoreError
from agentlake_engine.store.manifest import Segment
from agentlake_ingest.commit.draft import Draft

MEMORY_LIMIT = "400MB"


@contextmanager
def scratch_database(draft: Draft) -> Iterator[duckdb.DuckDBPyConnection]:
    config: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": MEMORY_LIMIT,
        "threads": min(draft.workers.count, 2),
        "temp_directory": str(draft.scratch() / "spill"),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield database
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise StoreError(f"cannot write to the store {draft.store.root}: {error}") from error
    except RuntimeError as error:
        # How DuckDB reports Ctrl-C.
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


def add_view(database: duckdb.DuckDBPyConnection, name: str, draft: Draft, segments: Sequence[Segment]) -> None:
    files = [glob.escape(draft.store.locate(segment.file)) for segment in segments]
    database.read_parquet(files, hive_partitioning=False).create_view(name)
