"""Writes the parts of the manual that follow from the code. ``make docs`` runs it.

Such a part lies between ``<!-- generated: NAME -->`` and ``<!-- end -->``, and NAME is a function in ``PARTS``.
"""

import argparse
import re
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from agentlake.cli import COMMANDS, build_parser
from agentlake.demo import build_demo
from agentlake_engine.errors import Error
from agentlake_engine.schema import TABLES
from agentlake_engine.settings import SETTINGS, Flag, Number
from agentlake_ingest.formats.locations import CONFIG, SYSTEMS
from agentlake_ingest.formats.registry import installed_formats
from tests.manual import tutorial

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)
#: What a help text or a description writes bare, and a page sets as code.
_CODE = re.compile(
    r"""`[^`]+`|(?<![\w-])--?[a-z][a-z-]*\b|(?<![\w'])'[^' ]*'(?!\w)|\w+://[\w/]*|\$\.[\w.]*\w|(?<![\w/])/[a-z][\w/-]+"""
    r"|\w+\([^)]*\)|\b(?:\w+\.)?[A-Za-z]+_[\w.]*\w|(?<!\S)\*(?!\S)"
)
_CONTEXT = ("source_name", "user_name", "machine", "repo", "branch", "root_session_id")


def prose(text):
    return _CODE.sub(lambda found: f"`{found[0].strip('`')}`", text)


def sentence(text):
    """A help text is a phrase in lower case, with no full stop."""
    text = prose(text).removesuffix(".")
    return f"{text[0].upper()}{text[1:]}."


def table(head, rows):
    lines = [head, ["---"] * len(head), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def _tables():
    return [each for each in TABLES if not each.internal]


def table_index():
    return table(["Table", "Holds"], ([f"[`{t.name}`](#{t.name})", prose(t.description)] for t in _tables()))


def _column_rows(columns, *, mark=True):
    for each in columns:
        name = f"`{each.name}`" + " (by name)" * (mark and each.by_name)
        yield [name, each.type.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ"), prose(each.description)]


def context_columns():
    columns = [each for each in _tables()[0].nameable_columns if each.name in _CONTEXT]
    return table(["Column", "Type", "Meaning"], _column_rows(columns, mark=False))


def tables():
    sections = []
    for each in _tables():
        own = [column for column in each.nameable_columns if column.name not in _CONTEXT]
        context = [column for column in each.nameable_columns if column.name in _CONTEXT]
        assert len(context) == len(_CONTEXT), each.name
        sections += [
            f"### {each.name}",
            f"{prose(each.description)} It also has the [context columns](#context-columns)"
            f"{', by name' * context[0].by_name}.",
            table(["Column", "Type", "Meaning"], _column_rows(own)),
            "\n".join(f"- {prose(note)}" for note in each.notes),
        ]
    return "\n\n".join(filter(None, sections))


def command_index():
    return table(["Command", "Does"], ([f"[`{name}`](#{name})", sentence(does)] for name, does in COMMANDS.items()))


def _option_row(action):
    assert action.help, f"{action.dest} has no help text"
    choices = "|".join(action.choices or ())
    meaning = re.sub(rf"(?:^|(?<=; )|(?<=default: ))({choices})\b", r"`\1`", action.help) if choices else action.help
    if not action.option_strings:
        return [f"`{action.metavar or action.dest.upper()}`", sentence(meaning)]
    value = f" {action.metavar or choices or action.dest.upper()}" * (action.nargs != 0)
    return [f"{code(action.option_strings)[:-1]}{value}`", sentence(meaning)]


def _options(actions):
    shown = [each for each in actions if each.dest not in ("help", "store") and each.help != argparse.SUPPRESS]
    return table(["Argument", "Meaning"], map(_option_row, shown)) if shown else ""


def commands():
    [subparsers] = build_parser(COMMANDS)._subparsers._group_actions
    sections = []
    for name, parser in subparsers.choices.items():
        positional, optional, *groups = parser._action_groups
        sections += [f"### {name}", prose(" ".join(filter(None, [parser.description, parser.epilog])))]
        sections.append(_options(positional._group_actions + optional._group_actions))
        for each in groups:
            sections += [f"**{sentence(each.title)}** {prose(each.description or '')}", _options(each._group_actions)]
    return "\n\n".join(filter(None, sections))


def _settings(live):
    rows = []
    for each in SETTINGS.values():
        if each.live == live:
            default = str(each.default).lower() if isinstance(each, Flag) else f"{each.default or 0:,}"
            least = f", at least {each.least:,}" if isinstance(each, Number) and each.least > 1 else ""
            rows.append([f"`{each.key}`", each.unit + least, default if each.default else "", sentence(each.meaning)])
    return table(["Variable", "Takes", "Default", "Meaning"], rows)


def settings():
    return _settings(live=False)


def server_settings():
    return _settings(live=True)


def _kinds_of(error):
    return [error, *(kind for each in error.__subclasses__() for kind in _kinds_of(each))]


def errors():
    rows = (
        [f"`{kind.code}`", f"`{kind.__name__}`", f"`{kind.__base__.__name__}`", str(kind.exit_code), kind.__doc__]
        for kind in _kinds_of(Error)[1:]
        if kind.__module__ == Error.__module__
    )
    return table(["Code", "Python class", "Derives from", "Exit code", "Cause"], rows)


def _place(place):
    return f"`{place.path}`" + f" ({', '.join(place.systems)})" * (len(place.systems) < len(SYSTEMS))


def agents():
    rows = []
    for each in sorted(installed_formats().values(), key=lambda each: (not each.places, each.title.lower())):
        assert each.title, f"{each.name} has no title"
        variables = dict.fromkeys(name.partition("/")[0] for place in each.places for name in place.moved_by)
        places = [*map(_place, each.places), *[f"or as set by {code(variables)}"] * bool(variables)]
        rows.append([each.title, f"`{each.name}`", "<br>".join(places) or "You name the file.", prose(each.lacks)])
    listed = table(["Agent", "Format", "Where a sync looks", "What it does not record"], rows)
    return f"{listed}\n\n`<config>` is {', '.join(f'`{path}` on {system}' for system, path in CONFIG.items())}."


def cookbook():
    def question(found):
        note = re.sub(r"(?m)^-- ", "", found[2])
        return f"#### {found[1]}\n\n{note}{chr(10) * bool(note)}```sql\n{found[3]}\n```"

    text = files("agentlake_data").joinpath("examples.sql").read_text("utf-8")
    return re.sub(r"(?m)^--- ", "### ", re.sub(r"(?m)^-- (.+)\n((?:-- .+\n)*)([^;]+);", question, text)).strip()


PARTS = {
    part.__name__: part
    for part in (
        *(table_index, context_columns, tables, agents, cookbook),
        *(command_index, commands, settings, server_settings, errors),
    )
}


def regenerated(text):
    return _PART.sub(lambda found: f"{found[1]}{PARTS[found[2]]()}\n{found[3]}", text)


def renew_tutorial():
    """Leaves it alone if only dates and timings would change."""
    with TemporaryDirectory() as folder:
        build_demo(store := Path(folder, "lake"))
        fresh = tutorial.with_output(text := tutorial.PAGE.read_text("utf-8"), store)
    if tutorial.lasting(fresh) != tutorial.lasting(text):
        tutorial.PAGE.write_text(fresh, "utf-8")


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
    renew_tutorial()
