"""What one snapshot of another store holds, whichever release wrote it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import zstandard
from msgspec.structs import replace

from agentlake_engine.errors import SourceError, StoreError
from agentlake_engine.schema import SESSION_TABLES
from agentlake_engine.schema.core import CONTEXT, MESSAGES, PARTS, SESSION_DETAILS, SESSIONS
from agentlake_engine.schema.declaring import DIGEST
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CORE, Manifest, Table, require_inside
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.erasures import read_erasures
from agentlake_ingest.commit.files import require_intact
from agentlake_ingest.commit.layout import may_hold, read_table
from agentlake_ingest.commit.ledger import STORE, Ledger, decode_ledger
from agentlake_ingest.discover.changes import standing
from agentlake_ingest.formats.feeds import cause_of
from agentlake_ingest.formats.registry import format_versions
from agentlake_ingest.pipeline.team.feed import StoredFeed, set_aside

Labels = tuple[str | None, str | None]


class Listed(NamedTuple):
    format: str
    fingerprint: int


class Member:
    """Sessions have the ids that they have there."""

    def __init__(self, draft: Draft, store: Store, manifest: Manifest) -> None:
        self._draft, self._store, self.manifest = draft, store, manifest
        self.erasures = read_erasures(store, manifest)
        self.forgotten = self.erasures.forgotten(manifest)
        self.is_hub = any(STORE in source.kinds for source in manifest.sources)
        self._tables = {like.name: table for like in SESSION_TABLES if (table := manifest.table(CORE, like.name))}
        self.segments = {segment.first_row for table in self._tables.values() for segment in table.segments}

    @cached_property
    def sessions(self) -> dict[str, Listed]:
        if SESSION_DETAILS.name in self._tables:
            return {row[0]: Listed(*row[1:]) for row in self._rows(SESSION_DETAILS, "format", "fingerprint")}
        # In format 1 only the ledger has a session's format, and only its rows tell whether it has changed.
        copies = sorted(self._ledger.copies(), key=lambda pair: standing(pair[1]))
        formats, sums = {place.session_id: copy.format for place, copy in copies}, defaultdict[str, int](int)
        for table in (SESSIONS, MESSAGES, PARTS):
            summed = self._read(table, DIGEST).group_by("session_id").aggregate([(DIGEST, "sum")]).to_pydict()
            for session_id, total in zip(summed["session_id"], summed[f"{DIGEST}_sum"], strict=True):
                sums[session_id] += total
        return {each: Listed(formats.get(each, "pond"), sums[each]) for (each,) in self._rows(SESSIONS)}

    @cached_property
    def labels(self) -> dict[str, Labels]:
        """Empty in format 1."""
        return {row[0]: row[1:] for row in self._rows(CONTEXT, "user_name", "machine")}

    @cached_property
    def parents(self) -> dict[str, str]:
        return {session_id: parent for session_id, parent in self._rows(SESSIONS, "parent_session_id") if parent}

    def route(self, session_id: str) -> tuple[str, ...]:
        """The ids of the stores that the session has come through, from the one that read its transcript to this."""
        return *self._routes.get(session_id, ()), self.manifest.store_id

    def feeds(
        self, session_ids: Collection[str], new: Collection[str] = (), seen: Collection[int] = ()
    ) -> dict[str, StoredFeed]:
        """Sessions that are ``new`` since an earlier snapshot cannot be in the segments ``seen`` in that one."""
        scratch, versions = self._draft.scratch(), format_versions()
        bare = {name: replace(table, segments=()) for name, table in self._tables.items()}
        feeds = {}
        for each in session_ids:
            own = self.sessions[each].format
            feeds[each] = StoredFeed(each, own, self.manifest.versions.get(own) != versions.get(own), bare, scratch)
        wanted, older = sorted(feeds), sorted(feeds.keys() - new)
        calls = [
            (Store(self._store.root), bare[name], segment, wanted, scratch)
            for name, table in self._tables.items()
            for segment in may_hold(table, wanted)
            if segment.first_row not in seen or may_hold(replace(table, segments=(segment,)), older)
        ]
        for _, _, segment, _, _ in calls:
            self._store.locate(segment.file)  # A worker has no way to S3, and finds the file in the cache.
        share = len(feeds) / max(len(self.sessions), 1)
        size = int(share * sum(segment.text_bytes for _, _, segment, _, _ in calls))
        for (_, table, *_), found in zip(calls, self._draft.workers.map(set_aside, calls, size), strict=True):
            for session_id, (batch, size) in found.items():
                feeds[session_id].batches.setdefault(table.name, []).append(batch)
                feeds[session_id].size += size
        return feeds

    def link(self, feeds: Mapping[str, StoredFeed], aliases: Mapping[str, str]) -> None:
        """Points the sessions at the ids that their parents have here."""
        for session_id, feed in feeds.items():
            feed.parent = self.parent_alias(session_id, aliases)

    def parent_alias(self, session_id: str, aliases: Mapping[str, str]) -> str | None:
        return aliases.get(self.parents.get(session_id, "")) if aliases else None

    @cached_property
    def _routes(self) -> dict[str, tuple[str, ...]]:
        copies = self._ledger.copies() if self.is_hub else ()
        routes = ((place.session_id, copy.relay.route if copy.relay else ()) for place, copy in copies)
        return dict(sorted(routes, key=lambda pair: (len(pair[1]), pair[1]), reverse=True))

    @cached_property
    def _ledger(self) -> Ledger:
        if self.manifest.ledger is None:
            return Ledger()
        require_intact(self._store, self.manifest.ledger)
        return decode_ledger(zstandard.decompress(self._store.read(self.manifest.ledger)))

    def _rows(self, like: Table, *columns: str) -> Iterable[Any]:
        if self.manifest.table(CORE, like.name) is None:
            return ()
        found = self._read(like, *columns).to_pydict()
        return zip(*(found[name] for name in ("session_id", *columns)), strict=True)

    def _read(self, like: Table, *columns: str) -> pa.Table:
        table = self.manifest.table(CORE, like.name) or like
        for segment in table.segments:
            require_intact(self._store, segment.file)
        return read_table(self._store, table, ["session_id", *columns])


@contextmanager
def open_member(draft: Draft, store: Store) -> Iterator[Member]:
    """Whatever is wrong with the other store is a ``SourceError``, and no fault of this one."""
    try:
        with store.snapshot() as snapshot:
            require_inside(snapshot.manifest, store.url)
            yield Member(draft, store, snapshot.manifest)
    except (StoreError, OSError, KeyError, pa.ArrowException, msgspec.MsgspecError, zstandard.ZstdError) as error:
        raise SourceError(cause_of(error)) from error


def source_schemas(manifest: Manifest) -> Sequence[str]:
    return sorted({table.schema for table in manifest.tables} - {CORE})
