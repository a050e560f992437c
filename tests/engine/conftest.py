import json
from datetime import UTC, datetime

import pytest

import agentlake
from agentlake_engine.schema.core import MESSAGES, PARTS, RAW_RECORD_PLACEHOLDER
from agentlake_engine.store.manifest import Note, Source, Withheld
from tests.support.stores import source_table, write_store

OPTIONS = {"anthropic": {"usage": {"output": 7}}, "source": {"line": 1, "raw_record": RAW_RECORD_PLACEHOLDER}}


def message(session, number):
    return {
        "session_id": session,
        "message_id": f"m{number}",
        "timestamp": datetime(2026, 1, 1, 23, number, tzinfo=UTC),
        "role": "user",
        "search_text": f"note {number}",
        "options": json.dumps(OPTIONS, separators=(",", ":")),
        "raw_record": '{"gone":null,"n":2}',
    }


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """Its folder's name would be a pattern, a partition and the end of a string to DuckDB."""
    call = {"session_id": "a", "tool_name": "Bash", "variant_data": '{"params":{"command":"ls"}}', "options": "{}"}
    swarm = Source(
        name="swarm",
        path="/srv/swarm.db",
        withheld=(
            Withheld(table="oauth_apps", reason="holds credentials"),
            Withheld(table="tasks", column="apiKey", reason="holds credentials"),
        ),
        notes=(Note(table="tasks", text="Cost is in costs.totalCostUsd.", guesses=("cost",)),),
    )
    contents = [
        (MESSAGES, [[message("a", 1), message("a", 2)], [message("b", 3)]]),
        (PARTS, [[call]]),
        (source_table("swarm", "tasks", id="BIGINT", status="VARCHAR"), [[{"id": 1, "status": "done"}]]),
        (source_table("swarm", "costs", totalCostUsd="DOUBLE"), []),
        (source_table("platform", "tasks", id="BIGINT"), [[{"id": 2}]]),
        (source_table("platform", "messages", agent_id="BIGINT"), [[{"agent_id": 9}]]),
    ]
    return write_store(tmp_path_factory.mktemp("lake") / "it's [a]* role=x", contents, [swarm])


@pytest.fixture(scope="session")
def lake(root):
    with agentlake.open(root) as lake:
        yield lake
