"""Hits, transcripts and the schema as lines. Each surface adds its own last words on what to ask for next."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

from agentlake.read.schema import MacroInfo, TableInfo
from agentlake.read.search import Hit, Hits
from agentlake.read.transcript import Transcript, TranscriptPart
from agentlake.terminal import one_line, printable
from agentlake.text.tables import counted, render_table, wrapped
from agentlake_engine.search.terminal import as_shown
from agentlake_engine.store.manifest import CORE

#: Of a tool's call or result, or of reasoning. What was said is never clipped.
BODY_CHARACTERS = 1500

PARTIAL = "No hit has all the words. These are the best partial matches."

_MARKED, _PLAIN = "\x1b[1;33m", "\x1b[0m"


def hits_shown(found: Hits, by: str) -> str:
    unit = "sessions" if by == "session" else "partial matches" if found.partial else "hits"
    return f"{len(found.hits):,} of {found.total:,} {unit}"


def hit_lines(hit: Hit, *, colour: bool = False) -> Iterator[str]:
    score = "" if hit.score is None else f"{hit.score:.2f}"
    facts = (f"{hit.timestamp:%Y-%m-%d %H:%M}", hit.kind, hit.tool_name, hit.source_agent, hit.project, score)
    yield one_line("  ".join(filter(None, facts)))
    pieces, position = [], 0
    for start, stop in hit.highlights if colour else ():
        pieces += [one_line(hit.snippet[position:start]), _MARKED, one_line(hit.snippet[start:stop]), _PLAIN]
        position = stop
    yield "".join(["  ", *pieces, one_line(hit.snippet[position:])])
    # A Claude Code subagent's id already begins with its root's.
    root = "" if hit.session_id.startswith(hit.root_session_id or "") else f"  root {hit.root_session_id}"
    yield one_line(f"  session {hit.session_id}  message {hit.message_id}{root}") + "\n"


def transcript_lines(transcript: Transcript, *, full: bool, how_to_unclip: str) -> Iterator[str]:
    session = transcript.session
    yield one_line(f"Session {session.session_id}")
    yield one_line(f"{session.source_agent} in {session.project}, started {session.created_at:%Y-%m-%d %H:%M:%S} UTC")
    if session.parent_session_id:
        yield one_line(f"Parent: {session.parent_session_id}")
    for child in transcript.children:
        yield one_line(f"{child.kind.capitalize()}: {child.session_id} ({child.source_agent})")
    for message in transcript.messages:
        yield "\n" + one_line(f"[{message.timestamp:%Y-%m-%d %H:%M:%S}] {message.role}  ({message.message_id})")
        if message.content:
            yield _indented(as_shown(message.content), "  ")
        for part in message.parts:
            yield from _part_lines(part, None if full else how_to_unclip)
    first, last = transcript.offset + 1, transcript.offset + len(transcript.messages)
    span = f"Messages {first:,} to {last:,}" if transcript.messages else "No messages"
    yield f"\n{span} of {transcript.total:,}{'' if full else f'; {how_to_unclip} adds system messages'}."


def schema_lines(tables: list[TableInfo], macros: list[MacroInfo], width: int) -> Iterator[str]:
    for heading, group in groupby(tables, key=_heading):
        yield heading
        for table in group:
            yield f"\n  {_title(table)}"
            for by_name, columns in groupby(sorted(table.columns, key=lambda c: c.by_name), lambda c: c.by_name):
                names = ", ".join(f"{column.name}{'*' * column.indexed}" for column in columns)
                yield wrapped(f"By name: {names}" if by_name else names, width, "    ")
            yield from (wrapped(note, width, "    - ") for note in table.notes)
        yield ""
    if macros:
        yield "Macros"
        for macro in macros:
            yield f"\n  {'FROM ' * (macro.kind == 'table macro')}{one_line(macro.signature)}"
            yield from [wrapped(macro.note, width, "    - ")] * bool(macro.note)
        yield ""
    yield wrapped("* is indexed for contains_tokens, fts(), LIKE and contains.", width)
    if any(column.by_name for table in tables for column in table.columns):
        yield wrapped("A column by name is there when a query names it, and absent from SELECT *.", width)


def table_lines(table: TableInfo, width: int) -> Iterator[str]:
    yield f"{_title(table)}\n"
    rows = [(c.name, c.type, "indexed" if c.indexed else "by name" * c.by_name, c.note) for c in table.columns]
    yield render_table(("column", "type", "", "note"), rows, wrap_last_at=width)
    notes = table.notes + ["A column by name is absent from SELECT *."] * any(c.by_name for c in table.columns)
    if notes:
        yield "\nGood to know"
        yield from (wrapped(note, width, "  - ") for note in notes)
    for example in table.examples:
        yield f"\n-- {example.title}\n{printable(example.sql)};"


def _part_lines(part: TranscriptPart, how_to_unclip: str | None) -> Iterator[str]:
    # Only what a program printed was meant for a terminal. An escape that someone typed or wrote is spelled out.
    text = as_shown(part.text) if part.provenance == "injected" else part.text
    if part.type == "text" and part.provenance != "injected":
        yield _indented(text, "  ")
        return
    labels = {
        "tool_call": f"-> {part.tool_name or 'tool'}",
        "tool_result": f"<- {part.tool_name or 'tool'} ({'failed' if part.is_failure else 'ok'})",
        "text": "(injected)",
    }
    if text or part.type not in ("text", "reasoning"):
        yield f"  {one_line(labels.get(part.type, f'({part.type})'))}"
    if how_to_unclip and (hidden := len(text) - BODY_CHARACTERS) > 0:
        text = f"{text[:BODY_CHARACTERS]}… [+{hidden:,} chars; see {how_to_unclip}]"
    if text:
        yield _indented(text, "     ")


def _indented(text: str, margin: str) -> str:
    return textwrap.indent(printable(text.replace("\r\n", "\n").rstrip()), margin)


def _heading(table: TableInfo) -> str:
    return (
        f"Source {one_line(table.schema)}" if table.schema != CORE else "Views" if table.rows is None else "Core tables"
    )


def _title(table: TableInfo) -> str:
    name = table.name if table.schema == CORE else f"{table.schema}.{table.name}"
    return one_line(name) if table.rows is None else f"{one_line(name)} ({counted(table.rows, 'row')})"
