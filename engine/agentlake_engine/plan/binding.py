"""The second half of planning: points a compiled statement at the files of a snapshot that can hold its rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agentlake_engine.plan.compilation import Setting
from agentlake_engine.plan.conditions import Conditions
from agentlake_engine.plan.information_schema import describing_query
from agentlake_engine.plan.plans import Compiled, Plan, Read, prelude_of, set_switches
from agentlake_engine.plan.ranges import skip_files
from agentlake_engine.plan.scans import Scan
from agentlake_engine.plan.text_needs import need

if TYPE_CHECKING:
    from agentlake_engine.search.reader import Indexes

_SMALL_ROWS, _SMALL_BYTES = 16_384, 2 << 20
#: Opening them imports tantivy, which most statements do without.
OpenIndexes = Callable[[], "Indexes"]


def bind(
    setting: Setting, compiled: Compiled, params: Mapping[str, Any], indexes: OpenIndexes, *, shortcuts: bool
) -> Plan:
    scans = [_scan(setting, read, params, indexes, shortcuts=shortcuts) for read in compiled.reads]
    for read, scan in zip(compiled.reads, scans, strict=True):
        if scan and shortcuts:
            scan.choose_sidecars(with_hidden=setting.dialect.sees_hidden)
            scan.at_once = _is_small_page(read, scan)
    queries = [
        scan.sql(setting.store, with_hidden=setting.dialect.sees_hidden)
        if scan
        else str(describing_query(read.written, setting.catalog))
        for read, scan in zip(compiled.reads, scans, strict=True)
    ]
    return Plan(
        set_switches(compiled.body, compiled.reads, scans),
        prelude_of(queries),
        {name: params[name] for name in compiled.used},
        compiled.functions,
        [scan for scan in scans if scan],
        compiled.deep,
        (*compiled.warnings, *dict.fromkeys(scan.warning for scan in scans if scan and scan.warning)),
    )


def _is_small_page(read: Read, scan: Scan) -> bool:
    """For ORDER BY with LIMIT, DuckDB reads the keys first and the rest in a second pass, which costs 2 ms."""
    modifiers = {modifier["type"] for modifier in read.written.select.get("modifiers", ())}
    if scan.rows is not None or not modifiers >= {"ORDER_MODIFIER", "LIMIT_MODIFIER"}:
        return False
    wide = sum(segment.text_bytes for segment in scan.segments if segment.first_row not in scan.sidecars)
    return wide <= _SMALL_BYTES and sum(segment.rows for segment in scan.segments) <= _SMALL_ROWS


def _scan(
    setting: Setting, read: Read, params: Mapping[str, Any], indexes: OpenIndexes, *, shortcuts: bool
) -> Scan | None:
    if read.scan is None:
        return None
    manifest = setting.catalog.manifest
    table = manifest.table(read.scan.table.schema, read.scan.table.name)
    assert table, "a statement is compiled again when a table goes"
    setting.tables.append(table)
    scan = replace(read.scan, table=table, segments=list(table.segments))
    scan.join_lookups(manifest)
    if read.written.is_search:
        from agentlake_engine.plan.search_functions import search

        search(setting, scan, read.written, params, indexes(), shortcuts=shortcuts)
        return scan
    conditions = Conditions(read.written, table, setting.dialect, params)
    skip_files(scan, conditions, setting.cursor)
    if shortcuts and table.indexed and scan.segments:
        needs = [found for condition in conditions.all if (found := need(conditions, condition))]
        if needs:
            from agentlake_engine.plan.index_use import use_index

            use_index(setting, scan, conditions, needs, read.answerable, indexes())
    return scan
