"""The cookbook's queries, which are in ``examples.sql``, answer their questions."""

import re

import pytest

import agentlake
from agentlake.demo import build_demo
from agentlake.read.schema import examples


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    build_demo(store := tmp_path_factory.mktemp("cookbook") / "lake")
    with agentlake.open(store) as opened:
        yield opened


def answer(lake, words):
    [example] = [each for each in examples() if words in each.title]
    return lake.sql(example.sql).fetchall()


def test_every_question_has_an_answer_in_the_demo_and_needs_no_json(lake):
    listed = {example for table in lake.schema().tables for example in table.examples}
    assert len(examples()) >= 20
    for example in examples():
        assert example in listed and not re.search(r"json|->|\$\.", example.sql), example.title
        assert lake.sql(example.sql).fetchall(), example.title


def test_costs_add_up(lake):
    [(total, on_branches)] = lake.sql(
        "SELECT sum(cost_usd), sum(cost_usd) FILTER (branch <> 'main') FROM token_usage"
    ).fetchall()
    assert sum(row[2] for row in answer(lake, "each person spend")) == pytest.approx(total, abs=0.1)
    requests = answer(lake, "each pull request")
    assert len(requests) == len(lake.sql("FROM git_events WHERE kind = 'pull_request'").fetchall())
    assert 0 < sum(row[2] for row in requests) < on_branches
