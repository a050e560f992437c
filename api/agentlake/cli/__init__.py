"""The command line. Each command is a module here, loaded only when it runs, so that start-up stays short."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from agentlake.terminal import printable
from agentlake_engine.errors import Error

#: A command's module has ``add_arguments(parser)`` and ``run(args) -> exit code``.
COMMANDS = {
    "sync": "snapshot sources into the store",
    "sql": "run one read-only statement",
    "search": "find words in conversations and tool bodies",
    "show": "print a session's transcript",
    "export": "write whole conversations as Markdown, HTML, message JSONL or ATIF",
    "schema": "list tables, columns, indexes, traps and examples",
    "report": "run a ready-made analysis",
    "status": "describe the current snapshot",
    "verify": "check the store against its manifest",
    "forget": "erase a session, or those of a person, a project or an age",
    "remove": "take a source out of the store",
    "serve": "serve the HTTP API, MCP and the workbench",
    "mcp": "serve MCP over standard input and output",
    "publish": "copy the current snapshot to a folder or an object store",
    "restore": "make a working store from a published copy",
    "demo": "build a store from generated data and query it",
}
INTERRUPTED = 130


def build_parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    """A parser that lists every command, and knows the arguments of those named."""
    from agentlake import __version__

    store_help = "the store's folder or s3:// URL (default: AGENTLAKE_STORE, or else your data folder)"
    parser = argparse.ArgumentParser(
        prog="agentlake", description="Read-only SQL, search and export over everything AI agents did."
    )
    parser.add_argument("--version", action="version", version=f"agentlake {__version__}")
    parser.add_argument("--store", metavar="DIR", help=store_help)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in commands:
            subparser.add_argument("--store", metavar="DIR", default=argparse.SUPPRESS, help=store_help)
            command = import_module(f"{__name__}.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    return parser


def _command_in(arguments: Sequence[str]) -> list[str]:
    """The first word that is neither an option nor the value of ``--store``, which may be abbreviated."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            return [word]
        if len(word) > 2 and "--store".startswith(word):
            next(words, None)
    return []


def _write_any_text() -> None:
    """Windows would encode a pipe or a file in its code page. A terminal keeps its own encoding."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    _write_any_text()
    try:
        args = build_parser(_command_in(arguments)).parse_args(arguments)
        exit_code: int = args.run(args)
        sys.stdout.flush()
    except Error as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:
        # Python flushes standard output once more as it exits, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    return exit_code
