"""Expressions: the choice of a rule, and the rules for literals, names, casts, CASE and subqueries."""

import re

from sqlglot import exp

from agentlake_engine.dialects.pond import calls, operators, predicates, types
from agentlake_engine.dialects.pond.arithmetic import calculate
from agentlake_engine.dialects.pond.casts import cast, try_cast, unify
from agentlake_engine.dialects.pond.functions import call_function
from agentlake_engine.dialects.pond.intervals import read_interval
from agentlake_engine.dialects.pond.namespace import Namespace
from agentlake_engine.dialects.pond.rules import Rules
from agentlake_engine.dialects.pond.syntax import check_length, name_of, unsupported
from agentlake_engine.dialects.pond.type_names import read_type
from agentlake_engine.dialects.pond.types import BOOLEAN
from agentlake_engine.dialects.pond.values import Value, listing, literal
from agentlake_engine.errors import UsageError
from agentlake_engine.schema.hints import unknown_column

RULES = Rules(calls.RULES | operators.RULES | predicates.RULES)


def translate_expression(node: exp.Expr, names: Namespace) -> Value:
    if type(node) not in RULES:
        raise unsupported(node)
    return RULES[type(node)](node, names)


@RULES.define(exp.Literal, exp.RawString, exp.Heredoc, exp.ByteString, exp.Boolean, exp.Null)
def _literal(node: exp.Expr, names: Namespace) -> Value:
    if isinstance(node, exp.Literal) and node.is_number:
        return literal(int(node.name) if node.name.isdigit() else float(node.name))
    return literal(node.this)


@RULES.define(exp.Parameter, exp.Placeholder)
def _parameter(node: exp.Expr, names: Namespace) -> Value:
    if node.name not in names.statement.params:
        raise UsageError(f"no value is given for the parameter ${node.name}")
    return literal(names.statement.params[node.name])._replace(label=f"${node.name}")


@RULES.define(exp.Interval)
def _interval(node: exp.Interval, names: Namespace) -> Value:
    amount = names.translate(node.this)
    if amount.constant is None:
        return calculate(read_interval(f"1 {node.text('unit')}"), "*", amount)._replace(label=amount.label)
    return read_interval(f"{amount.constant} {node.text('unit')}".strip())


@RULES.define(exp.Column)
def _column(node: exp.Column, names: Namespace) -> Value:
    written = [name_of(part) for part in node.parts]
    path = names.from_table_on(written)
    for table, (name, *keys) in [(path[0], path[1:]), (None, path)] if path[1:] else [(None, path)]:
        if value := names.find(table, name):
            for key in keys:
                value = operators.member(value, literal(key), names)
            return value
    raise unknown_column(".".join(written), names.statement.tables, names.statement.scope.manifest)


@RULES.define(exp.Paren)
def _parentheses(node: exp.Paren, names: Namespace) -> Value:
    return names.translate(node.this)


@RULES.define(exp.Cast, exp.TryCast)
def _cast(node: exp.Cast, names: Namespace) -> Value:
    value, target = names.translate(node.this), read_type(node.to)
    convert = try_cast if node.args.get("safe") else cast
    if target == types.INTERVAL and isinstance(value.constant, str) and convert is cast:
        return read_interval(value.constant, bare_unit="month")._replace(label=value.label)
    if target == types.TIMESTAMP and value.type == types.BIGINT and convert is cast:
        value = cast(value, target._replace(scale=0))._replace(label=value.label)
    return convert(value, target)._replace(label=value.label)


@RULES.define(exp.AtTimeZone)
def _at_time_zone(node: exp.AtTimeZone, names: Namespace) -> Value:
    value, zone = names.translate(node.this), names.translate(node.args["zone"]).constant
    if not isinstance(zone, str) or not re.fullmatch(r"[\w/:+-]+", zone):
        raise unsupported(node, "Name the zone in a literal such as 'Europe/Berlin' or '+02:00'.")
    return cast(value, types.TIMESTAMP._replace(zone=zone))._replace(label=value.label)


@RULES.define(exp.Case)
def _case(node: exp.Case, names: Namespace) -> Value:
    check_length(len(node.args["ifs"]), "arms in a CASE")
    subject = [names.translate(node.this)] if node.this else []
    tests = [names.translate(branch.this) for branch in node.args["ifs"]]
    outcomes = [names.translate(branch.args["true"]) for branch in node.args["ifs"]]
    outcomes += [names.translate(node.args["default"])] if node.args.get("default") else []
    results = unify(outcomes, text_wins=True)
    heads = predicates.comparable([*subject, *tests]) if subject else tests
    sql = _write_case([head.sql for head in heads], [result.sql for result in results], len(tests))
    label = _write_case([head.label for head in subject + tests], [outcome.label for outcome in outcomes], len(tests))
    return Value(f"({sql})", results[0].type, label)


def _write_case(heads: list[str], results: list[str], branches: int) -> str:
    whens = [f"WHEN {test} THEN {result}" for test, result in zip(heads[-branches:], results, strict=False)]
    return " ".join(["CASE", *heads[:-branches], *whens, *(f"ELSE {result}" for result in results[branches:]), "END"])


@RULES.define(exp.Subquery, exp.Select, exp.Union)
def _scalar_subquery(node: exp.Query, names: Namespace) -> Value:
    query = names.subquery(node)
    return Value(f"({query.sql})", query.columns[0].type, query.columns[0].name)


@RULES.define(exp.Exists)
def _exists(node: exp.Exists, names: Namespace) -> Value:
    return Value(f"(EXISTS ({names.subquery(node.this).sql}))", BOOLEAN, "EXISTS")


@RULES.define(exp.Tuple)
def _row(node: exp.Tuple, names: Namespace) -> Value:
    items = [names.translate(item) for item in node.expressions]
    struct = call_function("struct", items, names)
    # DuckDB compares a row, but not a struct, with the columns of a subquery.
    return struct._replace(sql=f"({listing(items)})") if isinstance(node.parent, exp.Predicate) else struct
