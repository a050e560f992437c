"""The next snapshot while a writer changes it, and how it is committed."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import zstandard
from msgspec.structs import replace

from agentlake_engine.store.folder import Store, make_folder
from agentlake_engine.store.manifest import CORE, FORMAT, File, Manifest, Segment, Table
from agentlake_ingest.commit.erasures import read_erasures, remove_leftovers, unsafe_files, write_erasures
from agentlake_ingest.commit.files import require_intact, write_meta
from agentlake_ingest.commit.garbage import SCRATCH, collect_garbage
from agentlake_ingest.commit.ledger import Ledger, decode_ledger, encode_ledger
from agentlake_ingest.commit.manifests import commit_manifest
from agentlake_ingest.progress import Progress, silent
from agentlake_ingest.workers import Workers

#: What the first sync of a store begins from.
EMPTY = Manifest(format=FORMAT, id="", created_at=0)


def now() -> int:
    return time.time_ns() // 1000


class Draft:
    """No reader sees any of it before :meth:`commit`."""

    def __init__(self, store: Store, base: Manifest, progress: Progress) -> None:
        # A handle of its own, which is sent to workers without the manifest that the caller's has cached.
        self.store = Store(store.root)
        self.base = base
        self.progress = progress
        self.workers = Workers()
        self.sources = {source.name: source for source in base.sources}
        self.erasures = read_erasures(store, base)
        #: Every session that a sync leaves out, for whatever reason.
        self.forgotten = self.erasures.forgotten(base)
        self.embed, self.model = base.embed, base.model
        self.extracts, self.redaction = base.extracts, base.redaction
        self.versions, self.set_aside = dict(base.versions), dict(base.set_aside)
        self.tables = {(table.schema, table.name): table for table in base.tables}
        self._stored_ledger = encode_ledger(Ledger())
        if base.ledger:
            require_intact(store, base.ledger)
            self._stored_ledger = zstandard.decompress(store.read(base.ledger))
        self.ledger = decode_ledger(self._stored_ledger)
        #: What the caller should hear of this change.
        self.warnings: list[str] = []
        #: After the draft is closed: the older snapshots whose files stay because a reader holds them.
        self.held_snapshots = 0

    def table(self, like: Table) -> Table:
        return self.tables[like.schema, like.name]

    def put(self, table: Table) -> None:
        self.tables[table.schema, table.name] = table

    def swap(self, like: Table, old: Iterable[Segment], new: Iterable[Segment]) -> None:
        """Takes segments out of a core table, whose order means nothing, and adds others."""
        table, going = self.table(like), {segment.file.path for segment in old}
        staying = (segment for segment in table.segments if segment.file.path not in going)
        self.put(replace(table, segments=(*staying, *new)))

    def core_tables(self) -> list[Table]:
        return [table for table in self.tables.values() if table.schema == CORE]

    def files(self, segments: Iterable[Segment]) -> list[str]:
        return [self.store.locate(segment.file) for segment in segments]

    def source_tables(self, source: str) -> list[Table]:
        return [table for table in self.tables.values() if table.schema == source]

    def set_source_tables(self, source: str, tables: Iterable[Table]) -> None:
        self.tables = {key: table for key, table in self.tables.items() if table.schema != source}
        for table in tables:
            self.put(table)

    def scratch(self) -> Path:
        """A folder for working files, which goes when the draft is closed."""
        make_folder(self.store.path(SCRATCH))
        return self.store.path(SCRATCH)

    def commit(self, *, always: bool = False) -> Manifest:
        """Makes the draft the current snapshot, unless it is the same as the one it began from."""
        if is_redacted_anew := self.redaction != self.base.redaction:
            # Before the swap too, since after a crash nothing would say that they are still to go.
            unsafe = unsafe_files(self.store, self.set_aside, None)
            self.warnings += [f"deleted {path}, which is damaged and may have held a secret" for path in unsafe]
            remove_leftovers(self.store, unsafe)
        manifest = replace(
            self.base,
            format=FORMAT,
            extracts=self.extracts,
            embed=self.embed,
            model=self.model,
            versions=self.versions,
            redaction=self.redaction,
            set_aside=self.set_aside,
            tables=tuple(sorted(self.tables.values(), key=lambda table: (table.schema != CORE, table.schema))),
            sources=tuple(self.sources.values()),
            forgotten=tuple(sorted(self.forgotten - self.erasures.chosen - self.erasures.excluded)),
            forgotten_by_rule=len(self.erasures.chosen),
        )
        if not manifest.id and not manifest.sources:
            return manifest
        erasures = write_erasures(self.store, self.erasures, self.base)
        manifest = replace(manifest, ledger=self._write_ledger(), erasures=erasures)
        if manifest == self.base and not always:
            return manifest
        snapshot_id = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
        manifest = replace(manifest, id=snapshot_id, created_at=max(now(), self.base.created_at + 1))
        manifest = replace(manifest, store_id=manifest.store_id or secrets.token_hex(8))
        commit_manifest(self.store, manifest)
        if is_redacted_anew:
            remove_leftovers(self.store, ())
        return manifest

    def _write_ledger(self) -> File | None:
        data = encode_ledger(self.ledger)
        if data == self._stored_ledger:
            return self.base.ledger
        return write_meta(self.store, "ledger", ".msgpack.zst", zstandard.compress(data, 1))


@contextmanager
def open_draft(store: Store, base: Manifest, progress: Progress = silent) -> Iterator[Draft]:
    """The caller has the writer's lock. Whatever is not committed by the end of the block is removed."""
    collect_garbage(store)
    draft = Draft(store, base, progress)
    try:
        yield draft
    finally:
        draft.workers.close()
        draft.held_snapshots = collect_garbage(store)
