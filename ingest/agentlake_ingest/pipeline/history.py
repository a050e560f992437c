"""Decides what becomes of the stored messages that a session's copies no longer have."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from agentlake_ingest.formats.records import Message, Session
from agentlake_ingest.pipeline.reading import Conversation, Reading, count_skipped
from agentlake_ingest.pipeline.weaving import Alignment, Outline, Shelf, outline

#: What becomes of a missing message:
#:
#: - ``judge``: it is kept if its transcript was cut short or begun again, and goes if it was taken from the middle;
#: - ``keep``: it is kept;
#: - ``hold``: it stays as it is, since a copy that cannot be read now may have it;
#: - ``disown``: it goes, unless it was kept earlier;
#: - ``mirror``: it goes.
Rule = Literal["judge", "keep", "hold", "disown", "mirror"]
#: A stored message's id and mark, and whether it is kept.
Known = tuple[str, int, bool]


@dataclass
class Terms:
    rule: Rule
    #: The messages of the fullest copy that cannot be read. A stored message wins over that of a lesser copy.
    unread: int = 0
    #: When the copies were last read: the marks of their last messages, and how many lines were skipped.
    endings: frozenset[int] = frozenset()
    skipped: int = 0
    #: The stored rows are of another format. With nothing in common, they would say everything twice.
    foreign: bool = False


@dataclass
class Outcome:
    #: Numbers of messages. ``kept`` includes those of earlier syncs.
    kept: int = 0
    newly_kept: int = 0
    dropped: int = 0
    edited: int = 0
    #: Stored messages that no copy which was read has, or that won over its version of them.
    held: int = 0


def unite(copies: Sequence[tuple[Conversation, Reading]], shelf: Shelf) -> Conversation:
    """The union of some copies. Where they have different versions of a message, that of the fuller copy wins."""
    shelved = [(shelf.put(*copy), copy.session, reading) for copy, reading in copies]
    shelved.sort(key=lambda each: (len(each[0]), sum(line.mark for line in each[0])), reverse=True)
    united = shelved[0][0]
    for lesser, _, reading in shelved[1:]:
        alignment = Alignment(lesser, united)
        if lesser and not alignment.pairs:
            # Stretches of one session, each in a file of its own.
            at = next((at for at, each in enumerate(united) if each.timestamp > lesser[0].timestamp), len(united))
            united = [*united[:at], *lesser, *united[at:]]
            continue
        united, reading.conflicts = alignment.weave(set(alignment.missing)), alignment.edited
    return Conversation(min((each[1] for each in shelved), key=lambda each: each.created_at), map(shelf.get, united))


@dataclass
class History:
    """One session, as the store will have it."""

    session: Session
    terms: Terms
    readings: Sequence[Reading]
    shelf: Shelf
    #: The stored messages in their order, or None if only ``load`` can tell.
    known: Sequence[Known] | None
    #: Puts the stored session on the shelf.
    load: Callable[[], tuple[Session, list[Outline]] | None]
    outcome: Outcome = field(default_factory=Outcome)

    def messages(self, fresh: Iterator[Message]) -> Iterator[Message]:
        """``session`` is settled once the first has been taken.

        Most changes leave every stored message in its place, and those stream through without the store being read.
        """
        if self.known is not None and not self.known:
            yield from fresh
            return
        passed: list[Outline] = []
        for message in fresh:
            each = outline(self.session, message)
            if not (self.terms.rule == "mirror" or self._is_in_place(each, len(passed))):
                fresh = chain([message], fresh)
                break
            passed.append(each)
            yield message
        else:
            covered = self.known is not None and len(passed) >= len(self.known)
            if not self._has_failed() if self.terms.rule == "mirror" else covered:
                return
        yield from self._woven(passed, [*passed, *self.shelf.put(self.session, fresh)])

    def _is_in_place(self, each: Outline, position: int) -> bool:
        if self.known is None or position >= len(self.known):
            return self.known is not None
        message_id, mark, kept = self.known[position]
        if kept or message_id != each.id or (mark != each.mark and (each.numbered or self.terms.unread)):
            return False
        # The mark of a sequel stands for its content, and that of another message only for its record.
        if each.abridged and (mark != each.mark or not each.sequel):
            return False
        self.outcome.edited += mark != each.mark
        return True

    def _has_failed(self) -> bool:
        return any(reading.failure for reading in self.readings)

    def _woven(self, passed: Sequence[Outline], newer: Sequence[Outline]) -> Iterator[Message]:
        stored_session, older = self.load() or (self.session, [])
        alignment, outcome = Alignment(older, newer), self.outcome
        if not (prefer_older := self.terms.unread > len(newer)):
            alignment.missing = sorted(set(alignment.missing) - alignment.superseded())
        rule = self._rule(alignment)
        staying = {at for at in alignment.missing if rule in ("keep", "hold") or (older[at].kept and rule != "mirror")}
        for at in staying if rule == "keep" else ():
            outcome.newly_kept += not older[at].kept
            older[at] = older[at]._replace(kept=True)
        outcome.dropped = len(alignment.missing) - len(staying)
        outcome.edited = 0 if prefer_older else alignment.edited
        outcome.held = sum(not older[at].kept for at in staying) + alignment.edited - outcome.edited
        if not passed and (prefer_older or (staying and stored_session.created_at < self.session.created_at)):
            self.session = stored_session
        sent = {id(each) for each in passed} | {id(older[at]) for at, to in alignment.pairs.items() if to < len(passed)}
        for each in alignment.weave(staying, prefer_older=prefer_older):
            if id(each) not in sent:
                yield self.shelf.get(each)

    def _rule(self, alignment: Alignment) -> Rule:
        terms, older, last = self.terms, alignment.older, alignment.last_shared
        if self._has_failed():
            return "hold"
        if terms.foreign and terms.rule not in ("hold", "mirror"):
            return "mirror" if last is None else "keep"
        if terms.rule != "judge":
            return terms.rule
        missing = [at for at in alignment.missing if not older[at].kept]
        damaged = count_skipped(notice for each in self.readings for notice in each.notices) > terms.skipped
        # What one of several copies has lost from its end can lie in the middle of their union.
        cut = len(self.readings) > 1 and any(older[at].mark in terms.endings for at in missing)
        return "keep" if last is None or damaged or cut or all(at > last for at in missing) else "disown"
