import re
from pathlib import Path

import pytest

from bench.goals import goals
from bench.load import POD_SETTINGS
from bench.parts.queries import difference
from bench.queries import QUERIES
from bench.report import scorecard, with_figures
from bench.results import OURS, Figure, Recorder, load_results


@pytest.mark.parametrize(
    "rows",
    [[], [("a", 1)], [("b", 2.0), ("a", 1)], [("a", 1), ("b", 2.001)], [("a", 1), ("b",)], [("a", "1"), ("b", 2.0)]],
)
def test_a_wrong_answer_differs(rows):
    assert difference(rows, [("a", 1), ("b", 2.0)])


def test_sums_may_differ_in_their_last_digit():
    assert difference([(0.1 + 0.2,)], [(0.3,)]) is None


def test_two_empty_answers_prove_nothing():
    assert difference([], [])


def judged(figures, work):
    return next(goal for goal in goals(figures) if goal.work.startswith(work))


def twenty_times_as_fast():
    return {query.name: {OURS: Figure(0.1), "sqlite": Figure(2.0)} for query in QUERIES}


def test_one_loss_misses_the_goal_and_is_named():
    figures = twenty_times_as_fast()
    assert judged(figures, "Any aggregate").met
    figures["messages-by-day"]["duckdb"] = Figure(0.02)
    goal = judged(figures, "Any aggregate")
    assert goal.met is False
    assert "`messages-by-day` 0.20x" in goal.measured


@pytest.mark.parametrize("figure", [Figure(state="failed"), Figure(0.1, state="capped")])
def test_a_mean_does_not_leave_out_a_query_without_a_figure(figure):
    figures = twenty_times_as_fast()
    assert judged(figures, "Aggregations").measured == "20.00x as fast"
    figures["messages-by-day"][OURS] = figure
    assert judged(figures, "Aggregations").met is None


def test_later_runs_merge_and_an_absent_peer_is_reported(tmp_path):
    path = tmp_path / "results.json"
    Recorder(path, "1GB").add("one-session", "lance", Figure(state="absent", note="not installed"))
    Recorder(path, "1GB").add("one-session", OURS, Figure(0.5))
    Recorder(path, "1GB").add("one-session", OURS, Figure(0.25))
    page = with_figures("Before\n<!-- figures: queries -->\nstale\n<!-- end -->\nAfter", load_results(path), "1GB", "")
    assert "| one-session | 250.0 ms | absent |" in page
    assert (page[:6], "stale" in page, page[-5:]) == ("Before", False, "After")
    assert "lance is absent: not installed" in scorecard(load_results(path), "1GB", "10GB")


def test_a_resumed_run_takes_the_steps_that_failed_or_did_not_end(tmp_path):
    recorder = Recorder(tmp_path / "results.json", "1GB")
    for step in recorder.unfinished("abcd"):
        if step == "b":
            recorder.add(step, OURS, Figure(state="failed"))
        if step == "c":
            break
    assert list(recorder.unfinished("abcd")) == ["b", "c", "d"]
    recorder.start_over()
    assert next(recorder.unfinished("abcd")) == "a"


def test_the_load_test_has_the_settings_that_the_docs_give_for_a_pod():
    page = (Path(__file__).parents[2] / "docs/how-to/serve.md").read_text()
    assert dict(re.findall(r"^([A-Z_]+)=(\w+)$", page, re.M)) == POD_SETTINGS
