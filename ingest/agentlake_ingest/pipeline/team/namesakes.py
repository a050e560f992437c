"""Tells whether two sessions with one id are the same, and finds another id for one that is not."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa

from agentlake_engine.errors import SourceError
from agentlake_engine.schema.core import MARK, MESSAGES, SESSION_DETAILS, SESSIONS
from agentlake_engine.store.manifest import Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.erasures import Opening
from agentlake_ingest.commit.layout import may_hold, plain_rows, rows_with
from agentlake_ingest.commit.ledger import Place
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.reading import feeds_of
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.formats.values import RANDOM_ID
from agentlake_ingest.pipeline.reading import Reading, read_copy
from agentlake_ingest.pipeline.redacting import redacted
from agentlake_ingest.pipeline.rows import ALIAS, mark_of

#: A message's id, time, role and mark.
Trace = tuple[str, int, str, int]


class Likeness(NamedTuple):
    """As much of a session as it takes to know it again."""

    #: As its agent gave it.
    session_id: str
    format: str
    opening: Opening
    #: What stands for each message of the conversation. None for a session that has been erased.
    witnesses: frozenset[object] | None

    def matches(self, other: "Likeness") -> bool:
        """A random id is taken at its word unless nothing bears it out. Any other needs the same beginning."""
        if not RANDOM_ID.search(self.session_id):
            return self.opening.agrees(other.opening)
        if self.format != other.format or not (self.witnesses and other.witnesses):
            return True
        return not self.witnesses.isdisjoint(other.witnesses)


class Namesakes:
    """The ids that a store has given out. The session that came first keeps its own."""

    def __init__(self, changes: Changes) -> None:
        self._changes, draft = changes, changes.draft
        self._taken = set(draft.forgotten).union(*(each.session_ids() for each in draft.ledger.sources.values()))
        self._aliases: dict[str, set[str]] = defaultdict(set)
        self._known: dict[str, Likeness | None] = {}
        #: The feeds of the sessions that this sync has brought from other stores.
        self._arrived: dict[str, tuple[str, Feed]] = {}
        for name in [name for name in self._taken if ALIAS in name]:
            self.take(name)

    def rivals(self, session_id: str) -> set[str]:
        """The ids under which the same session could be stored."""
        base = base_of(session_id)
        return self._taken & {base, *self._aliases.get(base, ())}

    def take(self, name: str, format_name: str = "", feed: Feed | None = None) -> None:
        if feed and name not in self._taken:
            self._arrived[name] = format_name, feed
        self._taken.add(name)
        if ALIAS in name:
            self._aliases[base_of(name)].add(name)

    def same_as(self, newcomer: Likeness, rivals: Collection[str]) -> str | None:
        """The rival that is this session. One of which nothing is known is taken to be."""
        own = newcomer.session_id
        for name in sorted(name for name in rivals if name == own or name.startswith(own + ALIAS)):
            if (known := self._likeness(name)) is None or newcomer.matches(known):
                return name
        return None

    def free_name(self, session_id: str, machine: str | None, used: Collection[str]) -> str:
        stem = f"{session_id}{ALIAS}{machine or 'unknown'}"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name not in self._taken and name not in used)

    def study(self, names: Collection[str]) -> None:
        """Reads what the store has of these sessions, all at once."""
        self._known |= stored_likenesses(self._changes.draft, set(names) - self._known.keys())

    def _likeness(self, name: str) -> Likeness | None:
        if name not in self._known:
            if opening := self._changes.draft.erasures.openings.get(name):
                self._known[name] = Likeness(name, "", opening, None)
            elif name in self._arrived:
                self._known[name] = likeness_of(self._changes, *self._arrived[name])
            else:
                places = (place for place, copy in self._changes.draft.ledger.copies([name]) if not copy.relay)
                self._known[name] = next(filter(None, (local_likeness(self._changes, each) for each in places)), None)
        return self._known[name]


def base_of(session_id: str) -> str:
    return session_id.partition(ALIAS)[0]


def likeness_of(changes: Changes, format_name: str, feed: Feed) -> Likeness | None:
    events = redacted(feed.events(changes.limits), changes.redactor)
    found = read_copy(installed_formats().get(format_name), events, changes.limits, Reading())
    if found is None:
        return None
    traces = ((each.id, each.timestamp, each.role, mark_of(each)) for each in found.messages)
    return _likeness(found.session.id, format_name, found.session.created_at, traces)


def local_likeness(changes: Changes, place: Place) -> Likeness | None:
    """Of a session in a file or database of this machine."""
    if place.path is not None:
        with suppress(SourceError, OSError, KeyError):
            name = place.session_id
            feed = changes.feeds.get(place) or feeds_of(changes, place.source, place.path, [name])[name]
            return likeness_of(changes, changes.holdings(place.source).origins[place.path].format, feed)
    return None


def stored_likenesses(draft: Draft, session_ids: Collection[str]) -> Mapping[str, Likeness]:
    ordered = sorted(session_ids)

    def rows(like: Table, *columns: str) -> Iterable[dict[str, Any]]:
        table, wanted = draft.table(like), pa.array(ordered, pa.large_string())
        for segment in may_hold(table, ordered):
            yield from plain_rows(table, rows_with(draft.store, table, segment, "session_id", wanted, columns))

    traces = defaultdict(list)
    for row in sorted(rows(MESSAGES, "message_id", "timestamp", "role", MARK, "seq"), key=lambda row: row["seq"]):
        traces[row["session_id"]].append((row["message_id"], row["timestamp"], row["role"], row[MARK]))
    formats = {row["session_id"]: row["format"] for row in rows(SESSION_DETAILS, "format")}
    return {
        name: _likeness(base_of(name), formats.get(name, ""), row["created_at"], traces[name])
        for row in rows(SESSIONS, "created_at")
        for name in [row["session_id"]]
    }


def _likeness(session_id: str, format_name: str, created_at: int, traces: Iterable[Trace]) -> Likeness:
    firsts: dict[str, int] = {}
    witnesses: set[object] = set()
    for message_id, timestamp, role, mark in traces:
        firsts.setdefault(role, mark)
        if role != "system":
            witnesses.add(mark)
            # An id and a time outlast an edit, unless the id is only the message's place.
            witnesses.update([] if message_id.startswith(f"{session_id}:") else [(message_id, timestamp)])
    opening = Opening(created_at, firsts.get("user"), firsts.get("assistant"))
    return Likeness(session_id, format_name, opening, frozenset(witnesses))
