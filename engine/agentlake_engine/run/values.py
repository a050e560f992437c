"""How a value of each DuckDB type is written in each output format. All of it is SQL, run by DuckDB."""

from collections.abc import Callable
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from agentlake_engine.sql.text import identifier, literal

#: From an expression and its type to another expression.
Render = Callable[[str, DuckDBPyType], str]

_MONTHS = "an interval of months has no fixed length, so it is no duration: cast it to VARCHAR"
_TIMES = {
    "timestamp with time zone": "strftime(make_timestamp(epoch_us({0})), '%Y-%m-%dT%H:%M:%S.%fZ')",
    "timestamp_ns": "strftime({0}, '%Y-%m-%dT%H:%M:%S.%n')",
    **dict.fromkeys(("timestamp", "timestamp_ms", "timestamp_s"), "strftime({0}, '%Y-%m-%dT%H:%M:%S.%f')"),
}
_NESTED = ("list", "array", "struct", "tuple", "map", "variant")
# A spreadsheet runs a cell that begins with one of these, unless it is simply a number.
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def for_json(value: str, kind: DuckDBPyType) -> str:
    """Times in ISO 8601, blobs in base64, and the strings NaN and Infinity, for which JSON has no number."""
    if kind.id in ("float", "double"):
        spelled = f"""CASE WHEN isnan({value}) THEN '"NaN"' WHEN {value} > 0 THEN '"Infinity"' ELSE '"-Infinity"' END"""
        number = f"{value}::VARCHAR::DOUBLE" if kind.id == "float" else value
        return f"CASE WHEN NOT isfinite({value}) THEN ({spelled})::JSON ELSE to_json({number}) END"
    if kind.id == "union":
        return _by_member(value, kind, lambda member, its: f"to_json({for_json(member, its)})")
    return _time_or_blob(value, kind) or _inside(value, kind, for_json)


def for_csv(value: str, kind: DuckDBPyType) -> str:
    if kind.id in _NESTED:
        return f"to_json({for_json(value, kind)})::VARCHAR"
    if kind.id == "union":
        return _by_member(value, kind, lambda member, its: f"({for_csv(member, its)})::VARCHAR")
    return _time_or_blob(value, kind) or value


def for_spreadsheet(value: str, kind: DuckDBPyType) -> str:
    cell = for_csv(value, kind)
    return as_inert_text(f"({cell})::VARCHAR") if kind.id in ("varchar", "enum", "union", "blob", "variant") else cell


def as_inert_text(text: str) -> str:
    is_formula = f"regexp_matches({text}, {literal(_FORMULA)}) AND NOT regexp_full_match({text}, {literal(_NUMBER)})"
    return f"CASE WHEN {is_formula} THEN '''' || {text} ELSE {text} END"


def for_text(value: str, kind: DuckDBPyType) -> str:
    return f"{value}::VARCHAR"


def for_columns(value: str, kind: DuckDBPyType) -> str:
    """For Arrow and Parquet: types that their readers have. DuckDB sums integers to 128 bits, which they lack."""
    if kind.id in ("hugeint", "uhugeint"):
        return f"{value}::BIGINT"
    if str(kind) == "JSON" or kind.id in ("uuid", "enum", "bit", "bignum", "time with time zone"):
        return f"{value}::VARCHAR"
    if kind.id == "variant":
        return f"{value}::JSON::VARCHAR"
    if kind.id == "union":
        return for_csv(value, kind)
    return _inside(value, kind, for_columns)


def for_python(value: str, kind: DuckDBPyType) -> str:
    """The value itself, unless it holds an interval that a ``timedelta`` cannot stand for."""
    checked = as_duration(value, kind)
    return value if checked == value else f"CASE WHEN ({checked}) IS NOT NULL THEN {value} END"


def as_duration(value: str, kind: DuckDBPyType) -> str:
    """Each interval as microseconds."""
    if kind.id != "interval":
        return _inside(value, kind, as_duration)
    has_months = f"year({value}) <> 0 OR month({value}) <> 0"
    return f"CASE WHEN {has_months} THEN error({literal(_MONTHS)}) ELSE epoch_us({value}) END"


def iso_duration(value: str) -> str:
    """As Arrow writes a duration. Months have no length, so an interval with any keeps DuckDB's text."""
    micros = f"epoch_us({value})"
    seconds = f"rtrim(rtrim(printf('%d.%06d', abs({micros}) // 1000000, abs({micros}) % 1000000), '0'), '.')"
    return (
        f"(CASE WHEN year({value}) <> 0 OR month({value}) <> 0 THEN {value}::VARCHAR WHEN {micros} = 0 THEN 'P0D'"
        f" ELSE if({micros} < 0, '-PT', 'PT') || {seconds} || 'S' END)"
    )


def members(kind: DuckDBPyType) -> list[tuple[str, Any]]:
    """A union's members, without its tag."""
    return [(name, member) for name, member in kind.children if name]


def _time_or_blob(value: str, kind: DuckDBPyType) -> str | None:
    if kind.id in _TIMES:
        return f"CASE WHEN isfinite({value}) THEN {_TIMES[kind.id].format(value)} ELSE {value}::VARCHAR END"
    return f"to_base64({value})" if kind.id == "blob" else None


def _by_member(value: str, kind: DuckDBPyType, render: Render) -> str:
    cases = (
        f"WHEN {literal(name)} THEN {render(f'union_extract({value}, {literal(name)})', member)}"
        for name, member in members(kind)
    )
    return f"CASE union_tag({value})::VARCHAR {' '.join(cases)} END"


def _inside(value: str, kind: DuckDBPyType, render: Render) -> str:
    """Renders what a list, map or struct holds. A value in which nothing changes is left as it is."""
    children: list[tuple[str, Any]] = kind.children if kind.id in ("list", "array", "map", "struct", "tuple") else []

    def each(items: str, item_type: DuckDBPyType) -> str:
        rendered = render("item", item_type)
        return items if rendered == "item" else f"list_transform({items}, lambda item: {rendered})"

    if kind.id in ("list", "array"):
        return each(value, children[0][1])
    if kind.id == "map":
        values = each(f"map_values({value})", children[1][1])
        return value if values == f"map_values({value})" else f"map(map_keys({value}), {values})"
    fields = [f"struct_extract_at({value}, {position})" for position in range(1, len(children) + 1)]
    rendered = [render(field, child) for field, (_, child) in zip(fields, children, strict=True)]
    if rendered == fields:
        return value
    named = (
        f"{identifier(name or f'v{n}')} := {new}"
        for n, ((name, _), new) in enumerate(zip(children, rendered, strict=True), 1)
    )
    return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(named)}) END"
