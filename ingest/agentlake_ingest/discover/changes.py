"""What a scan has found: which sessions to merge again, with the ledger brought up to date."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from agentlake_engine.limits import Limits
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.ledger import Copy, Holdings, Origin, Place, valid_text
from agentlake_ingest.discover.formats import FORMATS
from agentlake_ingest.pipeline.feeds import Feed
from agentlake_ingest.tables import MESSAGE


def stored_messages(copy: Copy) -> int:
    return copy.rows[MESSAGE] if copy.rows else 0


@dataclass
class Changes:
    draft: Draft
    limits: Limits
    #: The sessions of which a copy came, changed or went.
    dirty: set[str] = field(default_factory=set)
    #: The copies that the scan has already set aside.
    feeds: dict[Place, Feed] = field(default_factory=dict)
    #: By source: why some of it could not be read.
    failures: dict[str, list[str]] = field(default_factory=dict)
    #: How many files and databases have been entered as changed.
    recorded: int = 0

    def holdings(self, source: str) -> Holdings:
        return self.draft.ledger.sources.setdefault(source, Holdings())

    def changed_among(self, source: str, path: bytes, format_name: str, fingerprints: Mapping[str, str]) -> list[str]:
        """The sessions that the ledger does not have with these fingerprints. An empty one matches nothing."""
        copies = self.holdings(source).origins.get(path, Origin()).copies
        known = {(session_id, copy.fingerprint) for session_id, copy in copies.items() if copy.format == format_name}
        return sorted(
            session_id
            for session_id, fingerprint in fingerprints.items()
            if not (fingerprint and (session_id, fingerprint) in known) and session_id not in self.draft.forgotten
        )

    def record(
        self, source: str, path: bytes, origin: Origin, fingerprints: Mapping[str, str], feeds: Mapping[str, Feed] = {}
    ) -> None:
        """Enters what a file or database holds now."""
        holdings = self.holdings(source)
        changed = self.changed_among(source, path, origin.format, fingerprints)
        origin.copies = holdings.origins.get(path, Origin()).copies
        holdings.origins[path] = origin
        self.recorded += 1
        self._release(holdings, origin, [session_id for session_id in origin.copies if session_id not in fingerprints])
        for session_id in changed:
            rows = origin.copies[session_id].rows if session_id in origin.copies else ()
            origin.copies[session_id] = Copy(origin.format, fingerprints[session_id], rows)
            if session_id in feeds:
                self.feeds[Place(source, path, session_id)] = feeds[session_id]
        self.dirty.update(changed)

    def record_deleted(self, source: str, path: bytes) -> None:
        holdings = self.holdings(source)
        origin = holdings.origins.pop(path)
        self._release(holdings, origin, list(origin.copies))

    def record_failure(self, source: str, message: str) -> None:
        self.failures.setdefault(source, []).append(valid_text(message))

    def _release(self, holdings: Holdings, origin: Origin, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            copy = origin.copies.pop(session_id)
            if not FORMATS[copy.format].outlives_source:
                self.dirty.add(session_id)
            elif copy.rows:
                rivals = [Copy(copy.format, rows=copy.rows), holdings.kept.get(session_id, copy)]
                holdings.kept[session_id] = max(
                    rivals, key=lambda rival: (FORMATS[rival.format].rank, stored_messages(rival))
                )
