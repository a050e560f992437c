"""Search by meaning: how fast the default model embeds, and a warm search over a million chunks.

As a program, it times one search on a store, so that the memory of that process is the search's alone.
"""

import os
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

import agentlake
from agentlake_engine.schema.core import MESSAGES
from agentlake_engine.search.vectors import KEY, POSITION, SCALE, VECTOR, require_model
from agentlake_engine.store.folder import Store
from bench.corpus.draws import Sizes, iso
from bench.corpus.text import Writer
from bench.measure import BenchError, Repeats, run_command
from bench.results import OURS, Figure
from bench.run import Run
from bench.workspace import GB, remove, size_in_bytes

EMBEDDING, NEAREST = "embedding", "the ten nearest of {:,} chunks"
#: At 1 GB and above. A smaller run has fewer in proportion.
TEXTS, CHUNKS = 2000, 1_000_000
#: Of what people and agents said in real transcripts, in characters.
_TEXT_SIZES = Sizes(8, 170, 1800, 5000, 20_000)
_SEGMENT_ROWS, _CHUNKS_EACH, _PROJECTS = 10_000, 2, 10
_PLANTED, _QUERY = "The nightly backup never finishes.", "why do the overnight copies of our data hang"
_TEN = "SELECT message_id FROM semantic('messages', ?) {} ORDER BY _score DESC LIMIT 10"
#: Each gives the id of its best message.
_SEARCHES: dict[str, Callable[[agentlake.Lake], str]] = {
    NEAREST: lambda lake: lake.sql(_TEN.format(""), [_QUERY]).fetchall()[0][0],
    "the same in one project of ten": lambda lake: lake.sql(
        _TEN.format("WHERE project = '/srv/0'"), [_QUERY]
    ).fetchall()[0][0],
    "the same by `search --mode meaning`": lambda lake: lake.search(_QUERY, mode="meaning").hits[0].message_id,
}


def meaning(run: Run) -> None:
    if not run.takes_part(OURS, EMBEDDING):
        return
    share = min(size_in_bytes(run.workspace.size) / GB, 1)
    remove(work := run.workspace.path("stores", "meaning"))
    try:
        with run.recorder.attempt(EMBEDDING, OURS):
            if _embed(run, work, max(int(TEXTS * share), 20)):
                chunks = _fill(Store(work / "lake"), max(int(CHUNKS * share) // (_SEGMENT_ROWS * _CHUNKS_EACH), 1))
                _search(run, work / "lake", chunks)
    finally:
        remove(work)


def _embed(run: Run, work: Path, count: int) -> bool:
    """False where the model cannot be downloaded."""
    writer = Writer(random := Random(0))
    said = {"planted": _PLANTED} | {
        f"m{n}": f"{n} {writer.text('prose', _TEXT_SIZES.draw(random))}" for n in range(count)
    }
    common = {"type": "user", "sessionId": "s", "cwd": "/srv/0", "timestamp": iso(0)}
    records = [common | {"uuid": key, "message": {"role": "user", "content": text}} for key, text in said.items()]
    work.mkdir(parents=True)
    (work / "s.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records))
    moments: list[float] = []

    def note(step: str, done: int, total: int | None) -> None:
        moments.extend([time.perf_counter()] * step.endswith("Embedding"))

    try:
        report = agentlake.sync(work / "s.jsonl", work / "lake", embed=True, progress=note)
    except agentlake.Error as error:
        if os.environ.get("REQUIRE_MODEL"):
            raise
        run.recorder.add(EMBEDDING, OURS, Figure(state="absent", note=error.message))
        return False
    seconds = time.perf_counter() - moments[0]
    with agentlake.open(work / "lake") as lake:
        status = lake.status().embedding
    if status is None or (report.embedded, status.unembedded) != (len(said), 0):
        raise BenchError(f"{report.embedded} of {len(said)} texts were embedded")
    run.recorder.add(f"{EMBEDDING}, texts", OURS, Figure(report.embedded / seconds, "rate"))
    run.recorder.add(f"{EMBEDDING}, chunks", OURS, Figure(status.chunks / seconds, "rate"))
    return True


def _fill(store: Store, segments: int) -> int:
    """Adds short messages with random vectors, which take as long to compare as real ones, and no hours to make."""
    from agentlake_engine.search.encoder import encoder_of, scales
    from agentlake_ingest.commit.compaction import build_indexes
    from agentlake_ingest.commit.draft import open_draft
    from agentlake_ingest.commit.extracting import build_sidecars
    from agentlake_ingest.commit.manifests import current_manifest
    from agentlake_ingest.commit.segments import arrow_schema, write_segment
    from agentlake_ingest.commit.vectors import write_vectors

    model, random, writer = require_model(current_manifest(store)), np.random.default_rng(0), Writer(Random(1))
    width, count = len(encoder_of(store, model).query(_QUERY)), _SEGMENT_ROWS * _CHUNKS_EACH
    alike = {
        "role": "user",
        "source_agent": "claude-code",
        "options": "{}",
        "timestamp": datetime.fromtimestamp(0, UTC),
    }
    listed = [
        alike | {"message_id": f"m{n}", "project": f"/srv/{n % _PROJECTS}", "search_text": writer.text("prose", 120)}
        for n in range(_SEGMENT_ROWS)
    ]
    rows = pa.Table.from_pylist(listed, arrow_schema(MESSAGES.columns))
    with open_draft(store, current_manifest(store)) as draft:
        for number in range(segments):
            rows = rows.set_column(0, "session_id", pa.repeat(f"filler-{number}", _SEGMENT_ROWS))
            segment = write_segment(store, MESSAGES, rows, ranges=["session_id"])
            vectors = random.integers(-127, 128, (count, width), np.int8)
            chunks = {
                VECTOR: pa.Array.from_buffers(pa.binary(width), count, [None, pa.py_buffer(vectors)]),
                SCALE: scales(vectors),
                POSITION: np.arange(_SEGMENT_ROWS, dtype=np.int32).repeat(_CHUNKS_EACH),
                KEY: pa.Array.from_buffers(pa.binary(16), count, [None, pa.py_buffer(random.bytes(16 * count))]),
            }
            written = write_vectors(store, model, segment, pa.record_batch(chunks), _SEGMENT_ROWS)
            draft.swap(MESSAGES, [], [replace(segment, vectors=written)])
        build_indexes(draft)
        build_sidecars(draft)
        draft.commit()
    return segments * count


def _search(run: Run, store: Path, chunks: int) -> None:
    for name in _SEARCHES:
        usage = run_command([sys.executable, "-m", __name__, store, name, str(run.repeats.runs)])
        run.recorder.add(name.format(chunks), OURS, Figure(float(usage.output)))
        run.recorder.add(f"{name.format(chunks)}: memory", OURS, Figure(usage.peak_bytes, "bytes"))
    size = sum(path.stat().st_size for path in store.glob("data/*.vectors"))
    run.recorder.add(f"{NEAREST.format(chunks)}: size", OURS, Figure(size, "bytes"))


def _warm_seconds(store: str, name: str, runs: str) -> float:
    with agentlake.open(store) as lake:
        if (best := _SEARCHES[name](lake)) != "planted":
            raise BenchError(f"ANSWER DIFFERS: the best message is {best}, and not the planted one")
        return Repeats(int(runs), 10).seconds(lambda: _SEARCHES[name](lake))


if __name__ == "__main__":
    print(_warm_seconds(*sys.argv[1:]))
