"""Narrows a scan to the rows that the index proposes."""

from collections.abc import Callable, Mapping
from typing import Any

from tantivy import Query

from agentlake_engine.plan.conditions import Conditions
from agentlake_engine.plan.scans import Scan
from agentlake_engine.plan.token_tests import searched_words
from agentlake_engine.schema.core import holds_tool_bodies
from agentlake_engine.search.candidates import candidates, opaque_rows, with_all_words
from agentlake_engine.search.fields import OPAQUE, fields_of
from agentlake_engine.search.needs import AllOf, Need
from agentlake_engine.search.reader import Indexes, SegmentIndex, without
from agentlake_engine.sql import tree

#: Listing more than this share of a table's rows costs more than testing them all.
MAX_SHARE = 1 / 6
ALWAYS_LISTED = 1000

#: Gives those of a scan's rows whose column passes ``contains_tokens`` for some words.
Recheck = Callable[[Scan, str, str], list[int]]


def propose_rows(scan: Scan, needs: list[Need], indexes: Indexes) -> None:
    """The predicates stay in the query, and decide."""
    opened = _open(scan, indexes)
    if opened is None:
        return
    queries = [candidates(index, scan.table, AllOf(tuple(needs))) for index in opened]
    narrowing = [query for query in queries if query is not None]
    if len(narrowing) < len(queries):
        scan.remark = "scanned, since the pattern is too short or too common for the index"
    elif (rows := _rows(scan, opened, narrowing)) is not None:
        scan.keep_rows(rows)
        scan.remark = f"index proposes {len(rows):,} of {scan.table.rows:,} rows"


def answer_token_test(
    scan: Scan, conditions: Conditions, params: Mapping[str, Any], indexes: Indexes, recheck: Recheck
) -> bool:
    """Lets the index alone answer a ``contains_tokens`` on a plain column, so that its text is not even read."""
    if not conditions.never_padded or holds_tool_bodies(scan.table):
        return False
    for condition in conditions.where:
        words = searched_words(condition, params)
        column = conditions.column(tree.call(condition)[1][0]) if words else None
        if not words or column is None or column not in scan.table.indexed:
            continue
        opened = _open(scan, indexes)
        if opened is None:
            return False
        number = scan.table.indexed.index(column)
        queries = [without(with_all_words(index, [number], words), opaque_rows(index, number)) for index in opened]
        unsure = Scan(scan.table, scan.segments)
        flagged = [index for index in opened if index.searcher.doc_freq(fields_of(number).flags, OPAQUE)]
        unsure.keep_rows([row for index in flagged for row in index.rows(opaque_rows(index, number)) or ()])
        rows = _rows(scan, opened, queries) if len(unsure.rows or ()) <= ALWAYS_LISTED else None
        if rows is None:
            return False
        scan.keep_rows(rows + (recheck(unsure, column, " ".join(words)) if unsure.rows else []))
        scan.remark = f"index finds {len(scan.rows or ()):,} of {scan.table.rows:,} rows"
        tree.overwrite(condition, tree.constant(True))
        return True
    return False


def _open(scan: Scan, indexes: Indexes) -> list[SegmentIndex] | None:
    opened = [index for segment in scan.segments if (index := indexes.stored(scan.table, segment))]
    if len(opened) == len(scan.segments):
        return opened
    scan.remark = "scanned, since an index is missing or damaged (`agentlake verify --repair` rebuilds it)"
    return None


def _rows(scan: Scan, opened: list[SegmentIndex], queries: list[Query]) -> list[int] | None:
    most = max(ALWAYS_LISTED, int(MAX_SHARE * sum(segment.rows for segment in scan.segments)))
    rows: list[int] = []
    for index, query in zip(opened, queries, strict=True):
        if (found := index.rows(query, most - len(rows))) is None:
            scan.remark = f"scanned, since the index proposes more than {most:,} rows"
            return None
        rows += found
    return rows
