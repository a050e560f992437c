"""A folder of Parquet files that the cluster writes itself."""

import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

from agentlake_engine.errors import ExportError, UnsupportedError
from agentlake_engine.settings import user_path
from agentlake_engine.spark.scans import cluster_path
from agentlake_engine.spark.types import LOCAL_HINT
from agentlake_engine.spark.values import Value
from agentlake_engine.store.folder import Store


def is_folder(target: str) -> bool:
    return target.startswith("s3://") or target.endswith(("/", os.sep)) or user_path(target).is_dir()


def stored_as(column: Value) -> str:
    """In the type that a local Parquet export has."""
    if column.type.id == "INTERVAL":
        raise UnsupportedError("the cluster cannot write an interval: select its epoch()", hint=LOCAL_HINT)
    kind = {"HUGEINT": "BIGINT", "UBIGINT": "BIGINT", "TIMESTAMP": "TIMESTAMP_NTZ"}.get(column.type.id)
    return f"CAST({column} AS {kind})" if kind else column.sql


def write_folder(target: str, store: Store, write: Callable[[str], int]) -> int:
    """``write`` has the cluster make a new folder. One that holds anything is never written to."""
    place = target.rstrip("/") if target.startswith("s3://") else str(user_path(target).resolve())
    if f"{place}/".startswith(f"{store.url}/"):
        raise ExportError(f"cannot write {target}: that place belongs to the store")
    if target.startswith("s3://"):
        return write(cluster_path(place) + "/")
    folder = Path(place)
    staging = folder.with_name(f"agentlake-unfinished-{secrets.token_hex(4)}")
    try:
        if folder.exists() and any(folder.iterdir()):
            raise ExportError(f"cannot write {target}: it is not empty", hint="Name a new folder.")
        rows = write(cluster_path(str(staging)) + "/")
        if not staging.exists():
            raise ExportError(
                f"cannot write {target}: the cluster does not share that disk, and wrote {staging} on its own",
                hint="Name an s3:// folder, or a file.",
            )
        staging.rename(folder)
    except OSError as error:
        raise ExportError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return rows
