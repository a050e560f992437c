"""Runs a reader, and holds whatever it yields to the promises that every reader makes."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import msgspec
import orjson

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.records import Message, Session, ToolUse, Usage
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.formats.swarm.logs import read_swarm_session
from agentlake_ingest.pipeline.reading import mapped

COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")
DATABASE_SUFFIXES = (".db", ".vscdb", ".sqlite")


@dataclass
class Reading:
    sessions: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    uses: list = field(default_factory=list)
    usages: list = field(default_factory=list)
    activity: list = field(default_factory=list)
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
        return sum({usage.key: usage.total_tokens or 0 for usage in self.usages}.values())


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
        lists.get(type(event), reading.activity).append(event)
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


@contextmanager
def opened(path, **limits):
    if path.suffix not in DATABASE_SUFFIXES:
        yield Input(path, Limits(**limits))
        return
    with connect(path) as database:
        yield Input(path, Limits(**limits), database)


def formats_of(path):
    with opened(path) as source:
        reads = "database" if source.connection else "file"
        return [each for each in installed_formats().values() if each.reads == reads and each.recognises(source)]


def fingerprints(path):
    [found] = formats_of(path)
    with opened(path) as source:
        return found.sessions(source)


def with_facts(found, events, limits=None):
    """Each session's messages, as the format's reader makes them, and then what its tally counts."""
    limits, sessions, own = limits or Limits(), {}, []
    before = own
    for event in events:
        own = sessions.setdefault(event.id, []) if isinstance(event, Session) else own
        own.append(event)
    yield from before
    for own in sessions.values():
        tally, facts = found.tally_of(own[0])(own[0], limits), []
        for event in mapped(found, own, limits):
            yield event
            facts += tally.add(event) if isinstance(event, Message) else []
        yield from (*facts, *tally.finish())


def events_of(path, found=None, session_ids=None, **limits):
    [found] = [found] if found else formats_of(path)
    with opened(path, **limits) as source:
        return list(with_facts(found, found.read(source, session_ids or found.sessions(source)), source.limits))


def read(*paths, **options):
    return collect(event for path in paths for event in events_of(path, **options))


def read_log(session_id, rows):
    """agent-swarm's rows are read from the store, and not from a file."""
    return collect(with_facts(installed_formats()["agent-swarm"], read_swarm_session(session_id, rows, Limits())))


def prompts(reading):
    return [fact.prompt for fact in reading.activity if fact.table == "#prompts"]


def events(reading):
    return [(fact.kind, fact.detail) for fact in reading.activity if fact.table == "session_events"]


def edits(reading):
    found = (fact for fact in reading.activity if fact.table == "#edits")
    return [(fact.path, fact.op, fact.lines_added, fact.lines_removed) for fact in found]
