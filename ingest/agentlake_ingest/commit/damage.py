"""Finds the files of a snapshot that are not what its manifest says."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from msgspec.structs import replace

from agentlake_engine.errors import StoreDamagedError
from agentlake_engine.store.folder import REPAIR_HINT, Store
from agentlake_engine.store.manifest import File, Segment, Source, Table
from agentlake_ingest.commit.draft import Draft


def require_whole(draft: Draft) -> None:
    """A writer's quick check. Damaged data stops it; damaged indexes and records of pages are dropped."""
    store = draft.store
    damaged = {file.path: problem for file in draft.base.files() if (problem := _check(store, file))}
    indexes = {file.path for table in draft.base.tables for each in table.segments for file in index_files(each)}
    pages = {file.path for source in draft.base.sources for file in source.page_files}
    for path, problem in damaged.items():
        if path not in indexes and path not in pages:
            raise StoreDamagedError(f"{store.path(path)} {problem}", hint=REPAIR_HINT)
    for table in draft.base.tables if damaged else ():
        if (pruned := without_damage(table, damaged)) != table:
            draft.put(pruned)
            draft.warnings.append(f"a damaged index of {table.qualified_name} was rebuilt")
    for source in draft.base.sources if damaged else ():
        draft.sources[source.name] = without_damaged_pages(source, damaged)


def _check(store: Store, file: File) -> str | None:
    problem = store.damage(file)
    path = f"{store.root}/{file.path}"
    if not problem and os.stat(path).st_mtime_ns != file.mtime_ns:  # noqa: PTH116 - runs for every file of every sync
        # The store was copied. With its time restored, a file need not be read again by everyone who opens it.
        with suppress(PermissionError):
            os.utime(path, ns=(file.mtime_ns, file.mtime_ns))
    return problem


def index_files(segment: Segment) -> tuple[File, ...]:
    """Its index and its sidecar, which are made again from the segment alone."""
    return (*(segment.index.files if segment.index else ()), *segment.sidecar_files)


def without_damage(table: Table, damaged: Iterable[str]) -> Table:
    """The table less its damaged segments and indexes."""
    paths = set(damaged)
    segments = (
        replace(segment, index=None, sidecar=None)
        if any(file.path in paths for file in index_files(segment))
        else segment
        for segment in table.segments
        if segment.file.path not in paths
    )
    return replace(table, segments=tuple(segments))


def without_damaged_pages(source: Source, damaged: Collection[str]) -> Source:
    """The next sync that reads such a database reads all of it, and records its pages anew."""
    whole = {path: files for path, files in source.pages.items() if all(file.path not in damaged for file in files)}
    return replace(source, pages=whole)
