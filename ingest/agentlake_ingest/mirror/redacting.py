"""Takes the secrets out of a source's schema, and out of the rows that are stored already."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Segment, SqliteSchema, Table
from agentlake_ingest.mirror.rows import redacted_rows

if TYPE_CHECKING:
    from agentlake_ingest.redact import Redactor

#: How many stored rows are Python objects at a time.
_BATCH_ROWS = 1024


def redacted_schema(redactor: "Redactor", schema: SqliteSchema) -> SqliteSchema:
    """A default, a view or a trigger may spell out a secret."""
    texts = redactor.values([entry.sql for entry in schema.entries])
    entries = (replace(entry, sql=sql) for entry, sql in zip(schema.entries, texts, strict=True))
    return replace(schema, entries=tuple(entries))


def redacted_segment(store: Store, table: Table, segment: Segment, redactor: "Redactor") -> Segment:
    """A worker's job. It gives the segment itself, or a new one that has no index yet."""
    import pyarrow as pa

    from agentlake_ingest.commit.files import require_intact
    from agentlake_ingest.commit.segments import read_segment
    from agentlake_ingest.mirror.segments import write_rows

    require_intact(store, segment.file)
    stored, pieces, changed = read_segment(store, table, segment), [], False
    names = [column.name for column in table.columns if column.type in ("VARCHAR", "JSON", "BLOB")]
    for start in range(0, stored.num_rows, _BATCH_ROWS):
        piece = stored.slice(start, _BATCH_ROWS)
        rows = list(zip(*(piece[name].to_pylist() for name in names), strict=True))
        if (redacted := redacted_rows(redactor, names, rows)) != rows:
            changed = True
            for name, cells in zip(names, zip(*redacted, strict=True), strict=True):
                piece = piece.set_column(piece.column_names.index(name), name, pa.array(cells, piece[name].type))
        pieces.append(piece)
    if not changed:
        return segment
    return replace(write_rows(store, table, pa.concat_tables(pieces)), replaced=segment.replaced)
