"""``agentlake remove``."""

import argparse

from agentlake import syncing
from agentlake.cli.progress import counted, progress_bar, warn_of_readers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the source's name or path; its own files are not touched")


def run(args: argparse.Namespace) -> int:
    with progress_bar() as progress:
        report = syncing.remove(args.source, args.store, progress=progress)
    print(f"Removed {report.source}, with {counted(report.sessions, 'session')} and {counted(report.tables, 'table')}")
    warn_of_readers(report.held_snapshots)
    return 0
