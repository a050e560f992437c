"""A store with columns by name and lookups, beside source tables that use the same names."""

from msgspec.structs import replace

from agentlake_engine.schema.core import SESSION_ID
from agentlake_engine.schema.declaring import BIGINT, BOOLEAN, TEXT, by_name, column, hidden, table
from tests.support.stores import source_table, write_store

REPO, MACHINE, IS_COPY = column("repo", TEXT, ""), column("machine", TEXT, ""), column("is_copy", BOOLEAN, "")
LINE = hidden("line", BIGINT, "")
PLACES = table("#places", "", SESSION_ID, REPO, key=("session_id",), internal=True)
MACHINES = table("#machines", "", SESSION_ID, MACHINE, key=("session_id",), internal=True)
COPIES = table("#copied", "", SESSION_ID, LINE, IS_COPY, key=("session_id", "line"), internal=True)
NOTES = table(
    "notes",
    "",
    SESSION_ID,
    column("body", TEXT, ""),
    LINE,
    *by_name(column("seq", BIGINT, ""), replace(REPO, lookup=PLACES.name)),
    *by_name(replace(IS_COPY, lookup=COPIES.name), replace(MACHINE, lookup=MACHINES.name)),
    indexed=("body",),
)
STEPS = table("steps", "", SESSION_ID, column("turn", BIGINT, ""), replace(REPO, lookup=PLACES.name), yields=True)


def write_named(root, *, released=False):
    notes = [("a", "new coffee", 10, 1), ("a", "green tea", 20, 2), ("b", "old tea", 20, 7), ("c", "water", 10, 1)]
    notes = [dict(zip(("session_id", "body", "line", "seq"), row, strict=True)) for row in notes]
    columns = tuple(each for each in NOTES.columns if not (released and each.by_name))
    contents = [
        (replace(NOTES, columns=columns), [notes[:2], notes[2:]]),
        (source_table("lab", "jobs", repo=TEXT, seq=BIGINT), [[{"repo": "job", "seq": 7}]]),
        (source_table("lab", "owners", repo=TEXT, owner=TEXT), [[{"repo": "pond", "owner": "ada"}]]),
        (source_table("lab", "steps", title=TEXT), [[{"title": "build"}]]),
    ]
    later = [
        (replace(source_table("own", "roster", repo=TEXT), kind="file"), [[{"repo": "lake"}]]),
        (PLACES, [[{"session_id": "a", "repo": "lake"}], [{"session_id": "b", "repo": "pond"}]]),
        (MACHINES, []),
        (COPIES, [[{"session_id": "a", "line": 20, "is_copy": True}]]),
        (STEPS, [[{"session_id": "a", "turn": 1}, {"session_id": "b", "turn": 2}]]),
    ]
    return write_store(root, contents if released else contents + later)
