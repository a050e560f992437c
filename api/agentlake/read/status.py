"""The state of a snapshot: its age, its sources and its sizes."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from agentlake.read import Reader
from agentlake_engine.search.vectors import unembedded, usable_vectors
from agentlake_engine.store.manifest import Manifest, Notice, Source, Table, Withheld


@dataclass(frozen=True)
class TableStatus:
    name: str
    rows: int
    files: int
    data_bytes: int
    index_bytes: int


@dataclass(frozen=True)
class SourceStatus:
    name: str
    path: str
    kinds: tuple[str, ...]
    platform: str | None
    synced_at: datetime
    error: str | None
    #: What was skipped or replaced.
    notices: tuple[Notice, ...]
    withheld: tuple[Withheld, ...]


@dataclass(frozen=True)
class EmbeddingStatus:
    model: str
    #: The messages and titles that have vectors, and those that have none yet.
    embedded: int
    unembedded: int
    chunks: int
    bytes: int


@dataclass(frozen=True)
class Status:
    snapshot: str
    format: int
    created_at: datetime
    age_seconds: int
    bytes: int
    sources: list[SourceStatus]
    tables: list[TableStatus]
    forgotten: int
    #: The store's folder or URL.
    store: str
    #: None without `sync --embed`.
    embedding: EmbeddingStatus | None = None
    #: Whether it has placeholders in place of secrets.
    redacted: bool = False


def status(lake: Reader) -> Status:
    """The snapshot's id and age, its sources, its tables' sizes, and what was skipped or withheld."""
    manifest = lake.manifest
    return Status(
        snapshot=manifest.id,
        format=manifest.format,
        created_at=_time(manifest.created_at),
        age_seconds=max(round(time.time() - manifest.created_at / 1e6), 0),
        bytes=sum(file.bytes for file in manifest.files()),
        sources=[_source_status(source, lake.checked_at(source)) for source in manifest.sources],
        tables=[_table_status(table) for table in manifest.tables if not table.internal],
        forgotten=len(manifest.forgotten) + manifest.forgotten_by_rule,
        store=lake.location,
        embedding=embedding_status(manifest),
        redacted=bool(manifest.redaction),
    )


def embedding_status(manifest: Manifest) -> EmbeddingStatus | None:
    if not manifest.embed:
        return None
    found = [
        each for t in manifest.tables for segment in t.segments if (each := usable_vectors(segment, manifest.model))
    ]
    texts, chunks = sum(each.texts for each in found), sum(each.chunks for each in found)
    size = sum(each.file.bytes for each in found if each.file)
    return EmbeddingStatus(manifest.embed, texts, unembedded(manifest), chunks, size)


def _source_status(source: Source, synced_at: datetime) -> SourceStatus:
    return SourceStatus(
        source.name,
        source.path,
        source.kinds,
        source.platform,
        synced_at,
        source.error,
        source.notices,
        source.withheld,
    )


def _table_status(table: Table) -> TableStatus:
    index_bytes = sum(file.bytes for segment in table.segments if segment.index for file in segment.index.files)
    index_bytes += sum(file.bytes for segment in table.segments for file in segment.sidecar_files)
    data_bytes = sum(segment.file.bytes for segment in table.segments)
    return TableStatus(table.qualified_name, table.rows, len(table.segments), data_bytes, index_bytes)


def _time(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / 1e6, UTC)
