"""Each folder here is a store as a release wrote it. Every later release must open it whole, and never edits it."""

import json
import shutil
from pathlib import Path

import pytest

import agentlake
from agentlake_engine.search import VERSION
from tests.support.transcripts import claude_user, write_claude

HERE = Path(__file__).parent


@pytest.fixture(params=[path.stem[-1] for path in sorted(HERE.glob("format-?.json"))])
def released(request, tmp_path):
    """A copy of the store, and the answers that its release gave."""
    store = shutil.copytree(HERE / f"format-{request.param}", tmp_path / "lake")
    return store, json.loads((HERE / f"format-{request.param}.json").read_text())


def answers(store, recorded):
    with agentlake.open(store) as lake:
        return [
            {**case, "rows": json.loads(lake.sql(case["sql"], dialect=case["dialect"]).to_json())["rows"]}
            for case in recorded
        ]


def test_it_gives_the_same_answers_through_its_own_indexes(released):
    store, recorded = released
    assert answers(store, recorded) == recorded
    plan = agentlake.open(store).sql("EXPLAIN FROM parts WHERE variant_data LIKE '%CONNRES%'").fetchall()
    assert "index proposes 1 of" in plan[0][1]


def test_a_sync_adds_to_it_and_loses_nothing(released, tmp_path):
    store, recorded = released
    write_claude(tmp_path / "projects", "later", [claude_user("u9", "added afterwards")])
    agentlake.sync([f"history={tmp_path / 'projects'}"], store=store)
    with agentlake.open(store) as lake:
        assert lake.sql("SELECT session_id FROM fts('messages', 'afterwards')").fetchall() == [("later",)]
    kept = [case for case in recorded if "_score" not in case["sql"]]
    assert answers(store, kept) == kept


def test_a_sync_builds_older_indexes_again(released, tmp_path):
    store, _ = released
    write_claude(tmp_path / "projects", "later", [claude_user("u9", "added afterwards")])
    agentlake.sync([f"history={tmp_path / 'projects'}"], store=store)
    with agentlake.open(store) as lake:
        indexes = [segment.index for table in lake.manifest.tables if table.indexed for segment in table.segments]
    assert {index.version for index in indexes} == {VERSION}
