"""``agentlake forget``."""

import argparse

from agentlake import syncing
from agentlake.cli.progress import counted, progress_bar, warn_of_readers
from agentlake.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", help="the session's whole id")


def run(args: argparse.Namespace) -> int:
    with progress_bar() as progress:
        report = syncing.forget(args.session, args.store, progress=progress)
    _list(f"Forgot {counted(len(report.sessions), 'session')}:", report.sessions)
    if report.forks:
        _list("These forks may still hold copies, and can each be forgotten too:", report.forks)
    if report.deleted_files:
        _list(
            "These damaged files, which a repair had set aside, may have held it and are deleted:", report.deleted_files
        )
    warn_of_readers(report.held_snapshots)
    return 0


def _list(title: str, items: tuple[str, ...]) -> None:
    print(title, *(f"  {one_line(item)}" for item in items), sep="\n")
