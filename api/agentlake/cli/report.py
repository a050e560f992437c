"""``agentlake report``."""

import argparse

from agentlake.cli.output import add_output_arguments, write_result
from agentlake.read.reports import REPORTS, TOTAL, Question, report_sql


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summaries = "; ".join(f"{name}: {report.summary}" for name, report in REPORTS.items())
    groupings = "; ".join(f"{name}: {', '.join(each.dimensions)}" for name, each in REPORTS.items() if each.grouped)
    parser.add_argument("report", choices=REPORTS, help=summaries)
    parser.add_argument("--by", action="append", metavar="KEY[,KEY]", help=f"group by these, or {TOTAL} ({groupings})")
    parser.add_argument("--since", metavar="TIME", help="a date, a time, or a span back from now such as 7d")
    parser.add_argument("--until", metavar="TIME", help="likewise; a date takes in its whole day")
    parser.add_argument("--project", metavar="TEXT", help="any part of the project's path")
    parser.add_argument("--agent", metavar="NAME", help="an agent such as claude-code, with its subagents")
    parser.add_argument("--show-sql", action="store_true", help="print the statement, and do not run it")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from agentlake.lake import Lake

    by = args.by and tuple(name.strip() for names in args.by for name in names.split(","))
    question = Question(args.report, by, args.since, args.until, args.project, args.agent)
    with Lake(args.store) as newest:
        lake = newest.pinned()
        sql = report_sql(lake, question)
        if args.show_sql:
            print(sql)
        else:
            write_result(lake.sql(sql), args)
    return 0
