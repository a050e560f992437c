"""What SQLite's EXPLAIN QUERY PLAN says about the order of its loops."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agentlake_engine.dialects.sqlite.replica.database import Replica, Rows

_LOOP = re.compile(
    r"(?:SCAN|SEARCH) (?P<label>source_\d+)"
    r"(?: USING (?:COVERING )?INDEX (?P<index>.+?)(?: \((?P<terms>[^()]*(?:\([^()]*\)[^()]*)*)\))?(?: LEFT-JOIN)?$)?"
)
_SORT = re.compile(r"USE TEMP B-TREE FOR (GROUP BY|ORDER BY)")


class IndexTerm(NamedTuple):
    #: None for an expression.
    column: str | None
    descending: bool
    collation: str


class Loop(NamedTuple):
    position: int
    #: The step of the plan that it belongs to, which the loops of one query share.
    parent: int
    #: Empty if it walks the table itself.
    terms: Sequence[IndexTerm]
    #: How many of the index's columns it looks up by equality.
    equalities: int


@dataclass
class Plan:
    #: By the label of their source.
    loops: dict[str, Loop] = field(default_factory=dict)
    sorting: set[tuple[int, str]] = field(default_factory=set)

    def position(self, labels: Sequence[str]) -> int | None:
        """A subquery that SQLite merged into its parent is where the loops inside it are."""
        loop = self._first(labels)
        return loop.position if loop else None

    def sorts(self, labels: Sequence[str], clause: str) -> bool:
        """Whether the query over these sources sorts its rows for GROUP BY or ORDER BY, having no index to follow."""
        loop = self._first(labels)
        return loop is not None and (loop.parent, clause) in self.sorting

    def _first(self, labels: Sequence[str]) -> Loop | None:
        return next((self.loops[label] for label in labels if label in self.loops), None)


def read_plan(steps: Rows, replica: Replica) -> Plan:
    plan = Plan()
    for position, (_, parent, _, detail) in enumerate(steps.rows):
        if found := _SORT.match(detail):
            plan.sorting.add((parent, found[1]))
        elif found := _LOOP.match(detail):
            index = _index_terms(found["index"], replica) if found["index"] else []
            equalities = (found["terms"] or "").count("=?")
            if found["label"] in plan.loops and plan.loops[found["label"]].terms != index:
                # The branches of an OR each use an index of their own.
                index = []
            plan.loops[found["label"]] = Loop(position, parent, index, equalities)
    return plan


def _index_terms(name: str, replica: Replica) -> list[IndexTerm]:
    found = replica.run('SELECT name, "desc", upper(coll) FROM pragma_index_xinfo(?) WHERE key', [name])
    return [IndexTerm(column, bool(descending), collation) for column, descending, collation in found.rows]
