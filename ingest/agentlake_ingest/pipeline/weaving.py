"""Lines up two versions of a session, and weaves them into one order."""

import pickle
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import IO, NamedTuple

from agentlake_ingest.formats.records import Message, Session
from agentlake_ingest.pipeline.rows import is_sequel, mark_of

#: Follows the id of a message when an earlier one of the session has that id.
REPEAT = "~"
#: A shelf moves to disk at this size.
SHELF_BYTES = 16 << 20


class Outline(NamedTuple):
    """As much of a message as it takes to know it again."""

    id: str
    timestamp: int
    role: str
    mark: int
    kept: bool
    #: Its id is only its place in its file.
    numbered: bool
    #: It has a time of its own, or is conversation. Two transcripts can share bookkeeping by chance.
    telling: bool
    sequel: bool
    abridged: bool
    #: Where it is on a :class:`Shelf`.
    offset: int | None = None


def outline(session: Session, message: Message, offset: int | None = None) -> Outline:
    numbered = message.id.startswith(f"{session.id}:") or REPEAT in message.id
    telling = message.role != "system" or message.timestamp != session.created_at
    traits = message.kept, numbered, telling, is_sequel(message), message.abridged
    return Outline(message.id, message.timestamp, message.role, mark_of(message), *traits, offset)


class Shelf:
    """Holds messages outside memory while only their outlines are compared."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, session: Session, messages: Iterable[Message]) -> list[Outline]:
        outlines = []
        for message in messages:
            outlines.append(outline(session, message, self._file.seek(0, 2)))
            self._file.write(pickle.dumps(message))
        return outlines

    def get(self, each: Outline) -> Message:
        assert each.offset is not None
        self._file.seek(each.offset)
        message: Message = pickle.load(self._file)
        message.kept = each.kept
        return message


class Alignment:
    """Which messages of an older version a newer one still has, edited or not."""

    def __init__(self, older: Sequence[Outline], newer: Sequence[Outline]) -> None:
        self.older, self.newer = older, newer
        #: Positions in ``older``, with those in ``newer``.
        self.pairs: dict[int, int] = {}
        self._pair_by(lambda each: None if each.numbered else each.id)
        self._pair_by(lambda each: each.mark if each.numbered else None)
        marks = Counter(each.mark for each in older)
        anchors = [
            at for at in self.pairs if not older[at].numbered or (older[at].telling and marks[older[at].mark] < 2)
        ]
        anchors += self._pair_edited()
        #: The last message that surely is in both, or None if they have nothing in common.
        self.last_shared = max(anchors, default=None)
        self.missing = [at for at in range(len(older)) if at not in self.pairs]
        self.edited = sum(older[at].mark != newer[to].mark for at, to in self.pairs.items())

    def _pair_by(self, key_of: Callable[[Outline], Hashable]) -> None:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        taken = set(self.pairs.values())
        for to, each in enumerate(self.newer):
            if to not in taken and (key := key_of(each)) is not None:
                waiting[key].append(to)
        for at, each in enumerate(self.older):
            if at not in self.pairs and (found := waiting.get(key_of(each))):
                self.pairs[at] = found.popleft()

    def _pair_edited(self) -> list[int]:
        """A message without an id is known by its time. If that is not its own, it must also have kept its place."""
        known, times = set(self.pairs), Counter(each.timestamp for each in self.older)
        self._pair_by(
            lambda each: (each.timestamp, each.role) if each.numbered and times[each.timestamp] == 1 else None
        )
        taken = set(self.pairs.values())
        for at, each in enumerate(self.older):
            to = self.pairs.get(at - 1, len(self.newer)) + 1 if at else 0
            if at not in self.pairs and to < len(self.newer) and to not in taken:
                other = self.newer[to]
                if each.numbered and other.numbered and (each.timestamp, each.role) == (other.timestamp, other.role):
                    self.pairs[at] = to
                    taken.add(to)
        return [at for at in self.pairs.keys() - known if self.older[at].telling]

    def superseded(self) -> set[int]:
        """The missing sequels of records that were edited, whose new versions have sequels of their own."""
        found, edited = set(), False
        for at, each in enumerate(self.older):
            if not each.sequel:
                edited = at in self.pairs and each.mark != self.newer[self.pairs[at]].mark
            elif edited and at not in self.pairs:
                found.add(at)
        return found

    def weave(self, staying: Collection[int], *, prefer_older: bool = False) -> list[Outline]:
        """The newer version, with those missing messages each after the one that it followed.

        Where both go on from one message, what began earlier comes first.
        """
        runs: dict[int, list[Outline]] = defaultdict(list)
        after = -1
        for at, each in enumerate(self.older):
            after = self.pairs.get(at, after)
            if at in staying:
                runs[after].append(each)
        partners = {to: self.older[at] for at, to in self.pairs.items()}
        woven: list[Outline] = []
        waiting: list[Outline] = []
        for to, each in enumerate(self.newer):
            waiting += runs.get(to - 1, [])
            if to in partners or (to - 1 in runs and not each.sequel and waiting[0].timestamp <= each.timestamp):
                woven += waiting
                waiting = []
            partner = partners.get(to, each)
            was_whole = each.abridged and (each.sequel or each.mark == partner.mark)
            woven.append(partner if prefer_older or was_whole else each)
        return [*woven, *waiting, *runs.get(len(self.newer) - 1, [])]
