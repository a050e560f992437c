"""``agentlake forget``."""

import argparse
import sys
from typing import TYPE_CHECKING

from agentlake import syncing
from agentlake.cli.progress import counted, progress_bar, warn, warn_of_readers
from agentlake.read.filters import parse_moment
from agentlake.terminal import one_line
from agentlake_engine.errors import Error, UsageError

if TYPE_CHECKING:
    from agentlake_ingest.upkeep.forget import ForgetReport

#: Of the sessions in a question, which has to fit the screen. A dry run lists them all.
_SHOWN = 20
_PUBLISHED = (
    "A published copy keeps what is forgotten until you publish to it again. The old files there go with the first"
    " publish after the grace period, or at once with `publish --grace 0`."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", nargs="?", metavar="SESSION", help="the session's whole id")
    group = parser.add_argument_group(
        "in place of a session", "Sessions that meet all of these are erased, now and whenever more of them turn up."
    )
    group.add_argument("--user", metavar="NAME", help="the person, as in the column user_name")
    group.add_argument("--project", metavar="TEXT", help="any part of the project's path, in any case")
    group.add_argument("--before", metavar="TIME", help="had ended by a date, an ISO time, or a span back such as 90d")
    group.add_argument("--yes", action="store_true", help="do not ask first; needed when not on a terminal")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--dry-run", action="store_true", help="list what would be erased, and change nothing")
    instead.add_argument("--lift", action="store_true", help="let in later sessions that these options shut out")


def run(args: argparse.Namespace) -> int:
    # A span is fixed here, so that what is erased is what was asked about.
    before = None if args.before is None else parse_moment(args.before)
    by_rule = args.session is None and (args.user, args.project, before) != (None, None, None)

    def forget(*, dry_run: bool) -> "ForgetReport":
        with progress_bar() as progress:
            rule = {"user": args.user, "project": args.project, "before": before}
            return syncing.forget(args.session, args.store, **rule, dry_run=dry_run, lift=args.lift, progress=progress)

    if by_rule and not (args.yes or args.dry_run or args.lift):
        if not (sys.stdin and sys.stdin.isatty()):
            raise UsageError(
                "forgetting by user, project or age cannot be undone, and needs --yes when not on a terminal",
                hint="See what it would erase with --dry-run.",
            )
        _describe(forget(dry_run=True), _SHOWN)
        print("Erase them for good, with any that turn up later? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Error("nothing was forgotten")
    report = forget(dry_run=args.dry_run)
    if args.lift:
        print("Lifted the rule. What it has erased stays erased.")
        return 0
    _describe(report)
    if report.sessions and not report.dry_run:
        warn(_PUBLISHED)
    warn_of_readers(report.held_snapshots)
    return 0


def _describe(report: "ForgetReport", most: int | None = None) -> None:
    def listed(title: str, items: tuple[str, ...]) -> None:
        more = [f"and {len(items) - most:,} more, which --dry-run lists"] if most and len(items) > most else []
        print(f"{title}{':' * bool(items)}", *(f"  {one_line(each)}" for each in (*items[:most], *more)), sep="\n")

    forgot, are = ("Would forget", "would be") if report.dry_run else ("Forgot", "are")
    listed(f"{forgot} {counted(len(report.sessions), 'session')}", report.sessions)
    if report.forks:
        listed("These forks may still hold copies, and can each be forgotten too", report.forks)
    if report.deleted_files:
        title = f"These damaged files, which a repair had set aside, may have held it and {are} deleted"
        listed(title, report.deleted_files)
    sys.stdout.flush()
