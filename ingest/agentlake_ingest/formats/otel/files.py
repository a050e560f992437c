"""Sorts the spans of a file into sessions. Children come before their parents, and a trace spans lines and files."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import skipped
from agentlake_ingest.formats.otel.conversation import OtelReader, OtelTally
from agentlake_ingest.formats.otel.spans import Kind, Span, ancestors, attributes_of, first_of
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Record, Session
from agentlake_ingest.formats.values import as_list, as_object, as_objects, as_text, dig

NAME = "otel"

_MARK = re.compile(rb'"(?:resourceSpans|scopeSpans|instrumentationLibrarySpans)"\s*:\s*\[')
#: Of a resource's attributes, these are stored. Others hold command lines and the like.
_RESOURCE = ("service.name", "service.version", "service.namespace", "process.working_directory", "host.name")


class Sighting(NamedTuple):
    """As much of a span as it takes to place it."""

    parent: str
    start: int
    conversation: str | None
    #: The conversation that it says started its own.
    caller: str | None
    kind: Kind | None
    #: It shows that its trace is an agent's, even if the spans that did the work are in another file.
    is_telling: bool
    resource: Json


class Otel(Format):
    name = NAME
    title = "OpenTelemetry GenAI and OpenInference spans, in OTLP JSON"
    lacks = "What was said, unless the spans carry it. Exit codes, the title, the git branch and usually the project."
    rank = 4
    patterns = ("*.json", "*.jsonl", "*.ndjson")
    many_sessions = True
    in_pieces = True
    edited_by = "agent"
    reader = OtelReader
    tally = OtelTally

    def recognises(self, source: Input) -> bool:
        return source.holds(_MARK, _is_export)

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        """It goes through the file twice, so as not to hold the spans."""
        seen: dict[str, Sighting] = {}
        for each in _spans(source):
            if isinstance(each, Notice):
                yield each
            else:
                span, resource = each
                conversation = span.conversation or as_text(first_of(resource, "session.id", "gen_ai.conversation.id"))
                caller = as_text(span.get("pydantic_ai.root_conversation_id"))
                is_telling = bool(span.kind or span.operation or span.get("gen_ai.conversation.id"))
                seen[span.key] = Sighting(
                    span.parent, span.start, conversation, caller, span.kind, is_telling, resource
                )
        homes = _homes(seen)
        if others := len(seen) - len(homes):
            why = "skipped: a span of a trace that has no model, tool or agent"
            yield Notice(place="", message=why, count=others)
        sessions, numbers, current = _sessions(seen, homes), Counter[str](), None
        for each in _spans(source):
            if not isinstance(each, Notice) and (home := homes.get(each[0].key)):
                if home != current:
                    yield sessions[current := home]
                numbers[home] += 1
                yield Record(numbers[home], each[0].record)


def _batches(export: Json) -> list[Json]:
    """Tempo has other names, and may wrap the whole."""
    inner = as_object(export.get("trace")) or export
    return as_objects(inner.get("resourceSpans") or inner.get("batches"))


def _scopes(batch: Json) -> list[Json]:
    return as_objects(batch.get("scopeSpans") or batch.get("instrumentationLibrarySpans"))


def _is_export(export: Json) -> bool:
    return any(map(_scopes, _batches(export)))


def _spans(source: Input) -> Iterator[tuple[Span, Json] | Notice]:
    for line in source.documents(_is_export):
        if isinstance(line, Notice):
            yield line
            continue
        if not _is_export(line.data) and "resourceSpans" not in line.data:
            yield Notice(place="", message="skipped: a record that holds no spans, such as one of logs or metrics")
        for batch in _batches(line.data):
            attributes = attributes_of(dig(batch, "resource"))
            resource = {name: attributes[name] for name in (*_RESOURCE, "session.id") if name in attributes}
            for record in (record for scope in _scopes(batch) for record in as_list(scope.get("spans"))):
                span = Span(as_object(record))
                yield (span, resource) if span.id and span.trace else skipped(line.line, "a span without its ids")


def _homes(seen: dict[str, Sighting]) -> dict[str, str]:
    """A span is in its own conversation, or its nearest ancestor's, or its trace's first. Or else the trace is one."""
    traces: dict[str, list[str]] = defaultdict(list)
    for key in sorted(seen, key=lambda key: seen[key].start):
        traces[key.partition(" ")[0]].append(key)
    parents, homes = {key: each.parent for key, each in seen.items()}, {}
    for trace, keys in traces.items():
        if any(seen[key].is_telling for key in keys):
            usual = next(filter(None, (seen[key].conversation for key in keys)), trace)
            for key in keys:
                stated = (seen[each].conversation for each in ancestors(key, parents, itself=True))
                homes[key] = next(filter(None, stated), usual)
    return homes


def _sessions(seen: dict[str, Sighting], homes: dict[str, str]) -> dict[str, Session]:
    members: dict[str, list[Sighting]] = defaultdict(list)
    for key, home in homes.items():
        members[home].append(seen[key])
    sessions = {}
    for home, spans in members.items():
        spans.sort(key=lambda span: span.start)
        resource = next((span for span in spans if span.kind == "model"), spans[0]).resource
        service = as_text(resource.get("service.name")) or ""
        agent = NAME if not service or service.startswith("unknown_service") else service.replace("/", "-")
        callers = (homes.get(spans[0].parent), *(span.caller for span in spans))
        parent = next((caller for caller in callers if caller and caller != home), None)
        sessions[home] = Session(
            id=home,
            source_agent=f"{agent}/subagent" if parent else agent,
            created_at=next(filter(None, (span.start for span in spans)), 0),
            project=as_text(resource.get("process.working_directory")) or agent,
            parent_session_id=parent,
            subagent=bool(parent),
            options={"source": {"adapter": NAME, "resource": resource}},
        )
    return sessions
