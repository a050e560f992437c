"""The options that say where a result goes and in what form, for the commands that give one."""

import argparse
import json
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import msgspec

from agentlake.terminal import one_line, printable
from agentlake.text.tables import TEXT_ROWS, counted, render_result
from agentlake_engine.errors import UsageError

if TYPE_CHECKING:
    from agentlake_engine.run.result import Result

FORMATS = ("text", "json", "ndjson", "csv", "parquet", "arrow")
#: Where there is no terminal to ask, and COLUMNS is not set.
_WIDTH = 120


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, help="the result's form (default: text, or by the suffix of -o)")
    parser.add_argument("-o", "--output", "--output-file", metavar="FILE", help="write the result to this file")
    parser.add_argument(
        "--limit",
        type=int,
        metavar="ROWS",
        help=f"give at most this many rows (default: {TEXT_ROWS} as text, and otherwise all)",
    )
    parser.add_argument(
        "--raw", action="store_true", help="in CSV, put no apostrophe before a cell that looks like a formula"
    )


def print_json(value: object) -> None:
    """Control characters are written as escapes, so the text is safe on a terminal and means the same."""
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(line)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)


def terminal_width() -> int:
    return shutil.get_terminal_size((_WIDTH, 0)).columns


def end_cleanly_when_told() -> None:
    """Being told to end then removes an unfinished export, as Ctrl-C does."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)


def write_result(
    result: "Result", args: argparse.Namespace, render: Callable[["Result", int], str] = render_result
) -> None:
    print_warnings(result.warnings)
    end_cleanly_when_told()
    if args.output not in (None, "-"):
        if args.format == "text":
            raise UsageError("text is for reading, and is capped", hint="Write a file as csv, ndjson, json or parquet.")
        rows = result.export(args.output, args.format, limit=args.limit, raw=args.raw)
        print(f"Wrote {counted(rows, 'row')} to {one_line(args.output)}", file=sys.stderr)
    elif args.format in (None, "text"):
        print(render(result, TEXT_ROWS if args.limit is None else args.limit))
    elif sys.stdout.isatty():
        _write_to_terminal(result, args)
    else:
        sys.stdout.flush()
        result.export(sys.stdout.buffer, args.format, limit=args.limit, raw=args.raw)


def _write_to_terminal(result: "Result", args: argparse.Namespace) -> None:
    import tempfile

    if args.format in ("parquet", "arrow"):
        raise UsageError(f"{args.format} is binary, and is not written to a terminal", hint="Add -o FILE.")
    with tempfile.TemporaryFile() as written:
        result.export(written, args.format, limit=args.limit, raw=args.raw)
        written.seek(0)
        sys.stdout.writelines(printable(line.decode()) for line in written)
