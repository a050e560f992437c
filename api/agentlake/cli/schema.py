"""``agentlake schema``."""

import argparse

from agentlake.cli.options import add_options, add_text_or_json, given_options
from agentlake.cli.output import print_json, print_lines, print_warnings, terminal_width
from agentlake.lake import Lake
from agentlake.text.readings import schema_lines, table_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Lake.schema)
    add_text_or_json(parser)


def run(args: argparse.Namespace) -> int:
    with Lake(args.store) as lake:
        schema = lake.schema(**given_options(args, Lake.schema))
    print_warnings(schema.warnings)
    if args.format == "json":
        print_json(schema)
    elif args.table:
        print_lines(table_lines(schema.tables[0], terminal_width()))
    else:
        print_lines(schema_lines(schema.tables, schema.macros, terminal_width()))
        print("`agentlake schema TABLE` adds types and example queries.")
    return 0
