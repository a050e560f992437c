"""``agentlake search``."""

import argparse
import sys

from agentlake.cli.options import add_options, add_text_or_json, given_options
from agentlake.cli.output import print_json, print_lines, print_warnings
from agentlake.lake import Lake
from agentlake.text.readings import PARTIAL, hit_lines, hits_shown
from agentlake_engine.settings import NO_COLOR


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Lake.search, words={"nargs": "+"})
    add_text_or_json(parser)


def run(args: argparse.Namespace) -> int:
    args.words = " ".join(args.words)
    args.partial |= args.format == "text"
    with Lake(args.store) as lake:
        found = lake.search(**given_options(args, Lake.search))
    print_warnings(found.warnings)
    if args.format == "json":
        print_json(found)
        return 0
    if found.partial:
        print(f"{PARTIAL}\n")
    for hit in found.hits:
        print_lines(hit_lines(hit, colour=sys.stdout.isatty() and not NO_COLOR.read()))
    if found.total:
        print(f"{hits_shown(found, args.by)}. Read one with: agentlake show SESSION --around MESSAGE")
    elif args.substring or args.mode != "words" or found.warnings:
        print("No hits.")
    else:
        print("No hits. --substring also looks inside words.")
    return 0
