"""``agentlake verify``."""

import argparse

from agentlake import syncing
from agentlake.cli.progress import counted, progress_bar
from agentlake.config import local_store
from agentlake.terminal import one_line
from agentlake_engine.errors import StoreDamagedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repair", action="store_true", help="rebuild, or read again, what is damaged")


def run(args: argparse.Namespace) -> int:
    with progress_bar() as progress:
        report = syncing.verify(args.store, repair=args.repair, progress=progress)
    for label, lines in (("damaged", report.damage), ("set aside", report.set_aside), ("lost", report.lost)):
        for line in lines:
            print(f"{label}: {one_line(line)}", flush=True)
    if report.lost:
        raise StoreDamagedError(f"snapshot {report.snapshot} can be queried again, without what is listed as lost")
    if not report.ok:
        raise StoreDamagedError("the store is damaged", hint=local_store(args.store).repair_hint)
    state = "is repaired, and nothing is lost" if report.repaired else "is whole"
    print(f"Snapshot {report.snapshot} {state}: {counted(report.files, 'file')}, {report.bytes / 1e6:,.1f} MB")
    return 0
