"""Writes a store straight from rows, for tests of the engine that choose how rows fall into segments."""

import secrets

import pyarrow as pa
from msgspec.structs import replace

from agentlake_engine.schema import TABLES
from agentlake_engine.store.folder import POINTER, Store, manifest_path
from agentlake_engine.store.manifest import CORE, FORMAT, ROW, Column, Manifest, Source, Table, encode_manifest
from agentlake_ingest.commit.files import create_file
from agentlake_ingest.commit.indexes import index_segment
from agentlake_ingest.commit.segments import arrow_schema, write_segment
from agentlake_ingest.commit.sidecars import add_sidecar


def source_table(schema, name, indexed=(), **types):
    columns = [Column(name=column, type=kind) for column, kind in types.items()]
    return Table(
        schema=schema, name=name, columns=(*columns, Column(name=ROW, type="BIGINT", hidden=True)), indexed=indexed
    )


def write_store(root, contents, sources=(), sidecars=lambda number: False):
    """``contents`` pairs each table with its segments, each a list of rows as dicts.

    ``sidecars`` says of a segment's place in its table whether it gets one.
    """
    store = Store(root)
    tables = {(table.schema, table.name): table for table in TABLES}
    for table, batches in contents:
        segments = []
        for rows in filter(None, batches):
            ranges = ["session_id"] if table.schema == CORE else []
            segment = write_segment(
                store, table, pa.Table.from_pylist(rows, arrow_schema(table.columns)), ranges=ranges
            )
            segment = add_sidecar(store, table, segment) if sidecars(len(segments)) else segment
            segments.append(index_segment(store, table, segment) if table.indexed else segment)
        tables[table.schema, table.name] = replace(table, segments=tuple(segments))
    described = {name: Source(name=name, path=f"/srv/{name}.db") for name, _ in tables if name != CORE}
    described |= {source.name: source for source in sources}
    manifest = Manifest(
        format=FORMAT,
        id=secrets.token_hex(6),
        created_at=0,
        tables=tuple(tables.values()),
        sources=tuple(described.values()),
    )
    with create_file(store.path(manifest_path(manifest.id))) as stream:
        stream.write(encode_manifest(manifest))
    store.path(POINTER).write_text(manifest.id)
    return root
