"""Reads Goose's database. A fork copies a session's messages, but not the ledger of what their responses spent."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.goose.messages import LEDGER, GooseReader, GooseTally, time_of
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import UNIX, WINDOWS, Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.records import Event, Json, Record, Session
from agentlake_ingest.formats.sqlite_rows import cell_json, cell_text
from agentlake_ingest.formats.tabled import TabledFormat
from agentlake_ingest.formats.values import as_int, as_text, dig, json_or_text, parse_time

AGENT = "goose"

#: The others, such as ``extension_data``, hold the settings of extensions, with their headers and variables.
_SESSION_COLUMNS = re.compile(
    r"id|name|description|session_type|working_dir|(?:created|updated|archived)_at|\w+_tokens|accumulated_cost"
    r"|provider_name|goose_mode|(?:schedule|project|parent_session)_id"
)
_OLD = "Goose wrote it before 1.10, and later releases import such files into the database that is read"


class Goose(TabledFormat):
    name = AGENT
    title = "Goose"
    places = tuple(
        Place(f"{data}/sessions/sessions.db", {"GOOSE_PATH_ROOT/data": data}, systems)
        for data, systems in (
            ("~/.local/share/goose", UNIX),
            ("%APPDATA%/Block/goose/data", WINDOWS),
        )
    )
    lacks = "The request that names a session, the parent of a fork, the git branch and the durations of calls."
    unread = (("sessions/20[0-9][0-9][01][0-9][0-3][0-9]_[0-9][0-9][0-9][0-9][0-9][0-9].jsonl", _OLD),)
    usage_table = LEDGER
    reader = GooseReader
    tally = GooseTally

    def recognises(self, source: Input) -> bool:
        sessions, messages, _ = self.tables(source)
        return sessions.has("working_dir") and messages.has("content_json", "role")

    def sessions(self, source: Input) -> dict[str, str]:
        names = self._names(source)
        return {names.get(key, key): digest for key, digest in super().sessions(source).items()}

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        names = self._names(source)
        keys = {name: key for key, name in names.items()}
        for event in super().read(source, [keys.get(name, name) for name in wanted or ()]):
            if isinstance(event, Session):
                parent = event.parent_session_id
                event.id, event.parent_session_id = names.get(event.id, event.id), parent and names.get(parent, parent)
            yield event

    def _names(self, source: Input) -> dict[str, str]:
        """Goose numbers each day's sessions from 1 on every machine, so the time of day is added to such an id."""
        created = "created_at" if self.tables(source)[0].has("created_at") else "NULL"
        names = {}
        for key, time in source.database.execute(f"SELECT id, {created} FROM sessions"):
            if re.fullmatch(r"\d{8}_\d{1,5}", key := cell_text(key)):
                names[key] = f"{key}-{re.sub('[^0-9]', '', cell_text(cell_json(time)))[8:14] or 0}"
        return names

    def session_events(
        self, source: Input, key: str, header: Json, messages: Iterator[Json], usage: list[Json]
    ) -> Iterator[Event]:
        rows = sorted(messages, key=lambda row: time_of(row) or 0)
        model = dig(json_or_text(header.get("model_config_json"), source.limits), "model_name")
        subagent = header.get("session_type") == "sub_agent"
        record = {name: value for name, value in header.items() if _SESSION_COLUMNS.fullmatch(name)}
        yield Session(
            id=key,
            source_agent=f"{AGENT}/sub-agent" if subagent else AGENT,
            created_at=parse_time(header.get("created_at")) or next(filter(None, map(time_of, rows)), 0),
            project=as_text(header.get("working_dir")) or UNKNOWN_PROJECT,
            parent_session_id=as_text(header.get("parent_session_id")),
            subagent=subagent,
            options={"source": {"adapter": AGENT, "raw_record": record, "model": as_text(model)}},
        )
        for row in rows:
            # These two change when Goose deletes a conversation and inserts it again.
            row.pop("id", None), row.pop("timestamp", None)
            for name in row.keys() & {"content_json", "metadata_json"}:
                row[name] = json_or_text(row[name], source.limits)
            if type(row.get("content_json")) is not list:
                yield Notice(place="messages.content_json", message=f"not a JSON list in {key}; stored as it is")
        yield from (Record(number, *each) for number, each in enumerate(_with_ledger(rows, usage), 1))


def _with_ledger(rows: list[Json], ledger: list[Json]) -> Iterator[tuple[Json, Json]]:
    """Each entry follows the response with its counts, or else the last message before it. Times are whole seconds."""
    responses: dict[object, list[int]] = defaultdict(list)
    for position, row in enumerate(rows):
        used = dig(row, "metadata_json", "usage")
        responses[as_int(dig(used, "inputTokens")), as_int(dig(used, "outputTokens"))].append(position)
    following: dict[int, list[Json]] = defaultdict(list)
    times = [time_of(row) or 0 for row in rows]
    for entry in ledger:
        counts = as_int(entry.get("input_tokens")), as_int(entry.get("output_tokens"))
        same, time = responses[counts] if any(counts) else [], time_of(entry) or 0
        _, position = min(
            ((abs(times[each] - time), each) for each in same), default=(0, bisect_right(times, time) - 1)
        )
        following[position].append(entry)
    for position in range(-1, len(rows)):
        yield from [(rows[position], {})] if position >= 0 else ()
        yield from ((entry, {"table": LEDGER}) for entry in following[position])
