"""Droid keeps a file of lines for each session, and the session's running total of tokens in another beside it."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.droid.messages import DroidReader, DroidTally, time_of
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format, not_read
from agentlake_ingest.formats.records import Event, Json, Session
from agentlake_ingest.formats.values import as_text

AGENT = "droid"


class Droid(Format):
    name = AGENT
    title = "Factory Droid"
    places = (Place("~/.factory/sessions", {"FACTORY_HOME_OVERRIDE": "~"}),)
    lacks = "The tokens of each response: there is one total for a session. The git branch."
    reader = DroidReader
    tally = DroidTally

    def recognises(self, source: Input) -> bool:
        return any(map(_is_header, source.opening[:1]))

    def companions(self, path: Path) -> list[Path]:
        return [path.with_name(f"{Input(path, Limits()).stem}.settings.json")]

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        header = next(filter(_is_header, islice(source.records(), 1)), {})
        if (started := next(filter(None, map(time_of, source.records())), None)) is None:
            # A session in which nothing was said is common, and not worth a word.
            yield from (line for line in source.lines() if isinstance(line, Notice))
            if any("message" in record for record in source.records()):
                yield not_read("no record of the file has a valid timestamp")
            return
        settings, notices = source.companion(self.companions(source.path)[0].name)
        caller, forked_from = as_text(header.get("callingSessionId")), as_text(header.get("parent"))
        yield Session(
            id=as_text(header.get("id")) or source.stem,
            source_agent=f"{AGENT}/subagent" if caller else AGENT,
            # A fork opens with its parent's lines and has no time of its own, but must be the later of the two.
            created_at=started + bool(forked_from),
            project=as_text(header.get("cwd")) or UNKNOWN_PROJECT,
            parent_session_id=caller or forked_from,
            subagent=bool(caller),
            options={"source": {"adapter": AGENT, "raw_record": header, "settings": settings}},
        )
        yield from notices
        yield from (line for line in source.lines() if isinstance(line, Notice) or not _is_header(line.data))

    def home_of(self, record: Json, before: Json) -> str | None:
        return f"{record['id']}.jsonl" if _is_header(record) else None


def _is_header(record: Json) -> bool:
    named = as_text(record.get("id")) and not record.keys().isdisjoint(("title", "owner", "sessionTitle"))
    return record.get("type") == "session_start" and bool(named)
