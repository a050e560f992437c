"""``agentlake report``."""

import argparse
from functools import partial

from agentlake.cli.options import add_options, given_options
from agentlake.cli.output import add_output_arguments, terminal_width, write_result
from agentlake.lake import Lake
from agentlake.read.filters import zone_named
from agentlake.read.reports import REPORTS
from agentlake.text.reports import render_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Lake.report)
    parser.add_argument("--show-sql", action="store_true", help="print the statement, and do not run it")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = given_options(args, Lake.report)
    with Lake(args.store) as lake:
        if args.show_sql:
            print(lake.report_sql(**options))
        else:
            minor, zone = REPORTS[args.name].minor, zone_named(args.tz)
            render = partial(render_report, width=terminal_width(), minor=minor, zone=zone)
            write_result(lake.report(**options), args, render)
    return 0
