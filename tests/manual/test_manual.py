"""The manual's commands, SQL and Python run, and it names everything that there is to name."""

import re
import shlex
import shutil

import pytest

import agentlake
from agentlake.cli import COMMANDS, build_parser, main
from agentlake.demo import SOURCES, build_demo
from tests.manual.generate import PAGES, ROOT

MANUAL = "\n".join(page.read_text() for page in PAGES)
#: These wait for ever, or need another server. Their arguments are checked here, and their work in other tests.
NOT_RUN = re.compile(r"\b(serve|mcp|demo|watch|spark)\b|s3://|sc://|pond\.jsonl|pyspark")


def blocks(language):
    return [
        pytest.param(info, text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (info, text) in enumerate(re.findall(r"^```([^\n]*)\n(.*?)^```", page.read_text(), re.M | re.S))
        if re.match(rf"({language})\b", info)
    ]


def commands_in(text):
    for line in text.replace("\\\n", " ").splitlines():
        if found := re.match(r"(?:\$ )?(?:[A-Z_]+=\S+ )*agentlake (.*)", line):
            yield shlex.split(found[1].partition(" > ")[0], comments=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    store = tmp_path_factory.mktemp("manual") / "lake"
    build_demo(store)
    return store


@pytest.fixture
def as_a_user(demo, tmp_path, monkeypatch):
    """A home with transcripts and a working folder with a store. Gives what moves the manual's paths there."""
    shutil.copytree(demo, tmp_path / "lake")
    shutil.copytree(demo / SOURCES / "claude", tmp_path / ".claude")
    shutil.copytree(demo / SOURCES / "codex", tmp_path / ".codex")
    (tmp_path / "srv").mkdir()
    shutil.copy(demo / SOURCES / "swarm.db", tmp_path / "srv/agent-swarm-db.sqlite")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AGENTLAKE_STORE", "lake")
    return lambda text: re.sub(r"(?<![\w/])/(srv|mnt)/", lambda found: f"{tmp_path}/srv/", text)


@pytest.mark.parametrize(("info", "text"), blocks("sql"))
def test_sql_runs(demo, info, text):
    dialect = info.removeprefix("sql").strip() or "duckdb"
    with agentlake.open(demo) as lake:
        for statement in filter(str.strip, re.split(r";\s*\n", text)):
            assert lake.sql(statement, dialect=dialect, source="swarm" if dialect == "sqlite" else None).head(1).columns


def test_the_examples_of_every_table_run_and_those_of_the_core_find_something(demo):
    with agentlake.open(demo) as lake:
        for table in lake.schema().tables:
            for example in table.examples:
                assert lake.sql(example.sql).fetchall() or table.schema != "core", example.title


@pytest.mark.parametrize(("info", "text"), [b for b in blocks("sh|console") if list(commands_in(b.values[1]))])
def test_commands_run(as_a_user, capsys, info, text):
    for arguments in commands_in(as_a_user(text)):
        build_parser(COMMANDS).parse_args(arguments)
        if not NOT_RUN.search(" ".join(arguments)):
            assert main(arguments) == 0, (arguments, capsys.readouterr().err)


@pytest.mark.parametrize(("info", "text"), blocks("python"))
def test_python_runs(as_a_user, info, text):
    code = compile(as_a_user(text), "manual", "exec")
    if not NOT_RUN.search(text):
        exec(code, {"agentlake": agentlake})


def test_the_public_api_is_named():
    assert [name for name in agentlake.__all__ if name not in MANUAL or not getattr(agentlake, name)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
    assert page.parent == ROOT or page.relative_to(ROOT).as_posix() in (ROOT / "README.md").read_text()
