"""Narrows a scan to the rows that the index proposes."""

from collections.abc import Sequence

from tantivy import Query

from agentlake_engine.plan.compilation import Setting
from agentlake_engine.plan.conditions import Conditions
from agentlake_engine.plan.held_rows import hold_counts, hold_rows
from agentlake_engine.plan.scans import Scan
from agentlake_engine.plan.token_tests import searched_words
from agentlake_engine.search.candidates import candidates, opaque_rows, with_written_words
from agentlake_engine.search.fields import OPAQUE, fields_of
from agentlake_engine.search.needs import AllOf, Need
from agentlake_engine.search.reader import Indexes, SegmentIndex, without
from agentlake_engine.sql import tree
from agentlake_engine.sql.text import folded_name, identifier
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import ROW

#: Listing more than this share of a table's rows costs more than testing them all.
MAX_SHARE = 1 / 6
ALWAYS_LISTED = 1000


def use_index(
    setting: Setting, scan: Scan, conditions: Conditions, needs: list[Need], answerable: Sequence[int], indexes: Indexes
) -> None:
    if not (answerable and len(needs) == 1 and answer_token_test(setting, scan, conditions, answerable[0], indexes)):
        propose_rows(scan, needs, indexes)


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


def answer_token_test(setting: Setting, scan: Scan, conditions: Conditions, position: int, indexes: Indexes) -> bool:
    """Lets the index alone answer a ``contains_tokens`` on a plain column, so that its text is not even read."""
    condition = conditions.where[position]
    words, column = searched_words(condition, conditions.params), conditions.column(tree.call(condition)[1][0])
    if not words or column is None or (opened := _open(scan, indexes)) is None:
        return False
    number = scan.table.indexed.index(column)
    queries = [without(with_written_words(index, number, words), opaque_rows(index, number)) for index in opened]
    unsure = Scan(scan.table, scan.segments)
    flagged = [index for index in opened if index.has(fields_of(number).flags, OPAQUE)]
    unsure.keep_rows([row for index in flagged for row in index.rows(opaque_rows(index, number)) or ()])
    if len(unsure.rows or ()) > ALWAYS_LISTED:
        return False
    confirmed = sorted(_recheck(setting, unsure, column, " ".join(words))) if unsure.rows else []
    is_unread = scan.named is not None and _mentions(conditions.select, column) == 1
    matches = list(zip(opened, queries, strict=True))
    if not is_unread or (count := hold_counts(setting.dialect, scan, matches, confirmed, column)) is None:
        if (rows := _rows(scan, opened, queries)) is None:
            return False
        scan.keep_rows(rows + confirmed)
        count = len(scan.rows or ())
        if is_unread:
            hold_rows(setting.dialect, scan, opened, column)
    scan.remark, scan.answered = f"index finds {count:,} of {scan.table.rows:,} rows", (position,)
    return True


def _mentions(select: Node, column: str) -> int:
    names = (name for node in tree.walk(select) for name in node.get("column_names") or node.get("using_columns", ()))
    return sum(folded_name(name) == folded_name(column) for name in names)


def _recheck(setting: Setting, scan: Scan, column: str, words: str) -> list[int]:
    """Those of a scan's rows whose column passes ``contains_tokens``."""
    setting.create_macros({"contains_tokens"})
    rows = scan.stored_rows(setting.store)
    query = f"SELECT {identifier(ROW)} FROM ({rows}) WHERE contains_tokens({identifier(column)}, ?)"
    return [row for (row,) in setting.cursor.execute(query, [words]).fetchall()]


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
