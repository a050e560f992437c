"""``statements.json`` has what the first release answered, on ``sources`` and on ``namesakes.sql``.

That database uses the names of tables and columns that came later. Each statement must keep its columns and its rows.
"""

import json
import shutil
from pathlib import Path

import pytest

import agentlake
from tests.support.syncing import execute

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "statements.json").read_text())


@pytest.fixture(scope="module", params=["new store", "upgraded store"])
def lake(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("statements")
    root = shutil.copytree(HERE / "sources", folder / "sources")
    app = execute(folder / "app.db", (HERE / "namesakes.sql").read_text())
    if request.param == "upgraded store":
        shutil.copytree(HERE / "format-1-agents", folder / "lake")
    agentlake.sync([f"agents={root / 'agents'}", f"swarm={root / 'swarm.db'}", f"app={app}"], folder / "lake")
    with agentlake.open(folder / "lake") as opened:
        yield opened


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: f"{case['dialect']} {case['sql'][:60]}")
def test_a_statement_keeps_its_columns_and_rows(lake, case):
    answer = json.loads(lake.sql(case["sql"], dialect=case["dialect"], source=case.get("source")).to_json())
    assert (answer["columns"], answer["rows"]) == (case["columns"], case["rows"])
