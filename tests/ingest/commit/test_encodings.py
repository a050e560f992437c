"""Every number comes back as it was written, whether a file is scanned or rows are picked from it."""

import random

import agentlake
from tests.support.stores import source_table, write_store


def test_numbers_that_are_far_apart(tmp_path):
    draw, ends = random.Random(0), [-(2**63), 2**63 - 1, 0, None]
    widths = [bits for bits in range(1, 64) for _ in range(300)] + [63] * 3000
    numbers = [draw.randrange(-(2**bits), 2**bits) if draw.random() < 0.9 else None for bits in widths]
    numbers[-2000::7] = draw.choices(ends, k=len(numbers[-2000::7]))
    rows = [{"id": place, "n": n, "word": "rare" if place % 997 == 0 else "x"} for place, n in enumerate(numbers)]
    types = {"id": "BIGINT", "n": "BIGINT", "word": "VARCHAR"}
    tables = [(source_table("lab", name, ("word",) * (name == "b"), **types), [rows]) for name in "ab"]
    with agentlake.open(write_store(tmp_path, tables, sidecars=lambda _: True)) as lake:
        for table in "ab":
            for condition, chosen in (
                ("true", numbers),
                ("word LIKE '%rare%'", numbers[::997]),
                ("id > 21000", numbers[21001:]),
            ):
                for shortcuts in (True, False):
                    found = lake.sql(f"SELECT n FROM {table} WHERE {condition} ORDER BY id", use_index=shortcuts)
                    assert [n for (n,) in found.fetchall()] == chosen
