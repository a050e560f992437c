"""``agentlake show``."""

import argparse

from agentlake.cli.options import add_options, add_text_or_json, given_options
from agentlake.cli.output import print_json, print_lines
from agentlake.lake import Lake
from agentlake.text.readings import transcript_lines
from agentlake_engine.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Lake.transcript)
    add_text_or_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.limit is not None and args.limit < 1:
        raise UsageError(f"--limit must be at least 1, not {args.limit}")
    with Lake(args.store) as lake:
        transcript = lake.transcript(**given_options(args, Lake.transcript))
    if args.format == "json":
        print_json(transcript)
    else:
        print_lines(transcript_lines(transcript, full=args.full, how_to_unclip="--full"))
    return 0
