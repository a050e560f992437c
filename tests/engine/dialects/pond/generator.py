"""Seeded random expressions over the table of samples, built from a grammar of typed templates."""

import random
import re
import tomllib

from tests.engine.dialects.pond.engines import CASES

GRAMMAR = tomllib.loads((CASES / "grammar.toml").read_text(encoding="utf-8"))


def expression(chance, kind, depth):
    """A kind's ``leaves`` end the descent; its ``forms`` name further kinds in angle brackets."""
    rules = GRAMMAR[kind]
    descends = "forms" in rules and ("leaves" not in rules or (depth > 0 and chance.random() < 0.8))
    template = chance.choice(rules["forms" if descends else "leaves"].strip().splitlines())
    return re.sub(r"<([a-z]+)>", lambda slot: expression(chance, slot[1], depth - 1), template)


def queries(seed, count):
    chance = random.Random(seed)
    return [expression(chance, "query", chance.randrange(3, 6)) for _ in range(count)]
