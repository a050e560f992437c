"""``agentlake publish``."""

import argparse

from agentlake import syncing
from agentlake.cli.progress import counted, progress_bar
from agentlake.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="a folder, or s3://BUCKET/PREFIX")
    parser.add_argument(
        "--layout",
        choices=("store", "tables"),
        default="store",
        help="a store for agentlake to read (the default), or a folder of Parquet for each table, for other tools",
    )
    parser.add_argument(
        "--grace",
        type=float,
        default=syncing.GRACE_SECONDS,
        metavar="SECONDS",
        help=f"how long a replaced snapshot stays readable (default: {syncing.GRACE_SECONDS})",
    )
    parser.add_argument(
        "--force", action="store_true", help="mend a damaged copy, or replace a newer snapshot or another store's"
    )
    parser.add_argument("--group", action="store_true", help="let the group of a shared folder read the copy")


def run(args: argparse.Namespace) -> int:
    with progress_bar() as progress:
        options = {name: getattr(args, name) for name in ("layout", "grace", "force", "group")}
        report = syncing.publish(args.url, args.store, **options, progress=progress)
    print(
        f"Published snapshot {report.snapshot} to {one_line(report.url)}: copied {report.copied_files:,} of"
        f" {counted(report.files, 'file')} ({report.copied_bytes / 1e6:,.1f} MB), removed {report.removed_files:,}"
    )
    if report.kept_until:
        print(
            f"Kept {counted(report.kept_snapshots, 'older snapshot')} for running readers. Those files, with anything"
            f" forgotten since, go with the first publish after {report.kept_until:%Y-%m-%d %H:%M:%S} UTC."
        )
    return 0
