"""A store of values on which SQL engines tend to differ."""

from itertools import zip_longest

from tests.support.stores import source_table, write_store

COLUMNS = {
    "n": ("BIGINT", [7, -7, None, 0, 1, 2, 300, -1, 5, 7, -5, 3]),
    "m": ("BIGINT", [2, 2, 2, 0, None, -2, 1, 1, 0, 2, None, 3, -2]),
    "x": ("DOUBLE", [2.5, -0.5, 1.005, 0.49999999999999994, 1e20, -3.5, 0.0, None, 15.0, float("inf"), 0.125]),
    "s": (
        "VARCHAR",
        [
            *("a\\b c", "a\nb", "İstanbul", "ΟΔΟΣ", "Straße", "😀", "", None, " a.b\xa0", "50% b\n"),
            *("٣", "\u212a", "a_b A", "b\\", "\tab\t", "é"),
        ],
    ),
    "number": ("VARCHAR", ["1", "-2.5", "0.5", "+3", "", "many", "1,5", "3000000000", "99999999999999999999"]),
    "t": (
        "VARCHAR",
        ["2026-01-31T23:59:59.999999Z", "2026-01-01", "2024-02-29 12:00:00", "1969-12-31T23:59:59.5Z", "2027-01-03"],
    ),
    "j": (
        "VARCHAR",
        [
            *('{"a":null}', '{"a":"null"}', '{"a":1.5,"small":1e-7}', '{"a":"1.50"}', '{"a":true}', '{"a":""}'),
            *('{"a":-12,"x-y":1}', '{"a":"[x\\n\\u001b😀\\"\\\\"}', '{"a":[null,"x",{"k":0.25}]}', '{"a":"12"}'),
            *('{"a":{"z":"\\u001b \\\\u001b é😀","b":[1,2]}}', '{"a":{"b":"yes"}}', '{"b":1}', "[1]", '{"a":[]}'),
        ],
    ),
}


def write_edges(root):
    types = {name: kind for name, (kind, _) in COLUMNS.items()}
    rows = zip_longest(*(values for _, values in COLUMNS.values()))
    rows = [{"id": number, **dict(zip(COLUMNS, row, strict=True))} for number, row in enumerate(rows, 1)]
    edges = source_table("lab", "edges", id="BIGINT", **types)
    return write_store(root, [(edges, [rows[:6], rows[6:]]), (source_table("lab", "empty", n="BIGINT"), [])])


def statements(path):
    return [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("--")]
