"""Casts. Text is converted in the forms that both sides read alike, and other forms end the job."""

from agentlake_engine.spark.functions import json
from agentlake_engine.spark.types import (
    EXACT_NUMBERS,
    FLOATS,
    INTEGERS,
    MOMENTS,
    NUMBERS,
    TEXTS,
    TIMESTAMPS,
    VARCHAR,
    Type,
    unsupported,
)
from agentlake_engine.spark.values import Value, failure, let, matches, refusal

_DAY = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"
_NO_NUMBER = r"\A\s*\z|[^\s0-9a-fA-FxX_.+-]|\A[^0-9]*\z"
_NO_MOMENT = r"(?i)\A[^0-9]*\z"
#: Words that DuckDB reads as a number or a moment.
_SPECIAL = "(?i)nan|inf|epoch"


def cast(value: Value, target: Type, *, lenient: bool) -> Value:
    source = value.type
    if source == target:
        return value
    if source.id == "JSON" and target.id == "VARCHAR":
        return Value(target, value.sql)
    if source.id == "NULL":
        return Value(target, f"CAST(NULL AS {target.spark})")
    if source.id in TEXTS:
        sql = _from_text(value, target, lenient=lenient)
    else:
        sql = _to_text(value) if target.id == "VARCHAR" else _converted(value, target, lenient=lenient)
    if sql is None:
        raise unsupported(f"a cast from {source} to {target}")
    return Value(target, sql)


def _converted(value: Value, target: Type, *, lenient: bool) -> str | None:
    source, sql = value.type, value.sql
    if source.id in FLOATS and target.id in INTEGERS - {"HUGEINT"}:
        sql = f"bround({value})"
    elif source.id == "DECIMAL" and target.id in EXACT_NUMBERS and target.scale < source.scale:
        sql = f"round({value}, {target.scale})"
    elif source.id in NUMBERS and target.id == "BOOLEAN":
        return f"({value} <> 0)"
    elif source.id == "BOOLEAN" and target.id in NUMBERS:
        sql = f"CAST({value} AS INT)"
    elif not (
        (source.id in EXACT_NUMBERS and target.id in NUMBERS)
        or (source.id, target.id) == ("FLOAT", "DOUBLE")
        or {source.id, target.id} <= MOMENTS
    ):
        return None
    return None if target.id == "UBIGINT" else f"{'TRY_CAST' if lenient else 'CAST'}({sql} AS {target.spark})"


def _to_text(value: Value) -> str | None:
    if value.type.id in {"BOOLEAN", "DATE", *INTEGERS} or value.type.scale in range(1, min(7, value.type.width)):
        return f"CAST({value} AS STRING)"
    if value.type.id in TIMESTAMPS:
        written = f"date_format({value}, 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
        zone = "" if value.type.id == "TIMESTAMP" else "+00"
        return f"concat(trim(TRAILING '.' FROM trim(TRAILING '0' FROM {written})), '{zone}')"
    if value.type.id == "DOUBLE":
        doubt = refusal("the text of a very large, very small or infinite DOUBLE")
        plain = "{0} IS NULL OR {0} = 0D OR abs({0}) BETWEEN 1E-3D AND 9999999D"
        return let(value, lambda x: f"IF({plain.format(x)}, CAST({x} AS STRING), {doubt})")
    return None


def _from_text(value: Value, target: Type, *, lenient: bool) -> str | None:
    if target.id == "JSON":
        return None if lenient else json.checked(value)
    if value.type.id == "JSON":
        return _from_json(value, target, lenient=lenient)
    if target.id in INTEGERS - {"UBIGINT"}:
        forms = {r"[+-]?[0-9]{1,38}": "{}", r"-?[0-9]{1,18}\.[0-9]{1,18}": "round(TRY_CAST({} AS DECIMAL(38,18)), 0)"}
        invalid = _NO_NUMBER
    elif target.id == "DOUBLE":
        forms, invalid = {r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?": "{}"}, _NO_NUMBER
    elif target.id in MOMENTS:
        zone = "Z|[+-](?:0[0-9]|1[0-4]):[0-5][0-9]" if target.id == "TIMESTAMP WITH TIME ZONE" else r"Z|\+00:00"
        forms, invalid = {f"{_DAY}(?:{_CLOCK}(?:{zone})?)?": "TRY_CAST({} AS TIMESTAMP)"}, _NO_MOMENT
    elif target.id == "BOOLEAN":
        forms, invalid = {"true|false|0|1": "{} IN ('true', '1')"}, r"\A\z|[\s\S]{6}"
    else:
        return None
    # However a server spells a number of JSON, it reads back as the same double.
    text = json.found_at(*value.origin) if value.origin and target.id == "DOUBLE" else value.sql
    return let(text, lambda x: _parsed(x, target, forms, invalid, lenient=lenient))


def _parsed(text: str, target: Type, forms: dict[str, str], invalid: str, *, lenient: bool) -> str:
    kind = target.spark
    failed = f"CAST(NULL AS {kind})" if lenient else failure(f"Could not convert a string to {target}", kind)
    cases = [f"WHEN {text} IS NULL THEN NULL"]
    for form, reading in forms.items():
        converted = f"TRY_CAST({reading.format(text)} AS {kind})"
        whole = matches(text, rf"\A(?:{form})\z")
        cases += [f"WHEN {whole} AND {converted} IS NULL THEN {failed}", f"WHEN {whole} THEN {converted}"]
    cases.append(f"WHEN {matches(text, invalid)} AND NOT {matches(text, _SPECIAL)} THEN {failed}")
    return f"CASE {' '.join(cases)} ELSE {refusal(f'a cast to {target} of text in an unusual form', kind)} END"


def _from_json(value: Value, target: Type, *, lenient: bool) -> str | None:
    """Only where a JSON number or boolean is read just as its text is."""
    if value.origin is None or target.id not in {"DOUBLE", "BOOLEAN", *INTEGERS}:
        return None
    same = {"DOUBLE": r"-?[0-9][0-9.eE+-]*", "BOOLEAN": "true|false"}.get(target.id, "-?[0-9]+")
    doubt = refusal(f"a cast to {target} of JSON that holds another kind of value")
    text = let(json.found_at(*value.origin), lambda x: f"IF(NOT {matches(x, f'^(?:{same})$')}, {doubt}, {x})")
    return _from_text(Value(VARCHAR, text), target, lenient=lenient)
