"""``FROM fts('table', 'query')``, and likewise ``contains_tokens`` and ``semantic``."""

from collections.abc import Mapping
from typing import Any

from tantivy import Query

from agentlake_engine.errors import QueryError
from agentlake_engine.plan.compilation import Setting
from agentlake_engine.plan.conditions import Conditions
from agentlake_engine.plan.held_rows import hold_rows
from agentlake_engine.plan.ranges import skip_files
from agentlake_engine.plan.scans import Scan
from agentlake_engine.plan.token_tests import require_index, search_argument
from agentlake_engine.search.candidates import with_all_words
from agentlake_engine.search.fields import fields_of
from agentlake_engine.search.queries import parse_query
from agentlake_engine.search.ranking import Ranking
from agentlake_engine.search.reader import Indexes, SegmentIndex, any_of
from agentlake_engine.search.tokens import words_of
from agentlake_engine.search.vectors import pending_texts, require_model
from agentlake_engine.sql import tree
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import Table

#: More scores than this reach DuckDB sooner in Arrow than as text.
_MOST_LISTED = 2000


def search(
    setting: Setting, scan: Scan, reference: Reference, params: Mapping[str, Any], indexes: Indexes, *, shortcuts: bool
) -> None:
    """Keeps the rows that the function finds."""
    name, table, wanted = reference.function_name, scan.table, search_argument(reference, 1, params)
    require_index(table, name)
    if scan.scores is not None and (modifiers := _modifiers(reference)) is not None:
        scan.best_first = "ORDER_MODIFIER" not in modifiers and "group_expressions" not in reference.select
    if name == "semantic":
        _keep_near(setting, scan, reference, params, wanted, shortcuts=shortcuts)
        if shortcuts and scan.rows and all(stored := [indexes.stored(table, each) for each in scan.segments]):
            hold_rows(setting.dialect, scan, [*filter(None, stored)])
        return
    opened = [indexes.stored_or_rebuilt(table, segment) for segment in table.segments]
    if name == "fts":
        _keep_scored(scan, Ranking(table, opened, parse_query(wanted, setting.limits)), reference, params)
    else:
        words = words_of(wanted)
        scan.keep_rows([row for index in opened for row in index.rows(_with_words(index, table, words)) or ()])
        scan.remark = f"index finds {len(scan.rows or ()):,} of {table.rows:,} rows"
    if shortcuts:
        hold_rows(setting.dialect, scan, opened)


def _with_words(index: SegmentIndex, table: Table, words: list[str]) -> Query:
    numbers = range(len(table.indexed))
    if words:
        return with_all_words(index, numbers, words)
    return any_of([Query.exists_query(fields_of(number).size) for number in numbers])


def _keep_scored(scan: Scan, ranking: Ranking, reference: Reference, params: Mapping[str, Any]) -> None:
    best = _rows_wanted(reference, params)
    scores = ranking.best(best) if best else ranking.scores()
    scan.remark = f"index ranks {'the best ' * bool(best)}{len(scores):,} of {scan.table.rows:,} rows"
    _keep(scan, scores)


def _keep_near(
    setting: Setting, scan: Scan, reference: Reference, params: Mapping[str, Any], text: str, *, shortcuts: bool
) -> None:
    """Every row that has vectors, unless only the nearest can matter: a filter has to see them all."""
    model, table = require_model(setting.catalog.manifest), scan.table
    if not text.strip():
        raise QueryError("the query of semantic() is empty", hint="Say in a few words what to look for.")
    from agentlake_engine.search.nearest import nearest

    skip_files(scan, Conditions(reference, table, setting.dialect, params), setting.cursor)
    best = _rows_wanted(reference, params) if shortcuts else None
    rows, scores = nearest(setting.store, model, scan.segments, text, best)
    scan.remark = f"vectors rank {'the best ' * bool(best)}{len(rows):,} of {table.rows:,} rows"
    if pending := sum(pending_texts(segment, model) for segment in scan.segments):
        scan.warning = (
            f"some sessions are not embedded yet, so a search by meaning misses {pending:,} of their"
            f" {'messages' if table.name == 'messages' else 'titles'}. `agentlake sync` goes on embedding."
        )
    if shortcuts and len(rows) > _MOST_LISTED:
        import pyarrow as pa

        scan.hits = f"#hits {len(setting.frames)}"
        setting.frames[scan.hits] = pa.table({"#hit": rows, "#score": scores})
        setting.cursor.register(scan.hits, setting.frames[scan.hits])
    else:
        _keep(scan, dict(zip(rows.tolist(), scores.tolist(), strict=True)))


def _keep(scan: Scan, scores: dict[int, float]) -> None:
    scan.keep_rows(list(scores))
    scan.scores = [scores[row] for row in scan.rows or ()]


def _modifiers(reference: Reference) -> dict[str, Node] | None:
    """Of its SELECT, by their types. None if that reads anything else."""
    select = reference.select
    return (
        {each["type"]: each for each in select.get("modifiers", [])} if select["from_table"] is reference.node else None
    )


def _rows_wanted(reference: Reference, params: Mapping[str, Any]) -> int | None:
    """The number of best rows that decide ``SELECT ... FROM fts(...) ORDER BY _score DESC LIMIT n``."""
    select, modifiers = reference.select, _modifiers(reference) or {}
    clauses = {"where_clause", "group_expressions", "having", "qualify", "sample", "column_name_alias"}
    if modifiers.keys() != {"ORDER_MODIFIER", "LIMIT_MODIFIER"} or clauses & {*select, *reference.node}:
        return None
    first = modifiers["ORDER_MODIFIER"]["orders"][0]
    key = [folded_name(name) for name in first["expression"].get("column_names", ())]
    by_score = key in (["_score"], [folded_name(reference.alias), "_score"]) and first["type"] == "DESCENDING"
    if not by_score or select["aggregate_handling"] != "STANDARD_HANDLING":
        return None
    for node in tree.walk([select["select_list"], modifiers["ORDER_MODIFIER"]]):
        renames = folded_name(node.get("alias", "")) == "_score" or {"replace_list", "rename_list"} & node.keys()
        if renames or node.get("class") == "WINDOW" or tree.call(node)[0] in ("unnest", "unlist"):
            return None
    limit = modifiers["LIMIT_MODIFIER"]
    if "limit" not in limit or limit.keys() - {"type", "limit", "offset"}:
        return None
    counts = [tree.constant_integer(limit[key], params) for key in ("limit", "offset") if key in limit]
    return None if None in counts else sum(filter(None, counts))
