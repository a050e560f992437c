"""Seeded random expressions and queries over the tables of ``awkward.sql``.

A grammar maps each symbol to its alternatives, in which ``<symbol>`` is expanded. The first alternative of a
recursive symbol leads to an end, and is the only one taken once the depth is used up.
"""

import random
import re
import tomllib
from pathlib import Path

GRAMMAR = tomllib.loads((Path(__file__).parent / "grammar.toml").read_text("utf-8"))


def generate(symbol, seed, depth=3):
    chance = random.Random(f"{symbol} {seed}")

    def expand(name, left):
        options = GRAMMAR[name]
        recursive = any(f"<{name}>" in option for option in options)
        chosen = options[0] if recursive and (left <= 0 or chance.random() < 0.2) else chance.choice(options)
        return re.sub(r"<([a-z_]+)>", lambda found: expand(found[1], left - recursive), chosen)

    return expand(symbol, chance.randint(1, depth))
