"""A dbt-duckdb project on the published tables, with the manual's definition of the source."""

import os
import re
import subprocess
from pathlib import Path

import duckdb
import pytest

import agentlake
from tests.support.syncing import rows

pytestmark = pytest.mark.scale

MANUAL = (Path(__file__).parents[2] / "docs/how-to/team.md").read_text()
SPEND = "SELECT session_id, user_name, sum(total_tokens) AS tokens FROM {} GROUP BY ALL"
FILES = {
    "dbt_project.yml": "{name: spend, profile: spend, version: 1.0.0, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "spend: {target: dev, outputs: {dev: {type: duckdb, path: spend.duckdb}}}",
    "models/spend.sql": "{{ config(materialized='table') }}" + SPEND.format("{{ source('agentlake', 'token_usage') }}"),
    "tests/once.sql": "SELECT call_id FROM {{ source('agentlake', 'tool_uses') }} GROUP BY ALL HAVING count(*) > 1",
}


def test_it_builds_after_each_publish(history, tmp_path):
    source = re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1].replace("/mnt", str(tmp_path))
    for name, text in {**FILES, "models/sources.yml": source}.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    for store in (history[0], history[2]):
        agentlake.publish(tmp_path / "tables", store, layout="tables")
        environment = {**os.environ, "DO_NOT_TRACK": "1"}
        done = subprocess.run(
            ["dbt", "build"], cwd=tmp_path / "project", env=environment, capture_output=True, text=True
        )
        assert (done.returncode, "PASS=2" in done.stdout) == (0, True), done.stdout
        with duckdb.connect(tmp_path / "project/spend.duckdb") as database:
            assert sorted(database.sql("FROM spend").fetchall()) == sorted(rows(store, SPEND.format("token_usage")))
