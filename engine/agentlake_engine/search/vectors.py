"""A segment's vectors: an Arrow file with a row for each chunk of each text, in the order of the segment's rows."""

from typing import TYPE_CHECKING

from agentlake_engine.errors import UsageError
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CORE, File, Manifest, Model, Segment, Table, Vectors

if TYPE_CHECKING:
    import pyarrow as pa

#: By core table, the column that is embedded.
EMBEDDED = {"messages": "search_text", "session_stats": "title"}
#: The file's columns: the row's position in its segment, a hash of its text and the model, the chunk's vector in signed
#: bytes, and the factor that gives that the length 1.
POSITION, KEY, VECTOR, SCALE = "position", "key", "vector", "scale"


def is_embedded(table: Table) -> bool:
    return table.schema == CORE and table.name in EMBEDDED


def usable_vectors(segment: Segment, model: Model | None) -> Vectors | None:
    return segment.vectors if model and segment.vectors and segment.vectors.model == model.key else None


def pending_texts(segment: Segment, model: Model | None) -> int:
    """How many of its rows have a text and no vectors."""
    if vectors := usable_vectors(segment, model):
        return vectors.pending
    return segment.vectors.texts + segment.vectors.pending if segment.vectors else segment.rows


def unembedded(manifest: Manifest) -> int:
    tables = filter(is_embedded, manifest.tables if manifest.embed else ())
    return sum(pending_texts(segment, manifest.model) for table in tables for segment in table.segments)


def require_model(manifest: Manifest) -> Model:
    if manifest.model is None:
        raise UsageError(
            "this store cannot be searched by meaning, since it has no embeddings",
            hint="Run `agentlake sync --embed` where it is synced. That needs the extra agentlake[meaning].",
        )
    return manifest.model


def read_vectors(store: Store, file: File) -> "pa.RecordBatch":
    return map_vectors(store.locate(file))[0]


def map_vectors(path: str) -> "tuple[pa.RecordBatch, int]":
    """The rows, of which only what is used gets read, and the place in the file at which the vectors' bytes begin."""
    import pyarrow as pa

    with pa.memory_map(path) as mapped:
        whole = mapped.read_buffer()
    chunks = pa.ipc.open_file(whole).get_batch(0)
    return chunks, chunks[VECTOR].buffers()[1].address - whole.address
