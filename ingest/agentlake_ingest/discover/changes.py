"""What a writer has found: which sessions to merge again, with the ledger brought up to date."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from agentlake_engine.limits import Limits
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CORE, Notice, Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.ledger import Copy, Holdings, Origin, Place, valid_text
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.registry import installed_formats

if TYPE_CHECKING:
    from agentlake_ingest.redact import Redactor


def standing(copy: Copy) -> tuple[int, str]:
    """Of two copies of a session, the store follows the higher. A format that is not installed has the usual rank."""
    return installed_formats().get(copy.format, Format).rank, copy.format


def is_mirrored(copy: Copy) -> bool:
    return not copy.relay and installed_formats().get(copy.format, Format).edited_by == "application"


@dataclass
class Changes:
    draft: Draft
    limits: Limits = field(default_factory=Limits.from_environment)
    #: In a redacted store, all that is read goes through it.
    redactor: "Redactor | None" = None
    #: The sessions of which a copy came, changed or went.
    dirty: set[str] = field(default_factory=set)
    #: Those whose stored rows must be made again, even if no source has them any more.
    outdated: set[str] = field(default_factory=set)
    #: Those of which the user has removed a source, and those whose kept messages are to go.
    disowned: set[str] = field(default_factory=set)
    unkept: set[str] = field(default_factory=set)
    #: Messages that were taken from the middle of a transcript are kept, too.
    keep_removed: bool = False
    #: By name: where to read stored rows that the draft's own table lacks, as in a store of an older format.
    earlier: dict[str, Table] = field(default_factory=dict)
    #: The format of each stored session, where the store does not say.
    stored_formats: dict[str, str] = field(default_factory=dict)
    #: By name: the core tables as they were when everything derived from them was up to date.
    before: dict[str, Table] = field(default_factory=dict)
    #: The sessions whose rows have changed, and the derived tables that must be made anew.
    touched: set[str] = field(default_factory=set)
    unmade: set[str] = field(default_factory=set)
    #: The sessions of which the copies that were read have every message.
    whole: set[str] = field(default_factory=set)
    #: The copies that the scan has already set aside, and the containers that it has unpacked.
    feeds: dict[Place, Feed] = field(default_factory=dict)
    unpacked: dict[bytes, Path] = field(default_factory=dict)
    #: By source and path: the other stores that have a new snapshot.
    stores: dict[tuple[str, bytes], Store] = field(default_factory=dict)
    #: The projects that this sync is the first to exclude, and the sessions that have been erased.
    new_patterns: list[str] = field(default_factory=list)
    erased: set[str] = field(default_factory=set)
    #: The sources that this sync has found by itself, in the agents' default locations.
    discovered: set[str] = field(default_factory=set)
    #: By source: why some of it could not be read.
    failures: dict[str, list[str]] = field(default_factory=dict)
    #: How many files and databases have been entered as changed.
    recorded: int = 0

    def has_changed(self, name: str) -> bool:
        """Whether a core table has other rows than the tables that are derived from it have seen."""
        return self.draft.tables[CORE, name].segments != self.before[name].segments

    def is_relabelled(self) -> bool:
        labels = {source.name: (source.user, source.machine) for source in self.draft.sources.values()}
        return any(labels.get(source.name) != (source.user, source.machine) for source in self.draft.base.sources)

    def holdings(self, source: str) -> Holdings:
        return self.draft.ledger.sources.setdefault(source, Holdings())

    def changed_among(self, source: str, path: bytes, format_name: str, fingerprints: Mapping[str, str]) -> list[str]:
        """The sessions that the ledger does not have with these fingerprints. An empty one matches nothing."""
        copies = self.holdings(source).origins.get(path, Origin()).copies
        return sorted(
            session_id
            for session_id, fingerprint in fingerprints.items()
            if not (fingerprint and (copy := copies.get(session_id)))
            or copy.fingerprint != fingerprint
            or copy.format != format_name
            if session_id not in self.draft.forgotten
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
        gone = [session_id for session_id in origin.copies if session_id not in fingerprints]
        kept = self.release(holdings, origin, gone)
        if kept and not (origin.database or origin.container):
            which = f"session {gone[0]}" if len(gone) == 1 else f"{len(gone):,} sessions"
            message = f"kept {kept:,} messages of {which}, which it no longer has; `agentlake forget` erases a session"
            origin.notices += (Notice(place="", message=message),)
            self.draft.warnings.append(f"{valid_text(os.fsdecode(path))}: {message}")
        for session_id in changed:
            before = origin.copies.get(session_id, Copy(origin.format))
            copy = Copy(origin.format, fingerprints[session_id], before.rows, before.notices, before.ending)
            origin.copies[session_id] = copy
            if session_id in feeds:
                self.feeds[Place(source, path, session_id)] = feeds[session_id]
        self.dirty.update(changed)

    def record_deleted(self, source: str, path: bytes) -> None:
        holdings = self.holdings(source)
        origin = holdings.origins.pop(path)
        if self.release(holdings, origin, list(origin.copies)) and origin.store:
            self.draft.warnings.append(f"the store {valid_text(os.fsdecode(path))} is gone; its history stays")

    def record_failure(self, source: str, message: str) -> None:
        self.failures.setdefault(source, []).append(valid_text(message))

    def release(self, holdings: Holdings, origin: Origin, session_ids: Iterable[str]) -> int:
        """Returns how many messages the store keeps of them."""
        kept = 0
        for session_id in session_ids:
            copy = origin.copies.pop(session_id)
            if is_mirrored(copy):
                self.dirty.add(session_id)
            elif copy.rows:
                rivals = [Copy(copy.format, rows=copy.rows, relay=copy.relay), holdings.kept.get(session_id, copy)]
                holdings.kept[session_id] = max(rivals, key=lambda rival: (standing(rival), rival.messages))
                kept += copy.messages
        return kept
