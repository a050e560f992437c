"""``agentlake search``."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from agentlake.cli.output import print_json
from agentlake.terminal import one_line

if TYPE_CHECKING:
    from agentlake.read.search import Hit

_MARKED, _PLAIN = "\x1b[1;33m", "\x1b[0m"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORDS", help='words, "phrases" and -exclusions, in one argument')
    parser.add_argument("--substring", action="store_true", help="find this exact text, in any case, also inside words")
    parser.add_argument("--within", choices=("all", "conversation", "tools"), default="all")
    parser.add_argument("--project", metavar="TEXT", help="any part of the project's path")
    parser.add_argument("--agent", metavar="NAME", help="such as claude-code; takes in its subagents")
    parser.add_argument("--since", metavar="TIME", help="a date, a time, or a span such as 7d")
    parser.add_argument("--until", metavar="TIME", help="a date takes in that whole day")
    parser.add_argument("--limit", type=int, default=20, metavar="HITS", help="default: 20")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: argparse.Namespace) -> int:
    from agentlake.lake import Lake
    from agentlake.read.search import search

    options = {
        name: getattr(args, name) for name in ("substring", "within", "project", "agent", "since", "until", "limit")
    }
    with Lake(args.store) as lake:
        found = search(lake, " ".join(args.words), **options)
    if args.format == "json":
        print_json(found)
        return 0
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for hit in found.hits:
        score = "" if hit.score is None else f"{hit.score:.2f}"
        facts = (f"{hit.timestamp:%Y-%m-%d %H:%M}", hit.kind, hit.tool_name, hit.source_agent, hit.project, score)
        print(one_line("  ".join(filter(None, facts))))
        print(f"  {_snippet(hit, colour=colour)}")
        print(f"  session {one_line(hit.session_id)}  message {one_line(hit.message_id)}\n")
    if found.total:
        print(f"{len(found.hits):,} of {found.total:,} hits. Read one with: agentlake show SESSION --around MESSAGE")
    else:
        print("No hits." if args.substring else "No hits. All words must occur; --substring also looks inside words.")
    return 0


def _snippet(hit: "Hit", *, colour: bool) -> str:
    pieces, position = [], 0
    for start, stop in hit.highlights if colour else ():
        pieces += [one_line(hit.snippet[position:start]), _MARKED, one_line(hit.snippet[start:stop]), _PLAIN]
        position = stop
    return "".join([*pieces, one_line(hit.snippet[position:])])
