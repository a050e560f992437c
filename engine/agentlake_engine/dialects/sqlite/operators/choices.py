"""CASE and its relatives, whose result is one of their operands, whatever its class."""

from collections.abc import Callable, Sequence

from agentlake_engine.dialects.sqlite.conversions import as_json, as_real, as_text, holds, is_null
from agentlake_engine.dialects.sqlite.values import NULL, Form, Value, all_classes, first_of, let_values, widen


def case(conditions: Sequence[Value], results: Sequence[Value]) -> Value:
    """``results`` ends with the default."""
    while conditions and conditions[0].is_constant and isinstance(conditions[0].constant, int | None):
        if conditions[0].constant:
            return results[0].plain()
        conditions, results = conditions[1:], results[1:]
    if not conditions:
        return results[0].plain()

    def build(options: list[str]) -> str:
        whens = (f"WHEN {holds(condition)} THEN {then}" for condition, then in zip(conditions, options, strict=False))
        return f"CASE {' '.join(whens)} ELSE {options[-1]} END"

    return choose(results, build)


def coalesce(*values: Value) -> Value:
    possible = [value for value in values if value.classes]
    if possible and possible[0].is_constant:
        return possible[0].plain()
    classes = all_classes(possible)
    if len(classes) <= 1:
        return choose(possible, first_of)

    def or_null(held: Value) -> Value:
        return Value(f"CASE WHEN NOT {is_null(held)} THEN {widen(held, classes)} END", classes)

    # A struct of NULL fields is not itself NULL.
    sql = first_of([*(let_values(or_null, value).sql for value in possible[:-1]), widen(possible[-1], classes)])
    return Value(sql, classes, forms=choose(possible, first_of).forms)


def choose(options: Sequence[Value], build: Callable[[list[str]], str]) -> Value:
    """``build`` writes SQL that picks one of the options, given in any one form."""
    classes = all_classes(options)
    if not classes:
        return NULL
    converters = {Form.TEXT: as_text, Form.REAL: as_real} if len(classes) > 1 else {}
    if any(Form.JSON in option.forms for option in options):
        converters[Form.JSON] = as_json
    forms = {form: build([convert(option) for option in options]) for form, convert in converters.items()}
    return Value(build([widen(option, classes) for option in options]), classes, forms=forms)
