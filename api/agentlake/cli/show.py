"""``agentlake show``."""

import argparse
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agentlake.cli.output import print_json
from agentlake.terminal import one_line, printable
from agentlake_engine.errors import UsageError

if TYPE_CHECKING:
    from agentlake.read.transcript import Transcript, TranscriptPart

#: Of a tool's call or result, or of reasoning. What was said is never clipped.
BODY_CHARACTERS = 1500
AROUND_MESSAGES = 21


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", help="a session's id, or the start of one")
    parser.add_argument("--around", metavar="MESSAGE", help="only the messages near this one")
    parser.add_argument(
        "--limit", type=int, metavar="MESSAGES", help=f"default: all, or {AROUND_MESSAGES} with --around"
    )
    parser.add_argument("--full", action="store_true", help="clip nothing, and show system messages too")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: argparse.Namespace) -> int:
    from agentlake.lake import Lake
    from agentlake.read.transcript import read_transcript

    if args.limit is not None and args.limit < 1:
        raise UsageError(f"--limit must be at least 1, not {args.limit}")
    limit = args.limit or (AROUND_MESSAGES if args.around else None)
    with Lake(args.store) as lake:
        transcript = read_transcript(lake, args.session, limit=limit, around=args.around, with_system=args.full)
    if args.format == "json":
        print_json(transcript)
    else:
        for line in _lines(transcript, full=args.full):
            print(line)
    return 0


def _lines(transcript: "Transcript", *, full: bool) -> Iterator[str]:
    session = transcript.session
    yield one_line(f"Session {session.session_id}")
    yield one_line(f"{session.source_agent} in {session.project}, started {session.created_at:%Y-%m-%d %H:%M:%S} UTC")
    if session.parent_session_id:
        yield one_line(f"Parent: {session.parent_session_id}")
    for child in transcript.children:
        yield one_line(
            f"{'Subagent' if '/' in child.source_agent else 'Fork'}: {child.session_id} ({child.source_agent})"
        )
    for message in transcript.messages:
        yield "\n" + one_line(f"[{message.timestamp:%Y-%m-%d %H:%M:%S}] {message.role}  ({message.message_id})")
        if message.content:
            yield _indented(message.content, "  ")
        for part in message.parts:
            yield from _part_lines(part, full=full)
    first, last = transcript.offset + bool(transcript.messages), transcript.offset + len(transcript.messages)
    yield f"\nMessages {first:,} to {last:,} of {transcript.total:,}{'' if full else '; --full adds system messages'}."


def _part_lines(part: "TranscriptPart", *, full: bool) -> Iterator[str]:
    if part.type == "text" and part.provenance != "injected":
        yield _indented(part.text, "  ")
        return
    labels = {
        "tool_call": f"-> {part.tool_name or 'tool'}",
        "tool_result": f"<- {part.tool_name or 'tool'} ({'failed' if part.is_failure else 'ok'})",
        "text": "(injected)",
    }
    if part.text or part.type not in ("text", "reasoning"):
        yield f"  {one_line(labels.get(part.type, f'({part.type})'))}"
    hidden = 0 if full else len(part.text) - BODY_CHARACTERS
    if part.text:
        clipped = f"{part.text[:BODY_CHARACTERS]}… [+{hidden:,} chars; see --full]" if hidden > 0 else part.text
        yield _indented(clipped, "     ")


def _indented(text: str, margin: str) -> str:
    return textwrap.indent(printable(text.replace("\r\n", "\n").rstrip()), margin)
