"""Values as the text that Arrow makes of them in a cast or a concatenation."""

from agentlake_engine.dialects.pond import zones
from agentlake_engine.dialects.pond.types import TEXT
from agentlake_engine.dialects.pond.values import Value, build

MACROS = {
    # Arrow stays with plain digits one power of ten longer than DuckDB, and writes exponents bare.
    "pond_float_text": r"""(number) AS invoke(lambda digits: CASE
        WHEN digits LIKE '%nan' THEN 'NaN'
        WHEN digits LIKE '%e-05' THEN regexp_replace(digits, '(\d)\.?(\d*)e-05', '0.0000\1\2')
        WHEN contains(digits, 'e') THEN regexp_replace(digits, 'e\+?(-?)0*', 'e\1')
        ELSE digits END, number::VARCHAR)""",
    "pond_fraction": """(clock) AS regexp_replace(strftime(clock, '.%f'), '[.]0{6}$|0{3}$', '')""",
    "pond_offset": """(minutes, colon) AS CASE WHEN minutes < 0 THEN '-' ELSE '+' END
        || lpad((abs(minutes) // 60)::VARCHAR, 2, '0') || colon || lpad((abs(minutes) % 60)::VARCHAR, 2, '0')""",
    "pond_duration_text": """(us, digits) AS printf('%d days %d hours %d mins %s%d%s secs',
        us // 86400000000, us // 3600000000 % 24, us // 60000000 % 60,
        CASE WHEN us % 60000000 < 0 THEN '-' ELSE '' END, abs(us) // 1000000 % 60,
        CASE WHEN digits > 0 THEN '.' ELSE '' END || printf('%06d000', abs(us) % 1000000)[:digits])""",
    "pond_interval_text": """(span) AS CASE WHEN span IS NOT NULL THEN concat_ws(' ',
        nullif(year(span) * 12 + month(span), 0) || ' mons', nullif(day(span), 0) || ' days',
        nullif(hour(span), 0) || ' hours', nullif(minute(span), 0) || ' mins',
        (nullif(microsecond(span), 0)::DECIMAL(18, 0) * 0.000001) || '000 secs') END""",
}

_CLOCK = "strftime({0}, '%Y-%m-%dT%H:%M:%S') || pond_fraction({0})"
_TEMPLATES = {
    "FLOAT": "pond_float_text({0})",
    "DOUBLE": "pond_float_text({0})",
    "TIMESTAMP": _CLOCK,
    "TIME": "left({0}::VARCHAR, 8) || pond_fraction(DATE '1970-01-01' + {0})",
    "INTERVAL": "pond_interval_text({0})",
    "BLOB": "decode({0})",
}


def render(value: Value) -> Value:
    kind = value.type
    if kind.zone:
        template = _CLOCK + " || CASE {1} WHEN 0 THEN 'Z' ELSE pond_offset({1}, ':') END"
        return build(TEXT, template, zones.wall_clock(value), zones.offset_minutes(value))
    if kind.kind == "DURATION":
        return build(TEXT, f"pond_duration_text({{0}}, {kind.scale})", zones.micros(value))
    if kind.item:
        item = render(Value("_item", kind.item, plain=True)).sql
        items = f"list_transform({{0}}, lambda _item: coalesce({item}, ''))"
        return build(TEXT, f"'[' || array_to_string({items}, ', ') || ']'", value)
    return build(TEXT, _TEMPLATES.get(kind.kind, "{0}::VARCHAR"), value)
