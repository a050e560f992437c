"""``agentlake export``."""

import argparse
import sys
import tempfile

from agentlake.cli.options import add_options, given_options
from agentlake.cli.output import end_cleanly_when_told, print_warnings
from agentlake.lake import Lake
from agentlake.terminal import one_line, printable
from agentlake.text.tables import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Lake.export_sessions)
    parser.add_argument(
        "-o", "--output", metavar="FILE|FOLDER/", help="one file, or a file for each session (default: standard output)"
    )


def run(args: argparse.Namespace) -> int:
    end_cleanly_when_told()
    options = given_options(args, Lake.export_sessions)
    with Lake(args.store) as lake:
        if args.output not in (None, "-"):
            exported = lake.export_sessions(output=args.output, **options)
            print(f"Wrote {counted(exported.sessions, 'session')} to {one_line(args.output)}", file=sys.stderr)
        elif sys.stdout.isatty():
            with tempfile.TemporaryFile() as written:
                exported = lake.export_sessions(output=written, **options)
                written.seek(0)
                sys.stdout.writelines(printable(line.decode()) for line in written)
        else:
            exported = lake.export_sessions(output=sys.stdout.buffer, **options)
    print_warnings(exported.warnings)
    return 0
