"""Sets aside some sessions of another store, so that any worker can read them after that store has moved on."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import SpooledTemporaryFile

import pyarrow as pa

from agentlake_engine.limits import Limits
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.formats.records import Event
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.pipeline.reading import Conversation
from agentlake_ingest.pipeline.stored import Pieces, StoredSessions, sorted_rows, split_sessions
from agentlake_ingest.pipeline.weaving import SHELF_BYTES, Shelf

#: A file in the scratch folder, and a batch of rows in it.
Batch = tuple[Path, int]


@dataclass
class StoredFeed(Feed):
    """Gives messages, and not records, since only a message can say that it is a kept one."""

    #: Its id in the other store.
    session_id: str
    format: str
    #: Another version of the format's reader made the rows, so they are made again from their records.
    outdated: bool
    #: By name: the other store's tables, and the session's rows in each.
    tables: Mapping[str, Table]
    scratch: Path
    batches: dict[str, list[Batch]] = field(default_factory=dict)
    size: int = 0
    #: The id that its parent has here, where that differs.
    parent: str | None = None

    def stored(self) -> StoredSessions:
        return StoredSessions(self.tables, self._load)

    def events(self, limits: Limits) -> Iterator[Event]:
        stored, own = self.stored(), installed_formats().get(self.format)
        with SpooledTemporaryFile(SHELF_BYTES, dir=str(self.scratch)) as file:
            if self.outdated and own:
                shelf = Shelf(file)
                loaded, _ = stored.shelved(self.session_id, own, shelf, limits)
                found = loaded and Conversation(loaded[0], map(shelf.get, loaded[1]))
            else:
                found = stored.conversation(self.session_id, own)
            if found:
                session, messages = found
                session.parent_session_id = self.parent or session.parent_session_id
                yield session
                yield from messages

    def _load(self, table: Table) -> Pieces:
        pieces = []
        for path, number in self.batches.get(table.name, ()):
            with pa.OSFile(str(path)) as file:
                pieces.append(pa.Table.from_batches([pa.ipc.open_file(file).get_batch(number)]))
        return {self.session_id: pieces}


def set_aside(
    store: Store, table: Table, segment: Segment, session_ids: Sequence[str], scratch: Path
) -> dict[str, tuple[Batch, int]]:
    """A worker's job. For each of the sessions that the segment has: where its rows now are, and their size."""
    found = {}
    if rows := sorted_rows(store, table, segment, session_ids):
        path, options = scratch / f"{secrets.token_hex(8)}.arrow", pa.ipc.IpcWriteOptions(compression="lz4")
        with path.open("xb") as stream, pa.ipc.new_file(stream, rows.schema, options=options) as writer:
            for number, (session_id, piece) in enumerate(split_sessions(rows)):
                writer.write_batch(piece.to_batches()[0])
                found[session_id] = (path, number), piece.nbytes
    return found
