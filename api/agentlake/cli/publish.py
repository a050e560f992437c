"""``agentlake publish``."""

import argparse

from agentlake import syncing
from agentlake.cli.progress import counted, progress_bar
from agentlake.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="a folder, or s3://BUCKET/PREFIX")
    parser.add_argument(
        "--grace",
        type=float,
        default=syncing.GRACE_SECONDS,
        metavar="SECONDS",
        help=f"how long a replaced snapshot stays readable (default: {syncing.GRACE_SECONDS})",
    )
    parser.add_argument("--force", action="store_true", help="replace a newer snapshot, or another store's")


def run(args: argparse.Namespace) -> int:
    with progress_bar() as progress:
        report = syncing.publish(args.url, args.store, grace=args.grace, force=args.force, progress=progress)
    print(
        f"Published snapshot {report.snapshot} to {one_line(report.url)}: copied {report.copied_files:,} of"
        f" {counted(report.files, 'file')} ({report.copied_bytes / 1e6:,.1f} MB), removed {report.removed_files:,}"
    )
    if report.kept_snapshots:
        print(f"Kept {counted(report.kept_snapshots, 'older snapshot')} until a publish after the grace period")
    return 0
