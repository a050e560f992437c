"""Reads the database of Hermes Agent. A session's parent delegated to it, was branched, or was compressed into it."""

from collections.abc import Iterator

from agentlake_ingest.formats.hermes.messages import HermesReader, time_of
from agentlake_ingest.formats.hermes.tally import HermesTally
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import UNIX, WINDOWS, Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.records import Event, Json, Record, Session
from agentlake_ingest.formats.sqlite_rows import cell_json
from agentlake_ingest.formats.tabled import TabledFormat
from agentlake_ingest.formats.values import as_object, as_text, json_or_text

AGENT = "hermes"

#: These may hold a key or an address with one, or say where a chat is routed.
_LEFT_OUT = ("billing_base_url", "model_config", "origin_json", "session_key")
_OLD = "an older Hermes wrote it beside state.db, which is read instead"


class Hermes(TabledFormat):
    name = AGENT
    title = "Hermes Agent"
    places = tuple(
        Place(f"{home}/{profile}state.db", {"HERMES_HOME": home}, systems)
        for home, systems in (("~/.hermes", UNIX), ("%LOCALAPPDATA%/hermes", WINDOWS))
        for profile in ("", "profiles/*/")
    )
    lacks = "The tokens of each response: there is one total for each model of a session. The project of a chat."
    unread = tuple((f"sessions/{name}", _OLD) for name in ("20[0-9]*_[0-9]*_*.jsonl", "session_20[0-9]*_*.json"))
    usage_table = "session_model_usage"
    reader = HermesReader
    tally = HermesTally

    def recognises(self, source: Input) -> bool:
        sessions, messages, _ = self.tables(source)
        return sessions.has("source", "started_at") and messages.has("role", "tool_calls", "tool_call_id", "timestamp")

    def session_events(
        self, source: Input, key: str, header: Json, messages: Iterator[Json], usage: list[Json]
    ) -> Iterator[Event]:
        config = as_object(json_or_text(header.get("model_config"), source.limits))
        delegator, branched = as_text(config.get("_delegate_from")), as_text(config.get("_branched_from"))
        line = _ancestry(source, key, header)
        # A subagent that is compressed goes on in another session.
        subagent = bool(delegator) or (header.get("source") == "subagent" and not branched)
        kept = {"raw_record": _without_settings(header), "usage": list(map(_without_settings, usage))}
        yield Session(
            id=key,
            source_agent=f"{AGENT}/subagent" if subagent else AGENT,
            created_at=time_of(header.get("started_at")) or 0,
            project=next(filter(as_text, line.values()), None) or UNKNOWN_PROJECT,
            parent_session_id=as_text(header.get("parent_session_id")) or delegator or branched,
            subagent=subagent,
            options={"source": {"adapter": AGENT, **kept, "family": list(line)[-1]}},
        )
        yield from (Record(number, row) for number, row in enumerate(messages, 1))


def _without_settings(row: Json) -> Json:
    return {name: value for name, value in row.items() if name not in _LEFT_OUT}


def _ancestry(source: Input, key: str, header: Json) -> Json:
    """The session and those above it, each with its folder, which a subagent does not record."""
    line, parent = {key: header.get("cwd")}, as_text(header.get("parent_session_id"))
    while parent and parent not in line:
        found = source.database.execute("SELECT * FROM sessions WHERE id = ?", [parent])
        row = dict(zip((column[0] for column in found.description), found.fetchone() or (), strict=False))
        line[parent], parent = cell_json(row.get("cwd")), as_text(row.get("parent_session_id"))
    return line
