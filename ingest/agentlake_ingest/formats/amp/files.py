"""Amp keeps each thread in one JSON document, which ``amp threads export`` also prints."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import unquote

from agentlake_ingest.formats.amp.messages import AmpReader, AmpTally, tree_of
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format, not_read
from agentlake_ingest.formats.records import Event, Record, Session
from agentlake_ingest.formats.values import as_list, as_object, as_text, dig, parse_time, time_from_millis

AGENT = "amp"

_MARK = re.compile(rb'"id"\s*:\s*"T-[0-9a-f]{8}-')
_FILE_URL = re.compile(r"^file://(?:/(?=[A-Za-z]:))?")
_STUB = "the thread has no messages here; if they are on Amp's server, sync what `amp threads export` prints"


class Amp(Format):
    name = AGENT
    title = "Amp"
    places = (Place("~/.local/share/amp/threads"),)
    lacks = "The tokens of subagents and the durations of calls. Recent releases may keep threads on Amp's server."
    patterns = ("*.json",)
    edited_by = "agent"
    reader = AmpReader
    tally = AmpTally

    def recognises(self, source: Input) -> bool:
        if not ((source.stem.startswith("T-") or _MARK.search(source.head)) and source.is_document):
            return False
        thread = as_object(source.document)
        return (as_text(thread.get("id")) or "").startswith("T-") and "v" in thread and "created" in thread

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        header = {name: value for name, value in source.document.items() if name != "messages"}
        if not (messages := as_list(source.document.get("messages"))):
            yield not_read(_STUB)
            return
        for identifying in ("installationID", "deviceFingerprint"):
            as_object(dig(header, "env", "initial", "platform")).pop(identifying, None)
        main = as_text(header.get("mainThreadID"))
        related = (as_object(each) for each in as_list(header.get("relationships")))
        forked = (each.get("threadID") for each in related if (each.get("type"), each.get("role")) == ("fork", "child"))
        yield Session(
            id=header["id"],
            source_agent=f"{AGENT}/subagent" if main else AGENT,
            created_at=time_from_millis(header["created"]) or parse_time(header["created"]) or 0,
            project=_FILE_URL.sub("", unquote(as_text(tree_of(header).get("uri")) or "")) or UNKNOWN_PROJECT,
            parent_session_id=main or as_text(header.get("originThreadID") or next(forked, None)),
            subagent=bool(main),
            options={"source": {"adapter": AGENT, "raw_record": header}},
        )
        yield from (Record(number, as_object(each)) for number, each in enumerate(messages, 1))
