import pytest

import agentlake
from tests.support.servers import serving
from tests.support.syncing import SWARM_TABLES, exchange, execute
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    text,
    tool_result,
    tool_use,
    write_claude,
    write_claude_subagent,
)

DAY = 86_400
SHOP = """
    CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT, price REAL, photo BLOB, misc);
    INSERT INTO items VALUES
        (1, NULL, 2.0, x'01ff', 7), (2, 'bob', 2.5, NULL, 'seven'), (3, 'Zoë; "Z"', 9e999, NULL, 0.5),
        (4, 'dee', -1.25, NULL, NULL), (5, 'eve', 0.1, NULL, 9007199254740993);
    CREATE TABLE knobs (value TEXT, isSecret INTEGER);
    INSERT INTO knobs VALUES ('made-up', 1);
    CREATE TABLE numbers (n INTEGER);
    WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 2500) INSERT INTO numbers SELECT n FROM r;
"""


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    projects = folder / "projects"
    first = [
        claude_user("a1", "Why does the walrus retry so often?", 0),
        claude_assistant("a2", [text("I will look."), tool_use("call-1", command="grep retry app.py")], 1.5),
        claude_user("a3", [tool_result("call-1", "line one\nerror: no such file", error=True)], 2),
        claude_assistant("a4", "The walrus retries because the test times out.", 3),
    ]
    write_claude(projects, "first", first)
    write_claude_subagent(projects, "first", "x1", [claude_user("s1", "find the walrus", 2)], agent_type="Explore")
    write_claude(projects, "later", exchange("b", "one walrus among many other words", 2 * DAY), cwd="/srv/other")
    write_claude(projects, "long", [claude_user(f"m{n:02}", f"note {n} " + "x" * 9000, DAY + n) for n in range(30)])
    database = execute(folder / "shop.db", SHOP + SWARM_TABLES)
    agentlake.sync([projects, database], folder / "lake")
    return folder / "lake"


@pytest.fixture(scope="session")
def server(store):
    with serving(store, SERVICE_API_KEY="FAKE-KEY-0123456789") as server:
        yield server


@pytest.fixture(scope="session")
def snapshot(store):
    with agentlake.open(store) as lake:
        return lake.manifest.id
