"""Runs a reader, and holds whatever it yields to the promises that every reader makes."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import msgspec
import orjson

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats import DATABASE_FORMATS, FILE_FORMATS
from agentlake_ingest.formats.records import Message, Session, ToolUse, Usage

COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")


@dataclass
class Reading:
    sessions: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    uses: list = field(default_factory=list)
    usages: list = field(default_factory=list)
    notices: list = field(default_factory=list)

    @property
    def parts(self):
        return [part for message in self.messages for part in message.parts]

    @property
    def texts(self):
        return [message.search_text for message in self.messages if message.search_text]

    @property
    def outcomes(self):
        return {use.call_id: use.outcome for use in self.uses}

    @property
    def tokens(self):
        """Each response once, as the store counts them."""
        return sum({usage.key: sum(counts(usage)) for usage in self.usages}.values())


def counts(usage):
    return tuple(getattr(usage, name) for name in COUNTS)


def collect(events):
    reading, taken = Reading(), set()
    lists = {Session: reading.sessions, Message: reading.messages, ToolUse: reading.uses, Usage: reading.usages}
    for event in events:
        # A round trip fails on a field of the wrong type, on invalid Unicode and on a number past 64 bits.
        msgspec.msgpack.decode(msgspec.msgpack.encode(event), type=type(event))
        if isinstance(event, Notice):
            reading.notices.append(event)
            continue
        lists[type(event)].append(event)
        if isinstance(event, Session):
            assert event.id and event.project and event.source_agent
            taken = set()
        identity = (type(event), event.id if isinstance(event, Session | Message) else event.key)
        assert reading.sessions and identity not in taken
        taken.add(identity)
        parts = getattr(event, "parts", [])
        assert len({part.id for part in parts}) == len(parts)
        orjson.dumps([getattr(event, "options", {}), *([part.variant, part.options] for part in parts)])
    return reading


@contextmanager
def connect(path):
    with closing(sqlite3.connect(path)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        with database:
            yield database


def formats_of(path):
    if path.suffix != ".db":
        return [each for each in FILE_FORMATS if each.recognises(path)]
    with connect(path) as database:
        return [each for each in DATABASE_FORMATS if each.recognises(database)]


def fingerprints(path):
    [found] = formats_of(path)
    with connect(path) as database:
        return found.fingerprints(database)


def events_of(path, found=None, session_ids=None, **limits):
    [found] = [found] if found else formats_of(path)
    if path.suffix != ".db":
        return list(found.read(path, Limits(**limits)))
    with connect(path) as database:
        return list(found.read(database, session_ids or found.fingerprints(database), Limits(**limits)))


def read(*paths, **options):
    return collect(event for path in paths for event in events_of(path, **options))
