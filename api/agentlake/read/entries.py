"""Reads the text of an outline's entries: to render a few of them, or to find words in all."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from agentlake.read import Reader
from agentlake.read.outline import EVENTS, Entry, typed_text
from agentlake.read.rendering import Element, Node, text_of, wrapped
from agentlake.read.rendering.calls import Call, brief, output_of, with_cause
from agentlake.read.rendering.texts import markdown, plain, terminal, typed
from agentlake.read.rendering.values import images_in, picture, spelled
from agentlake.read.sessions import has_column
from agentlake.read.snippets import best_match, matches_of_substring, matches_of_words
from agentlake_engine.search.terminal import as_shown, without_escapes

#: Of a longer text, the two ends and the best match are shown until all of it is asked for.
SHOWN_CHARACTERS = 200_000
#: Past this many in one entry, only the matches from the best one on are marked.
_MARKS = 2000
_DRAWN_AS = {"prompt": lambda text: typed(typed_text(text)), "reply": markdown, "thought": markdown}
_TAG = re.compile(r"\s*<([a-z_-]+)>")

_PARTS = """
    SELECT message_id, id, type, tool_name, is_failure, variant_data::VARCHAR, {options} FROM core.parts
    WHERE session_id = ? AND {condition}"""
_RECORDS = "SELECT message_id, content, options::VARCHAR FROM core.messages WHERE session_id = ? AND {condition}"
_PROMPTS = "SELECT message_id, prompt FROM core.turns WHERE session_id = ?"
_AMONG = "message_id IN (SELECT unnest(?::VARCHAR[]))"


class Wanted(msgspec.Struct):
    entry: Entry
    #: Also what is under its line. What a person or the agent said has no line, and always comes whole.
    open: bool = False
    #: However long it is.
    whole: bool = False
    #: A search to mark in it.
    words: str | None = None
    substring: str | None = None

    @property
    def marks(self) -> bool:
        return bool(self.words or self.substring)


class Rendered(msgspec.Struct, omit_defaults=True):
    label: str = ""
    line: list[Node] = []
    body: list[Node] | None = None


class Part(NamedTuple):
    type: str
    tool: str | None
    failed: bool | None
    variant: Any
    options: Any


class Stored(NamedTuple):
    """The rows behind one entry."""

    parts: list[Part]
    result: Part | None
    content: str | None
    options: Any

    @property
    def record(self) -> str:
        return _record_text(self.content, self.options)

    @property
    def images(self) -> list[str]:
        """Each as a ``data:`` address."""
        holders = [each for part in (*self.parts, self.result) if part for each in (part.variant, part.options)]
        return images_in(holders, any(part.type == "file" for part in self.parts) and self.options)

    def call(self, project: str) -> Call | None:
        calls = (
            Call(each.tool or "", field_of(each, "params"), project) for each in self.parts if each.type == "tool_call"
        )
        return next(calls, None)


def render(
    lake: Reader, session: str, wanted: Sequence[Wanted], *, project: str = "", styled: bool = True
) -> list[Rendered]:
    """Paths are shown from ``project`` on. Unless ``styled``, every text is given just as it is stored."""
    rows = zip(wanted, stored_rows(lake, session, wanted), strict=True)
    return [rendered_entry(each, stored, project, styled) for each, stored in rows]


def stored_rows(lake: Reader, session: str, wanted: Sequence[Wanted]) -> list[Stored]:
    lake = lake.pinned()
    messages = {each.entry.message for each in wanted}
    messages |= {each.entry.result[0] for each in wanted if each.entry.result and each.open}
    # Only the options have the signature of a thought, and only the raw record has an image's bytes.
    options = "if(type = 'reasoning' OR contains(options, 'data:image/'), options::VARCHAR, NULL)"
    parts = _parts(lake, _PARTS.format(options=options, condition=_AMONG), [session, sorted(messages)])
    raw = {message for (message, _), part in parts.items() if part.type == "file"}
    raw |= {each.entry.message for each in wanted if each.entry.kind in ("record", "event")}
    records = _records(lake, _RECORDS.format(condition=_AMONG), [session, sorted(raw)]) if raw else {}

    def stored(entry: Entry) -> Stored:
        # A sync may have changed the session since its outline was read.
        own = [parts[entry.message, part] for part in entry.parts if (entry.message, part) in parts]
        own = [_typed_part(entry.text)] if entry.text else own
        return Stored(own, parts.get(entry.result or ("", "")), *records.get(entry.message, (None, None)))

    return [stored(each.entry) for each in wanted]


def find(lake: Reader, session: str, text: str, *, records: bool = False) -> list[tuple[str, str | None]]:
    """Each message and part that has the text, in any case and with any spacing. A record or a turn has no part."""
    lake, words = lake.pinned(), re.findall(r"\w+", text.lower())

    def has_text(part: Part) -> bool:
        readable = without_escapes(said_in(part))
        if matches_of_substring(readable, text):
            return True
        # The words may be next to each other only once Markdown's signs are gone.
        may = part.type in ("text", "reasoning") and len(words) > 1 and all(word in readable.lower() for word in words)
        return may and bool(matches_of_substring(text_of([markdown(readable)]), text))

    parts = _parts(lake, _PARTS.format(options="NULL", condition="true"), [session])
    raw = _records(lake, _RECORDS.format(condition="role = 'system'"), [session]) if records else {}
    prompts = lake.sql(_PROMPTS, [session]).fetchall() if has_column(lake.manifest, "turns", "prompt") else []
    return [
        *(key for key, part in parts.items() if has_text(part)),
        *((key, None) for key, prompt in prompts if has_text(_typed_part(prompt))),
        *((key, None) for key, record in raw.items() if matches_of_substring(_record_text(*record), text)),
    ]


def _typed_part(text: str) -> Part:
    return Part("text", None, None, {"text": text}, None)


def _parts(lake: Reader, sql: str, params: list[Any]) -> dict[tuple[str, str], Part]:
    decode = msgspec.json.decode
    return {
        (message, part): Part(kind, tool, failed, decode(variant), options and decode(options))
        for message, part, kind, tool, failed, variant, options in lake.sql(sql, params).fetchall()
    }


def _records(lake: Reader, sql: str, params: list[Any]) -> dict[str, tuple[str | None, Any]]:
    return {key: (content, msgspec.json.decode(options)) for key, content, options in lake.sql(sql, params).fetchall()}


def rendered_entry(wanted: Wanted, stored: Stored, project: str, styled: bool) -> Rendered:
    entry, call = wanted.entry, stored.call(project)
    rendered = heading_of(entry, stored, call)
    if not wanted.open and entry.kind not in ("prompt", "reply"):
        return rendered
    texts = [_stored_text(part) for part in (*stored.parts, stored.result) if part] or [stored.record]
    if not wanted.whole and sum(map(len, texts)) > SHOWN_CHARACTERS:
        texts = [*map(as_shown, texts)] if styled else texts
        body = [node for text in texts for node in _excerpt(text, wanted)]
    elif styled:
        body = _body(entry, stored, call)
        # A match may be in what the styled form leaves out, such as a link's address or a line that was drawn over.
        unseen = wanted.marks and not _matches(text_of(body), wanted)
        if unseen and _matches(without_escapes("\n".join(texts)), wanted):
            body = [plain(without_escapes(text).replace("\r", "\n")) for text in texts]
    else:
        body = [*map(plain, texts)]
    rendered.body = [*_marked(body, wanted), *map(picture, stored.images)]
    return rendered


def heading_of(entry: Entry, stored: Stored, call: Call | None) -> Rendered:
    if entry.kind in ("prompt", "reply"):
        return Rendered()
    tool = next((part.tool for part in stored.parts if part.tool), "Tool")
    if call:
        polled = entry.use and entry.use.polled
        return Rendered(tool, [Element("code", [brief(polled)])] if polled else call.line())
    text = as_shown(next(map(said_in, stored.parts), stored.content or "")[:1000])
    if entry.kind == "event":
        return Rendered(EVENTS.get(stored.content or "", "Interrupted by the user"))
    label = {"thought": "Thinking", "result": f"{tool} result", "record": "Record"}.get(entry.kind, "Context")
    if entry.kind == "context" and (tag := _TAG.match(text)):
        label, text = re.sub("[_-]", " ", tag[1]).capitalize(), re.sub(r"</?[a-z_-]+>", " ", text)
    if entry.kind == "record" and not text:
        text = " ".join(re.findall(r"^ {0,2}type: (.+)", stored.record, re.MULTILINE)[::-1])
    return Rendered(label, [Element("span", [brief(text.replace("**", ""))])])


def _body(entry: Entry, stored: Stored, call: Call | None) -> list[Node]:
    if call:
        arguments = Element("div.input", call.arguments())
        return [arguments, _output(entry, stored.result, call)] if stored.result else [arguments]
    draw = _DRAWN_AS.get(entry.kind, terminal)
    files = [part for part in stored.parts if part.type == "file"]
    drawn: list[Node] = [*(draw(said_in(part)) for part in stored.parts if part not in files), *map(_file, files)]
    return drawn or [plain(stored.record)]


def _output(entry: Entry, result: Part, call: Call) -> Element:
    text, error = said_in(result).strip("\n"), entry.use and entry.use.outcome == "error" and (entry.use.error or " ")
    if not text.strip():
        # Codex may tell the cause only in a record of its own.
        return Element("div.output", [Element("p.nothing.cause" if error else "p.nothing", ["No output"])])
    nodes: list[Node] = [call.output(text, bool(error or result.failed))]
    return Element("div.output", with_cause(nodes, error) if error else nodes)


def _file(part: Part) -> Element:
    return Element("p.attachment", [file_label(part)])


def file_label(part: Part) -> str:
    name, kind = (field_of(part, key) for key in ("file_name", "media_type"))
    return " · ".join(str(each) for each in (name, kind) if each) or "A file"


def said_in(part: Part) -> str:
    """What it says to a reader."""
    if part.type == "tool_result":
        return output_of(field_of(part, "result"))
    text = _stored_text(part)
    if part.type == "reasoning" and text.startswith("{"):
        # Codex's is a whole record, most of it encrypted.
        with suppress(msgspec.DecodeError, KeyError, TypeError):
            return "\n\n".join(piece["text"] for piece in msgspec.json.decode(text)["summary"])
    return text


def _stored_text(part: Part) -> str:
    key = {"text": "text", "reasoning": "text", "tool_call": "params", "tool_result": "result"}.get(part.type)
    value = field_of(part, key) if key else part.variant
    return "" if value is None else spelled(value)


def _record_text(content: str | None, options: Any) -> str:
    match options:
        case {"source": {"raw_record": record}}:
            return spelled(record)
    return content or ""


def field_of(part: Part, name: str) -> Any:
    return part.variant.get(name) if isinstance(part.variant, dict) else None


def _matches(text: str, wanted: Wanted) -> list[re.Match[str]]:
    return matches_of_words(text, wanted.words) if wanted.words else matches_of_substring(text, wanted.substring or "")


def _marked(nodes: list[Node], wanted: Wanted) -> list[Node]:
    if not wanted.marks or not (matches := _matches(text_of(nodes), wanted)):
        return nodes
    best = best_match(matches)
    matches = matches if len(matches) <= _MARKS else matches[matches.index(best) :][:_MARKS]
    selectors = ["mark.best" if each is best else "mark" for each in matches]
    return wrapped(nodes, [each.span() for each in matches], selectors)


def _excerpt(text: str, wanted: Wanted) -> list[Node]:
    """Each gap says how many characters it stands for."""
    reach, matches = SHOWN_CHARACTERS // 10, _matches(text, wanted)
    nodes: list[Node] = []
    done = 0
    for centre in (0, *([best_match(matches).start()] if matches else []), len(text)):
        start, end = max(centre - reach, done), min(centre + reach, len(text))
        if start > done:
            nodes.append(Element("p.left-out", [], {"data-characters": str(start - done)}))
        if end > start:
            nodes.append(plain(text[start:end]))
        done = end
    return nodes
