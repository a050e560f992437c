"""Reads the JSON files of opencode before 1.2. Its move to a database left them in place, and some were not copied."""

from collections.abc import Collection, Iterator
from pathlib import Path

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import skipped
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.opencode.messages import AGENT
from agentlake_ingest.formats.opencode.sessions import OpencodeFormat, session_of, time_of, with_spilled
from agentlake_ingest.formats.records import Event, Json, Record
from agentlake_ingest.formats.values import UnreadableError, as_text, dig, path_text


class OpencodeFiles(OpencodeFormat):
    """A session's file stands for those of its messages and their parts. The database's copy is the later one."""

    name = f"{AGENT}-files"
    title = "opencode before 1.2"
    places = tuple(Place(f"~/.local/share/{AGENT}/{folder}") for folder in ("storage/session", "project"))
    rank = OpencodeFormat.rank - 1
    patterns = ("ses_*.json",)

    def recognises(self, source: Input) -> bool:
        return source.path.parent.parent.name == "session" and source.stem.startswith("ses_")

    def companions(self, path: Path) -> list[Path]:
        """A new file shows in its folder. Only the latest message, and its parts, are rewritten in place."""
        folder = _messages_of(path)
        latest = _listed(folder)[-1:]
        parts = [_parts_of(path, message) for message in latest]
        return [folder, *latest, *parts, *(part for each in parts for part in _listed(each))]

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        notices: list[Notice] = []

        def load(path: Path) -> Json | None:
            try:
                if type(document := Input(path, source.limits).document) is dict:
                    return document
                raise UnreadableError("not a JSON object")
            except UnreadableError as error:
                notices.append(skipped(None, f"{path_text(path.name)}: {error}"))
                return None

        record = load(source.path) or {}
        columns = {"parent_id": record.get("parentID"), "time_created": dig(record, "time", "created")}
        session = session_of(as_text(record.get("id")) or source.stem, record, {**record, **columns}, source.limits)
        yield session
        # An id holds a time that wraps round every two years, so only the parts of one message sort by it.
        messages = [(path, load(path) or {}) for path in _listed(_messages_of(source.path))]
        for path, data in sorted(messages, key=lambda each: time_of(each[1], {}, session)):
            parts = [(_id(each), part) for each in _listed(_parts_of(source.path, path)) if (part := load(each))]
            row = {"id": _id(path), "time": time_of(data, {}, session), "parts": parts}
            message = Record(0, {**data, "id": row["id"], "sessionID": session.id}, row)
            yield from with_spilled(message, source.path.parent.parent.parent.parent, source.limits)
        yield from notices


def _root(session: Path) -> Path:
    """The first releases kept everything below ``session``, with the sessions themselves in ``info``."""
    return session.parent.parent if session.parent.name == "info" else session.parent.parent.parent


def _messages_of(session: Path) -> Path:
    return _root(session) / "message" / _id(session)


def _parts_of(session: Path, message: Path) -> Path:
    return _root(session) / "part" / (_id(session) if session.parent.name == "info" else "") / _id(message)


def _id(path: Path) -> str:
    return path_text(path.name.partition(".")[0])


def _listed(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.json*") if not path.name.startswith("._"))
