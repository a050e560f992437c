"""``agentlake sql``."""

import argparse
import io
import os
import re
import sys

from agentlake.cli.output import add_output_arguments, write_result
from agentlake_engine.dialects import DIALECTS
from agentlake_engine.errors import Error, UsageError
from agentlake_engine.limits import Limits
from agentlake_engine.settings import user_path

_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="?", metavar="QUERY", help="the statement, or - to read it from standard input")
    parser.add_argument("-f", "--file", metavar="FILE", help="read the statement from a file")
    add_output_arguments(parser)
    parser.add_argument("--dialect", choices=DIALECTS, default="duckdb", help="whose SQL it is (default: duckdb)")
    parser.add_argument(
        "--source",
        metavar="NAME",
        help="look for tables in this source first; it filters no rows (or AGENTLAKE_SOURCE)",
    )
    parser.add_argument(
        "--param",
        action="append",
        default=[],
        metavar="VALUE",
        help="a value for the next `?` in the statement; can be repeated",
    )
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop after this long (default: no limit)")
    parser.add_argument(
        "--engine", choices=("duckdb", "spark"), default="duckdb", help="run it here, or on a Spark cluster"
    )
    parser.add_argument("--remote", metavar="sc://HOST:PORT", help="the Spark Connect server (or SPARK_REMOTE)")


def run(args: argparse.Namespace) -> int:
    from agentlake.lake import Lake

    query = _read_query(args)
    # DuckDB casts a text parameter to what it is compared with. SQLite does not, so it is given numbers as numbers.
    params = [_typed(value) for value in args.param] if args.dialect == "sqlite" else args.param
    with Lake(args.store, on_overrun=_abandon) as lake:
        options = {name: getattr(args, name) for name in ("dialect", "source", "timeout", "engine", "remote")}
        write_result(lake.sql(query, params, **options), args)
    return 0


def _abandon(error: Error) -> None:
    """Ends the process around a statement that cannot be interrupted."""
    print(f"error: {error}", file=sys.stderr, flush=True)
    os._exit(error.exit_code)


def _read_query(args: argparse.Namespace) -> str:
    if (args.query is None) == (args.file is None):
        raise UsageError("give one statement: as an argument, with -f FILE, or as - for standard input")
    if args.query not in (None, "-"):
        return str(args.query)
    limits = Limits.from_environment()
    name = args.file or "-"
    try:
        with sys.stdin.buffer if name == "-" else user_path(name).open("rb") as stream:
            data = stream.read(limits.max_sql_bytes + 1)
        if len(data) > limits.max_sql_bytes:
            raise limits.exceeded("max_sql_bytes", "the SQL text")
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{name} is not UTF-8: {error.reason} at byte {error.start}", "Save it as UTF-8.") from error


def _typed(value: str) -> str | int | float:
    if not _NUMBER.fullmatch(value):
        return value
    return float(value) if "." in value else int(value)
