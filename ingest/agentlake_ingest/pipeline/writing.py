"""Takes the messages of one session, has them counted, and passes on the entries that differ from the stored ones."""

from collections.abc import Callable
from itertools import count

from msgspec.structs import replace

from agentlake_engine.limits import Limits
from agentlake_engine.schema.core import MESSAGES
from agentlake_ingest.formats.feeds import cause_of
from agentlake_ingest.formats.memo import Memo
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Json, Message, Session
from agentlake_ingest.formats.tally import Tally
from agentlake_ingest.formats.values import RANDOM_ID
from agentlake_ingest.pipeline import rows
from agentlake_ingest.pipeline.weaving import REPEAT

#: Names an entry within its session: its table and key.
Name = tuple[str, str | int]
Digests = dict[Name, int]


class Sink:
    """Takes every entry of one session, and writes those that differ from the stored ones."""

    def __init__(self, stored: Digests, write: Callable[[rows.Entry], None]) -> None:
        self._stored, self._write = stored, write
        self.chosen = Memo[Name, int]()
        #: The digests of the stored entries that must go.
        self.stale: list[tuple[str, int]] = []
        self.fingerprint, self.changed = 0, False
        #: Once it is set, it gets the entries in place of ``chosen``.
        self.latest: Digests | None = None

    def add(self, entry: rows.Entry) -> None:
        """Of two entries with one name, the first stands."""
        if not entry.rows or self._has(name := (entry.table, entry.key)):
            return
        (self.chosen if self.latest is None else self.latest)[name] = entry.digest
        self.fingerprint += entry.digest
        if (stored := self._stored.pop(name, None)) != entry.digest:
            if stored is not None:
                self.stale.append((entry.table, stored))
            self._write(entry)
            self.changed = True

    def add_message(self, counting: "Counting", message: Message, seq: int) -> None:
        if self._has((MESSAGES.name, message.id)):
            names = (f"{message.id}{REPEAT}{number}" for number in count(2))
            message.id = next(name for name in names if not self._has((MESSAGES.name, name)))
        counting.add(message)
        self.add(rows.message_entry(counting.session, message, seq))
        if message.parts:
            self.add(rows.parts_entry(counting.session, message))

    def reopen(self, name: Name, digest: int | None) -> None:
        """An entry that an earlier sync took may be given again, and goes if it is not."""
        if digest is not None:
            self._stored[name] = digest
            self.fingerprint -= digest

    def close(self) -> int:
        """Retires the stored rows that no entry stood for, and returns how many of them are messages."""
        self.stale += ((table, digest) for (table, _), digest in self._stored.items())
        self.changed |= bool(self._stored)
        return sum(table == MESSAGES.name for table, _ in self._stored)

    def _has(self, name: Name) -> bool:
        return name not in self._stored and (name in (self.latest or ()) or name in self.chosen)


class Counting:
    """Takes all the messages of a session, even without a tally or after one has failed."""

    def __init__(
        self, own: Format | None, session: Session, session_id: str, limits: Limits, tally: Tally | None = None
    ) -> None:
        #: A tally sees the session as its agent wrote it, and the rows have the id under which it is stored.
        self.session, self.scope = session, session_id.removeprefix(session.id)
        if self.scope:
            self.session = replace(session, id=session_id, options={**session.options, rows.ORIGINAL_ID: session.id})
        self.tally = tally or (own.tally_of(session)(session, limits) if own else None)
        self.claims: list[rows.Entry] = []
        self.learned: Json = {}
        self.trouble: str | None = None

    def add(self, message: Message | None) -> None:
        """None ends the session."""
        if tally := self.tally:
            try:
                for fact in tally.add(message) if message else tally.finish():
                    fact = replace(fact, key=self._scoped(fact.key)) if self.scope else fact
                    self.claims.append(rows.claim_entry(self.session, fact))
                if message and message.origin and self.scope:
                    message.origin = self._scoped(message.origin)
                if not message:
                    self.learned = {"usage_coverage": tally.coverage(), **tally.activity.details()}
            except Exception as error:
                self.tally, self.trouble = None, cause_of(error)

    def _scoped(self, key: str) -> str:
        """Where two sessions have one id, their other ids may be alike too."""
        return key if RANDOM_ID.search(key) else key + self.scope
