"""The manual's commands, SQL and Python run, and it names everything that there is to name."""

import re
import shlex
import shutil

import pytest

import agentlake
from agentlake.cli import COMMANDS, build_parser, main
from agentlake.demo import SOURCES, build_demo
from agentlake_engine.store.folder import OWN_FILES
from tests.manual import tutorial
from tests.manual.generate import PAGES, ROOT
from tests.support.models import write_model

MANUAL = "\n".join(page.read_text() for page in PAGES)
#: These wait for ever, or need a server or a download. Their arguments are checked here, and their work elsewhere.
NOT_RUN = re.compile(r"\b(serve|mcp|demo|watch|spark|embed|meaning)\b|s3://|sc://|pond\.jsonl|pyspark")


def blocks_of(page):
    return re.findall(r"^```([^\n]*)\n(.*?)^```", page.read_text(), re.M | re.S)


def blocks(kinds):
    return [
        pytest.param(page, info, text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (info, text) in enumerate(blocks_of(page))
        if re.fullmatch(kinds, info)
    ]


def commands_in(text):
    """A command goes on after a backslash, and until its quotes are closed."""
    command = r"""^(?:\$ )?(?:[A-Z_]+=\S+ )*agentlake ((?:[^"'\n>#]|"[^"]*"|'[^']*')*)"""
    return [shlex.split(found) for found in re.findall(command, text.replace("\\\n", " "), re.M)]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    store = tmp_path_factory.mktemp("manual") / "lake"
    build_demo(store)
    return store


@pytest.fixture
def as_a_user(page, demo, tmp_path, monkeypatch):
    """A home with transcripts, a store, and the files that the page shows. Gives what moves its paths there."""
    shutil.copytree(demo, tmp_path / "lake")
    shutil.copytree(demo / SOURCES / "claude", tmp_path / ".claude")
    shutil.copytree(demo / SOURCES / "codex", tmp_path / ".codex")
    for info, text in blocks_of(page):
        if "." in (name := info.partition(" ")[2]):
            (tmp_path / ("lake" if name in OWN_FILES else "") / name).write_text(text)
    (tmp_path / "srv").mkdir()
    shutil.copy(demo / SOURCES / "swarm.db", tmp_path / "srv/agent-swarm-db.sqlite")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AGENTLAKE_STORE", "lake")
    return lambda text: re.sub(r"(?<![\w/])/(srv|mnt)/", lambda found: f"{tmp_path}/srv/", text)


@pytest.mark.parametrize(("page", "info", "text"), blocks(r"sql( \w+)?"))
def test_sql_runs(demo, tmp_path, page, info, text):
    if "semantic(" in text:
        demo = shutil.copytree(demo, tmp_path / "lake")
        agentlake.sync(store=demo, embed=write_model(tmp_path / "model"))
    dialect = info.removeprefix("sql").strip() or "duckdb"
    with agentlake.open(demo) as lake:
        for statement in filter(str.strip, re.split(r";\s*\n", text)):
            assert lake.sql(statement, dialect=dialect, source="swarm" if dialect == "sqlite" else None).head(1).columns


def test_the_examples_of_every_table_run_and_those_of_the_core_find_something(demo):
    with agentlake.open(demo) as lake:
        for table in lake.schema().tables:
            for example in table.examples:
                assert lake.sql(example.sql).fetchall() or table.schema != "core", example.title


@pytest.mark.parametrize(("page", "info", "text"), [b for b in blocks("sh") if commands_in(b.values[2])])
def test_commands_run(as_a_user, capsys, info, text):
    for arguments in commands_in(as_a_user(text)):
        build_parser(COMMANDS).parse_args(arguments)
        if not NOT_RUN.search(" ".join(arguments)):
            assert main(arguments) == 0, (arguments, capsys.readouterr().err)


@pytest.mark.parametrize(("page", "info", "text"), blocks("python"))
def test_python_runs(as_a_user, info, text):
    code = compile(as_a_user(text), "manual", "exec")
    if not NOT_RUN.search(text):
        exec(code, {"agentlake": agentlake})


def test_the_tutorial_shows_real_output(demo):
    text = tutorial.PAGE.read_text("utf-8")
    assert tutorial.lasting(text) == tutorial.lasting(tutorial.with_output(text, demo)), "run `make docs`"
    assert "dev9" not in tutorial.with_output(text.replace("dev2-laptop", "dev9-laptop"), demo)


def test_the_public_api_is_named():
    assert [name for name in agentlake.__all__ if name not in MANUAL or not getattr(agentlake, name)] == []


def leads_somewhere(page, path, anchor):
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
    return anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(page, *link)] == []
    assert page.parent == ROOT or page.relative_to(ROOT).as_posix() in (ROOT / "README.md").read_text()
