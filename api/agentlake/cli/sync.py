"""``agentlake sync``."""

import argparse
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from agentlake import syncing
from agentlake.cli.progress import counted, progress_bar, warn
from agentlake.terminal import one_line
from agentlake_engine.schema.core import CORE_TABLES
from agentlake_engine.store.manifest import Source
from agentlake_ingest.report import SyncError, SyncReport, advice_on

#: Of one source. ``status`` has the rest.
NOTICES_SHOWN = 20
_OPTIONS = ("discover", "extract", "user", "machine", "keep_removed", "drop_kept", "exclude_project", "redact")
_PATTERN_FLAGS = {
    "include": "store only these tables and columns",
    "exclude": "leave these tables and columns out",
    "index": f"index these columns for search, or `{syncing.AUTOMATIC}` for those with long text",
    "secrets": "store these credential tables and columns, which are otherwise withheld",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="[NAME=]PATH",
        help="a SQLite file, a transcript, a folder or archive of transcripts, another store, or a folder or s3://"
        " prefix above stores (default: the remembered sources, or on first use the agents' default locations)",
    )
    parser.add_argument(
        "--discover", action="store_true", help="also add the agents on this machine that are not in the store yet"
    )
    parser.add_argument("--watch", action="store_true", help="keep running, and sync again after each change")
    parser.add_argument("--user", metavar="NAME", help="whose history these sources are (default: the login name)")
    parser.add_argument("--machine", metavar="NAME", help="where they are from (default: the host name)")
    parser.add_argument(
        "--keep-removed", action="store_true", help="keep messages that were taken from the middle of a transcript"
    )
    parser.add_argument(
        "--drop-kept",
        action="append",
        default=[],
        metavar="SESSION",
        help="drop the messages that this session's transcript no longer has; `all` for every session",
    )
    parser.add_argument(
        "--extract",
        action="append",
        metavar="TABLE.COLUMN$.PATH",
        help="keep this JSON path as a column, beside those that a sync chooses; remembered, and '' clears it",
    )
    parser.add_argument(
        "--exclude-project",
        action="append",
        metavar="PATTERN",
        help="leave these projects out, and erase what is stored of them; remembered until given again, '' clears it",
    )
    embed = parser.add_mutually_exclusive_group()
    embed.add_argument(
        "--embed",
        action="store_const",
        const=True,
        help="embed conversations for search by meaning, with a model that is downloaded once; remembered",
    )
    embed.add_argument(
        "--no-embed", action="store_const", const=False, dest="embed", help="stop, and delete the vectors"
    )
    parser.add_argument(
        "--embed-model", metavar="NAME", help="embed with this ONNX model, by its name on Hugging Face or its folder"
    )
    parser.add_argument(
        "--redact",
        action="store_true",
        help="replace keys, tokens and passwords by placeholders, also in what is stored already; it stays on",
    )
    group = parser.add_argument_group(
        "choosing from a database",
        "A pattern is TABLE or TABLE.COLUMN, with * wildcards. Each flag can be repeated, and is remembered for the"
        " source until it is given again; '' clears it.",
    )
    for name, meaning in _PATTERN_FLAGS.items():
        group.add_argument(f"--{name}", action="append", metavar="PATTERN", help=meaning)


def run(args: argparse.Namespace) -> int:
    options: dict[str, Any] = {name: getattr(args, name) for name in (*_PATTERN_FLAGS, *_OPTIONS)}
    options["embed"] = args.embed if args.embed_model is None or args.embed is False else args.embed_model
    if args.watch:
        return _watch(args, options)
    try:
        with progress_bar() as progress:
            report = syncing.sync(args.sources, args.store, progress=progress, **options)
    except SyncError as error:
        if (
            len(error.report.failed) < len(error.report.sources)
            or error.report.sessions_changed
            or error.report.warnings
        ):
            _summarise(error.report)
        raise
    _summarise(report)
    return 0


def _watch(args: argparse.Namespace, options: dict[str, Any]) -> int:
    # A service manager ends a watcher with SIGTERM, which then cleans up as Ctrl-C does.
    terminated = threading.Event()

    def terminate(*_: object) -> None:
        terminated.set()
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, terminate)
    try:
        _follow(args, options)
    except KeyboardInterrupt:
        if not terminated.is_set():
            raise
    return 0


def _follow(args: argparse.Namespace, options: dict[str, Any]) -> None:
    with progress_bar() as progress:
        reports = syncing.watch(args.sources, args.store, progress=progress, **options)
        first = next(reports)
    _summarise(first)
    _show_failures(first)
    warn("Watching for changes. Press Ctrl-C to stop.")
    for report in reports:
        print(f"{time.strftime('%H:%M:%S')} {_headline(report)}", flush=True)
        _show_warnings(report)
        _show_failures(report)


def _show_warnings(report: SyncReport) -> None:
    for warning in report.warnings:
        warn(f"warning: {warning}")


def _show_failures(report: SyncReport) -> None:
    for source in report.failed:
        warn(f"error: {source.name}: {source.error}")


def _summarise(report: SyncReport) -> None:
    if report.snapshot is None:
        return
    print(_headline(report))
    print(f"  {', '.join(f'{report.rows[table.name]:,} {table.name}' for table in CORE_TABLES)}")
    for source in report.sources:
        print(f"  {one_line(_describe(source, report))}")
    if report.embedded:
        print(f"  embedded {counted(report.embedded, 'text')} for search by meaning")
    if report.unembedded:
        print(f"  {counted(report.unembedded, 'text')} still to embed")
    if report.redacted:
        print("  redacts secrets, which `agentlake report secrets` lists")
    if report.excluded_projects:
        print(f"  leaves out the projects {one_line(', '.join(report.excluded_projects))}")
    for rule in report.forget_rules:
        print(f"  leaves out what `forget {one_line(rule)}` covers")
    sys.stdout.flush()
    _show_warnings(report)
    for source in report.sources:
        for line in _left_behind(source):
            if line not in report.warnings:
                warn(f"{source.name}: {line}")
    if report.absent_agents:
        warn(advice_on(report.absent_agents))


def _headline(report: SyncReport) -> str:
    if not report.changed:
        return f"Nothing new in snapshot {report.snapshot} ({report.seconds:.1f} s)"
    changed = f"{counted(report.sessions_changed, 'session')} changed, {report.bytes / 1e6:,.1f} MB in all"
    return f"Made snapshot {report.snapshot} in {report.seconds:.1f} s: {changed}"


def _describe(source: Source, report: SyncReport) -> str:
    rows = [count for table, count in report.rows.items() if table.startswith(f"{source.name}.")]
    facts = [*source.kinds, *([counted(len(rows), "table"), counted(sum(rows), "row")] if rows else [])]
    return f"{source.name}: {source.path} ({'failed' if source.error else ', '.join(facts)})"


def _left_behind(source: Source) -> Iterator[str]:
    if source.withheld:
        names = (
            f"{'some of ' if each.partly else ''}{each.table}{f'.{each.column}' if each.column else ''}"
            for each in source.withheld
        )
        yield f"withheld {', '.join(names)}"
    for notice in source.notices[:NOTICES_SHOWN]:
        line, times = f":{notice.line}" if notice.line else "", f" ({notice.count:,} times)" if notice.count > 1 else ""
        yield f"{notice.place}{line}: {notice.message}{times}"
    if rest := source.notices[NOTICES_SHOWN:]:
        yield f"and {len(rest):,} more, which `agentlake status` lists"
