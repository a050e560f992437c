"""What SQLite's EXPLAIN QUERY PLAN says about the order of its loops."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agentlake_engine.dialects.sqlite.replica.database import IndexTerm, Replica, Rows

_LOOP = re.compile(r"(?:SCAN|SEARCH) (source_\d+)")
_INDEX = re.compile(r" USING (AUTOMATIC )?(?:PARTIAL )?(?:COVERING )?INDEX ?(.*?)(?: ?\((.*)\))?(?: LEFT-JOIN)?$")
_SORT = re.compile(r"USE TEMP B-TREE FOR (GROUP BY|ORDER BY)")


class Walk(NamedTuple):
    """How a table is read."""

    #: Empty if it is read in its own order.
    terms: Sequence[IndexTerm] = ()
    #: How many of the index's columns are looked up by equality.
    equalities: int = 0
    #: The index is built for this statement: after the columns that are looked up, it holds all that are used.
    automatic: bool = False


class Loop(NamedTuple):
    position: int
    #: The step of the plan that it belongs to, which the loops of one query share.
    parent: int
    #: Several if each branch of an OR has an index of its own.
    walks: list[Walk]


@dataclass
class JoinOrder:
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


def read_plan(steps: Rows, replica: Replica) -> JoinOrder:
    plan = JoinOrder()
    # The steps that hold an OR or one of its branches, each with the step that the whole belongs to.
    branching: dict[int, int] = {}
    for position, (step, parent, _, detail) in enumerate(steps.rows):
        if detail == "MULTI-INDEX OR" or parent in branching:
            branching[step] = branching.get(parent, parent)
        if found := _SORT.match(detail):
            plan.sorting.add((parent, found[1]))
        elif found := _LOOP.match(detail):
            loop = plan.loops.setdefault(found[1], Loop(position, branching.get(parent, parent), []))
            if parent in branching or not loop.walks:
                loop.walks.append(_walk(detail, replica))
    return plan


def _walk(detail: str, replica: Replica) -> Walk:
    if not (found := _INDEX.search(detail)):
        return Walk()
    automatic, name, lookups = found.groups("")
    if automatic:
        return Walk(automatic=True)
    return Walk(replica.index_terms(name), lookups.count("=?"))
