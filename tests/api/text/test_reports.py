import re

import pytest

import agentlake
from agentlake.cli import main
from agentlake.demo import build_demo
from agentlake.read.reports import REPORTS
from agentlake.text.reports import render_report
from agentlake.text.tables import width_of


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    build_demo(folder := tmp_path_factory.mktemp("text") / "lake")
    return folder


@pytest.mark.parametrize("width", [40, 80, 100, 160])
@pytest.mark.parametrize("name", REPORTS)
def test_a_report_fits_the_terminal_and_names_the_columns_that_it_leaves_out(store, capsys, monkeypatch, name, width):
    monkeypatch.setenv("COLUMNS", str(width))
    assert main(["report", name, "--store", str(store)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert max(map(width_of, lines)) <= width
    rule = next(line for line in lines if line.startswith("--"))
    left_out = re.search(r"No room for (.*):", " ".join(lines))
    with agentlake.open(store) as lake:
        assert len(rule.split()) + (len(left_out[1].split(",")) if left_out else 0) == len(lake.report(name).columns)


def test_values_read_well(store):
    sql = """SELECT * FROM (VALUES (1234.5678, 1234567), (0.000123, NULL), (0, 0), (NULL, 1)) t(cost_usd, tokens)"""
    with agentlake.open(store) as lake:
        lines = render_report(lake.sql(sql), 100, width=80).splitlines()
    assert lines[2:6] == [
        "$1,234.57  1,234,567",
        "   <$0.01          -",
        "    $0.00          0",
        "        -          1",
    ]


def test_wide_characters_are_cut_by_their_width(store):
    with agentlake.open(store) as lake:
        result = lake.sql("SELECT repeat('検', 50) AS project, repeat('索', 50) AS first_prompt")
        row = render_report(result, 100, width=60).splitlines()[2]
    assert re.fullmatch("検+…検+ +索+…", row) and 56 <= width_of(row) <= 60


def test_an_id_that_was_cut_still_finds_its_session(store):
    with agentlake.open(store) as lake:
        whole = [row[0] for row in lake.report("sessions").head(30).rows]
        cut = [
            line.split()[0] for line in render_report(lake.report("sessions"), 30, width=80).splitlines() if "…" in line
        ]
        assert any("/" in each for each in whole)
        assert [lake.transcript(each, limit=0).session.session_id for each in cut] == whole


@pytest.mark.parametrize("width", [100, 120, 140])
@pytest.mark.parametrize("by", ["error", "tool,error"])
def test_an_error_stays_legible_at_the_cost_of_minor_columns(store, capsys, monkeypatch, by, width):
    monkeypatch.setenv("COLUMNS", str(width))
    assert main(["report", "failures", "--by", by, "--store", str(store)]) == 0
    assert "bash: docker: command not found" in capsys.readouterr().out
