"""Finds the files of a snapshot that are not what its manifest says."""

import os
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from agentlake_engine.errors import StoreDamagedError
from agentlake_engine.store.folder import REPAIR_HINT, Store
from agentlake_engine.store.manifest import File, Manifest, Model, Segment, Source, Table
from agentlake_ingest.commit.draft import Draft


def require_whole(draft: Draft) -> None:
    """A writer's quick check. Damaged data stops it; what can be made again is dropped."""
    store = draft.store
    damaged = {file.path: problem for file in draft.base.files() if (problem := _check(store, file))}
    indexes = {file.path for table in draft.base.tables for each in table.segments for file in index_files(each)}
    pages = {file.path for source in draft.base.sources for file in source.page_files}
    for path, problem in damaged.items():
        if path not in indexes and path not in pages and path not in vector_paths(draft.base):
            raise StoreDamagedError(f"{store.path(path)} {problem}", hint=REPAIR_HINT)
    for table in draft.base.tables if damaged else ():
        if (pruned := without_damage(table, damaged)) != table:
            draft.put(pruned)
            what = "index of {} was rebuilt" if indexes & damaged.keys() else "file of vectors of {} was dropped"
            draft.warnings.append(f"a damaged {what.format(table.qualified_name)}")
    draft.model = whole_model(draft.base, damaged)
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


def vector_paths(manifest: Manifest) -> set[str]:
    """Of the vectors and their model, which the next embedding makes or fetches again."""
    vectors = (file for table in manifest.tables for segment in table.segments for file in segment.vector_files)
    return {file.path for file in (*vectors, *manifest.model_files)}


def whole_model(manifest: Manifest, damaged: Collection[str]) -> Model | None:
    return None if any(file.path in damaged for file in manifest.model_files) else manifest.model


def without_damage(table: Table, damaged: Collection[str]) -> Table:
    """The table less its damaged segments, indexes and vectors."""

    def pruned(segment: Segment) -> Segment:
        if any(file.path in damaged for file in index_files(segment)):
            segment = replace(segment, index=None, sidecar=None)
        return replace(segment, vectors=None) if any(f.path in damaged for f in segment.vector_files) else segment

    return replace(table, segments=tuple(pruned(each) for each in table.segments if each.file.path not in damaged))


def without_damaged_pages(source: Source, damaged: Collection[str]) -> Source:
    """The next sync that reads such a database reads all of it, and records its pages anew."""
    whole = {path: files for path, files in source.pages.items() if all(file.path not in damaged for file in files)}
    return replace(source, pages=whole)
