"""``agentlake restore``."""

import argparse

from agentlake import syncing
from agentlake.cli.progress import counted, progress_bar, warn
from agentlake.terminal import one_line
from agentlake_engine.errors import StoreDamagedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="a published folder, or s3://BUCKET/PREFIX")
    parser.add_argument("--repair", action="store_true", help="save all that can be saved of a damaged copy")


def run(args: argparse.Namespace) -> int:
    with progress_bar() as progress:
        report = syncing.restore(args.url, args.store, repair=args.repair, progress=progress)
    for label, lines in (("damaged", report.damage), ("lost", report.lost)):
        for line in lines:
            print(f"{label}: {one_line(line)}")
    own = f", and {', '.join(report.own_files)}" if report.own_files else ""
    print(
        f"Restored snapshot {report.snapshot} to {one_line(report.store)}:"
        f" {counted(report.files, 'file')} ({report.bytes / 1e6:,.1f} MB), each checked{own}",
        flush=True,
    )
    for name, path in report.absent_sources.items():
        warn(
            f"warning: the source {name} was at {path}, which this machine does not have. Its history stays;"
            f" `agentlake sync {name}=PATH` says where it is now."
        )
    if report.lost:
        raise StoreDamagedError("the store can be queried, without what is listed as lost")
    return 0
