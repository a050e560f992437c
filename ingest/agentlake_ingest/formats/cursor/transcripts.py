"""Cursor's agent writes what was said and which tools were called, with no ids, results, model or tokens."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from agentlake_ingest.formats.chat import BlockReader
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import INJECTED, UNKNOWN_PROJECT, output_text, text_part
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Message, Part, Record, Session
from agentlake_ingest.formats.tally import raw_record
from agentlake_ingest.formats.values import as_object, as_objects, as_text, dig, folders_of, parse_time, path_text

AGENT = "cursor"

_FOLDER = "agent-transcripts"
_QUERY = re.compile(r"<user_query>\n?(.*?)\n?</user_query>", re.DOTALL)
_HARNESS = re.compile(r"\s*<(?:timestamp|system_\w+|user_info|attached_files|image_files|\w+_(?:skills|commands))>")
_HIDDEN = "[REDACTED]"
_TIME = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d+), (\d{4}),? (\d+):(\d\d)\s([AP])M \(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)"
)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
#: How far to look for a path that shows the project.
_SEARCHED_LINES = 200


def _time_of(data: Json) -> int | None:
    """Newer releases tell the model the time of each prompt, to the minute."""
    if data.get("role") != "user" or not (found := _TIME.search(output_text(dig(data, "message", "content")))):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups("")
    date = f"{year}-{_MONTHS.find(month) // 3 + 1:02}-{day:0>2}"
    return parse_time(f"{date}T{int(hour) % 12 + 12 * (half == 'P'):02}:{minute}{sign or '+'}{hours:0>2}:{minutes:0>2}")


class TranscriptReader(BlockReader):
    record_types = ("user", "assistant", "turn_ended")

    def type_of(self, record: Record) -> object:
        return record.data.get("role") or record.data.get("type")

    def add(self, record: Record) -> Iterable[Message]:
        role = self.type_of(record)
        parts = self.parts(role, dig(record.data, "message", "content"))
        for part in parts:
            if role == "assistant" and part.type == "text" and type(text := part.variant.get("text")) is str:
                part.variant["text"] = text.removesuffix(_HIDDEN).rstrip()
        return self.say(record, None, _time_of(record.data), role, [p for p in parts if p.variant.get("text") != ""])

    def typed(self, text: str) -> Iterator[Part]:
        pieces = _QUERY.split(text)
        if len(pieces) == 1 and not _HARNESS.match(text):
            pieces.insert(0, "")
        for number, piece in enumerate(pieces):
            if piece.strip():
                yield text_part(piece) if number % 2 else text_part(piece, INJECTED)


class TranscriptActivity(ComposedActivity):
    def observe(self, message: Message) -> None:
        data = raw_record(message)
        status, error = data.get("status"), data.get("error")
        if status == "aborted" or error == "User aborted request":
            self.event(message, "interruption")
        elif status == "error":
            self.api_error(message, error)


class TranscriptTally(ComposedTally):
    activity_type = TranscriptActivity
    times_results = False


class CursorTranscripts(Format):
    name = "cursor-transcripts"
    title = "Cursor's agent transcripts"
    places = (Place("~/.cursor/projects"),)
    lacks = (
        "Usage, the model and the results of calls, so that every call is `unfinished` and no edit is counted. Times"
        " are those of the prompts, to the minute, or else the file's."
    )
    unread = (
        (f"{_FOLDER}/*.txt", "it is a transcript of Cursor's in plain text, which is not read"),
        *(
            (f"{below}/store.db", "it is a chat of Cursor's command line, which is not read")
            for below in ("chats/*/*", "acp-sessions/*")
        ),
    )
    edited_by = "agent"
    reader = TranscriptReader
    tally = TranscriptTally

    def recognises(self, source: Input) -> bool:
        said = [each for each in source.opening if "type" not in each]
        if _FOLDER in source.path.absolute().parts:
            return any("role" in each or each.get("type") == "turn_ended" for each in source.opening)
        return bool(said) and all(
            each.keys() == {"role", "message"} and type(dig(each, "message", "content")) is list for each in said
        )

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        above = [path_text(each.name) for each in source.path.absolute().parents]
        slug = above[above.index(_FOLDER) + 1] if _FOLDER in above else None
        parent = above[1] if above[0] == "subagents" else None
        yield Session(
            id=source.stem,
            source_agent=f"{AGENT}/subagent" if parent else AGENT,
            created_at=next(filter(None, map(_time_of, islice(source.records(), _SEARCHED_LINES))), source.modified_at),
            project=_project(source, slug) if slug else UNKNOWN_PROJECT,
            parent_session_id=parent,
            subagent=bool(parent),
        )
        yield from source.lines()


def _project(source: Input, slug: str) -> str:
    """The slug cannot be decoded, but a path in a call can show the folder from which it was made."""
    blocks = (
        block
        for each in islice(source.records(), _SEARCHED_LINES)
        for block in as_objects(dig(each, "message", "content"))
    )
    for text in filter(as_text, (value for block in blocks for value in as_object(block.get("input")).values())):
        for folder in folders_of(text):
            if re.sub(r"[^a-z0-9]+", "-", folder.lower()).strip("-") == slug.lower():
                return folder
    return slug
