"""The file that ``pond copy --to x.jsonl`` writes: each session, then its messages, each followed by its parts."""

import base64
from collections.abc import Collection, Iterator
from contextlib import suppress

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.copies.rows import CopyFormat, stored_message, stored_part, stored_session
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import skipped
from agentlake_ingest.formats.records import Event, Json, Part, Record, Session
from agentlake_ingest.formats.values import (
    UnreadableError,
    as_object,
    as_text,
    json_text,
    parse_time,
)

#: A part's other fields are those of its variant.
_PART_FIELDS = ("session_id", "id", "message_id", "ordinal", "provenance", "options", "type")


class PondCopy(CopyFormat):
    name = "pond"
    title = "pond's JSONL copy"
    rank = 10
    many_sessions = True

    def recognises(self, source: Input) -> bool:
        return any(
            record.get("kind") == "session" and "source_agent" in as_object(record.get("data"))
            for record in source.opening
        )

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        return _Reading().events(source)


class _Reading:
    def __init__(self) -> None:
        self._session: Session | None = None
        self._session_ids: set[str] = set()
        self._message_ids: set[str] = set()
        #: The message whose parts are being collected, with its time.
        self._message: tuple[Json, int] | None = None
        self._parts: list[Part] = []

    def events(self, source: Input) -> Iterator[Event]:
        for line in source.lines():
            if isinstance(line, Notice):
                yield line
                continue
            try:
                yield from self._add(line)
            except UnreadableError as error:
                yield skipped(line.line, str(error))
        yield from self._close_message()

    def _add(self, line: Record) -> Iterator[Event]:
        kind, row = line.data.get("kind"), as_object(line.data.get("data"))
        if kind == "part":
            self._add_part(row)
            return
        if kind not in ("session", "message"):
            raise UnreadableError("not a session, a message or a part")
        yield from self._close_message()
        time = parse_time(row.get("created_at" if kind == "session" else "timestamp"))
        if kind == "session":
            # The messages of a session that is refused must not join the one before it.
            self._session, self._message_ids = None, set()
            self._session = stored_session(_new_id(row, self._session_ids), time or 0, row)
            yield self._session
        else:
            if self._session is None or row.get("session_id", self._session.id) != self._session.id:
                raise UnreadableError("a message that does not follow its session")
            _new_id(row, self._message_ids)
            self._message = (row, self._session.created_at if time is None else time)
        if time is None:
            yield Notice(place="", line=line.line, message=f"the {kind}'s time is not valid")

    def _add_part(self, row: Json) -> None:
        if self._message is None or row.get("message_id") != self._message[0]["id"]:
            raise UnreadableError("a part that does not follow its message")
        if row.get("id") and any(part.id == row["id"] for part in self._parts):
            raise UnreadableError("its id repeats an earlier one")
        variant = {name: value for name, value in row.items() if name not in _PART_FIELDS}
        data = None
        if row.get("type") == "file":
            payload = as_object(variant.pop("data", None))
            variant["data_kind"], data = payload.get("kind"), _bytes_of(payload)
        columns = {name: row.get(name) for name in _PART_FIELDS}
        self._parts.append(stored_part(columns, variant, data))

    def _close_message(self) -> Iterator[Event]:
        if self._message:
            row, timestamp = self._message
            yield stored_message(row["id"], timestamp, row, self._parts)
        self._message, self._parts = None, []


def _new_id(row: Json, taken: set[str]) -> str:
    row_id = as_text(row.get("id"))
    if row_id is None or row_id in taken:
        raise UnreadableError("its id repeats an earlier one" if row_id else "it has no id")
    taken.add(row_id)
    return row_id


def _bytes_of(payload: Json) -> bytes:
    value = payload.get("value")
    if payload.get("kind") == "bytes":
        with suppress(TypeError, ValueError):
            return bytes(value) if type(value) is list else base64.b64decode(value or "", validate=True)
    return (value if type(value) is str else json_text(value)).encode()
