"""Reading, building and editing JSON. The macros are in ``json.sql``."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from agentlake_engine.dialects.base import PathReader
from agentlake_engine.dialects.sqlite.conversions import as_json, as_text, by_class
from agentlake_engine.dialects.sqlite.functions.registry import function
from agentlake_engine.dialects.sqlite.replica.constants import evaluate
from agentlake_engine.dialects.sqlite.values import (
    INTEGER,
    NUMBERS,
    TEXT,
    Form,
    Value,
    boolean,
    constant,
    let,
    macro,
    typed,
)
from agentlake_engine.errors import QueryError, UnsupportedError
from agentlake_engine.schema import extracts
from agentlake_engine.sql.text import literal

PATH_MACROS = frozenset({"sqlite_json_extract", "sqlite_json_fragment", "sqlite_json_source", "sqlite_json_text"})
_TRUTH_AS_DIGIT = "CASE {0} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {0} END"
#: An array or an object is given as it was written, which a sidecar does not keep.
PATH_READERS = {
    "sqlite_json_fragment": PathReader(),
    "sqlite_json_text": PathReader(extracts.SCALARS, (("sin", "{0}"), ("bin", _TRUTH_AS_DIGIT)), same_length="sin"),
    "sqlite_json_extract": PathReader(extracts.SCALARS),
}
JSON_CLASSES = NUMBERS | {TEXT}
ROOT = constant("$")

_STEP = re.compile(r'\.(?:"([^"]*)"|([^."\[][^.\[]*))|(\[(?:\d+|#(?:-\d+)?)\])')


def document(value: Value) -> str:
    return value.forms.get(Form.STORED) or as_text(value)


def path_text(path: Value) -> str:
    """A path as DuckDB reads it, to which a bare ``*`` would be a wildcard."""
    if not isinstance(written := path.constant, str):
        return macro("json_path", as_text(path))
    if not written.startswith("$"):
        raise QueryError(f"JSON path error near {literal(written)}", hint="A path starts with $, as in '$.key[0]'.")
    steps, end = ["$"], 1
    while end < len(written):
        if not (step := _STEP.match(written, end)):
            raise QueryError(f"JSON path error near {literal(written[end:])}")
        key, end = step[1] or step[2] or "", step.end()
        escaped = key.replace("\\", "\\\\").replace('"', '\\"')
        steps.append(step[3] or (f".{key}" if re.fullmatch(r"\w+", key) else f'."{escaped}"'))
    return literal("".join(steps))


def json_text(sql: str) -> Value:
    """Text that other JSON functions take as JSON, and do not quote."""
    return typed(TEXT, sql, {Form.JSON: sql})


def embeddable(value: Value, fragment: str) -> Value:
    """The value of a fragment, of which an array or object stays JSON to other JSON functions."""
    return replace(value, forms={**value.forms, Form.JSON: macro("json_embedded", fragment)})


def member(value: Value) -> str:
    return f"coalesce({as_json(value)}, 'null')"


@function("json_extract", folds=False)
def json_extract(doc: Value, *paths: Value) -> Value:
    if len(paths) != 1:
        found = _enclosed("[", (f"coalesce({_at('source', doc, path)}, 'null')" for path in paths), "]")
        return json_text(f"CASE WHEN {as_text(doc)} IS NOT NULL AND {bool(paths)} THEN {found} END")
    return embeddable(_extracted(doc, *paths), _at("source", doc, *paths))


@function("->", folds=False)
def arrow(doc: Value, path: Value) -> Value:
    return json_text(_at("source", doc, _expanded(path)))


@function("->>", folds=False)
def double_arrow(doc: Value, path: Value) -> Value:
    return _extracted(doc, _expanded(path))


@function("json", folds=False)
def json(doc: Value) -> Value:
    return json_text(_at("source", doc, ROOT))


@function("json_pretty")
def json_pretty(doc: Value) -> Value:
    return typed(TEXT, f"sqlite_json_reveal(json_pretty({_hidden(as_text(doc))}))")


@function("json_type")
def json_type(doc: Value, path: Value = ROOT) -> Value:
    return typed(TEXT, macro("json_type", _at("fragment", doc, path)))


@function("json_array_length")
def json_array_length(doc: Value, path: Value = ROOT) -> Value:
    return typed(INTEGER, f"json_array_length({_at('fragment', doc, path)})::BIGINT")


@function("json_valid")
def json_valid(doc: Value, flags: Value | None = None) -> Value:
    if flags is not None and flags.constant != 1:
        raise UnsupportedError("json_valid() only checks for standard JSON", hint="Leave out its second argument.")
    valid = macro("json_valid", as_text(doc))
    # Releases disagree on what NULL gives.
    return boolean(f"coalesce({valid}, false)" if evaluate("json_valid(NULL)", []) == constant(0) else valid, valid)


@function("json_quote", folds=False)
def json_quote(value: Value) -> Value:
    return json_text(member(value))


@function("json_array", folds=False)
def json_array(*values: Value) -> Value:
    return json_text(_enclosed("[", map(member, values), "]"))


@function("json_object", folds=False)
def json_object(*arguments: Value) -> Value:
    if len(arguments) % 2:
        raise QueryError("json_object() requires an even number of arguments")
    pairs = zip(arguments[::2], arguments[1::2], strict=True)
    return json_text(_enclosed("{", (f"{_label(name)} || ':' || {member(value)}" for name, value in pairs), "}"))


@function("json_remove", folds=False)
def json_remove(doc: Value, *paths: Value) -> Value:
    return _edited("json_remove", doc, [path_text(path) for path in paths])


@function("json_patch", folds=False)
def json_patch(doc: Value, patch: Value) -> Value:
    return _edited("sqlite_json_patch", doc, [_hidden(as_text(patch))])


def _setter(name: str) -> Callable[..., Value]:
    def edit(doc: Value, *arguments: Value) -> Value:
        if len(arguments) % 2:
            raise QueryError(f"{name}() needs an odd number of arguments")
        pairs = zip(arguments[::2], arguments[1::2], strict=True)
        return _edited(name, doc, [f"{path_text(path)}, {_hidden(member(value))}" for path, value in pairs])

    return edit


def _edited(name: str, doc: Value, edits: Sequence[str]) -> Value:
    edited = _hidden(as_text(doc))
    for edit in edits:
        edited = f"{name}({edited}, {edit})"
    return json_text(f"sqlite_json_reveal(json({edited}))")


def _hidden(text: str) -> str:
    return f"sqlite_json_hide({text})::JSON"


def _at(reader: str, doc: Value, path: Value) -> str:
    """The document is not bound first, so that the planner sees the column in the call."""
    return let(lambda held: f"sqlite_json_{reader}({document(doc)}, {held})", path_text(path))


def _extracted(doc: Value, path: Value) -> Value:
    """Grouping and comparing are many times quicker where the values are known to have one class."""
    text, column = _at("text", doc, path), doc.stored_json
    kinds = None
    if column and column.sql == doc.sql and isinstance(path.constant, str):
        kinds = column.kinds_at(path.constant)
    if kinds is not None and set(kinds) <= {extracts.STRING, extracts.NULL}:
        return typed(TEXT, text)
    if kinds is not None and set(kinds) <= {extracts.INTEGER, extracts.BOOLEAN, extracts.NULL}:
        return typed(INTEGER, f"{text}::BIGINT")
    return Value(_at("extract", doc, path), JSON_CLASSES, forms={Form.TEXT: text})


def _expanded(path: Value) -> Value:
    """The arrows also take a bare key or index."""
    if isinstance(short := path.constant, int):
        return constant(f"$[{'#' * (short < 0)}{short}]")
    if isinstance(short, str):
        if short.isdigit():
            return constant(f"$[{short}]")
        return path if short.startswith("$") else constant(f"${'.' * (not short.startswith('['))}{short}")
    return typed(TEXT, macro("json_full_path", as_text(path)))


def _label(name: Value) -> str:
    if isinstance(name.constant, str) and re.fullmatch(r"\w*", name.constant):
        return f"""'"{name.constant}"'"""
    quoted = by_class(name, "VARCHAR", {TEXT: "sqlite_json_quote({})"})
    return f"coalesce({quoted}, error('json_object() labels must be TEXT'))"


def _enclosed(opening: str, members: Iterable[str], closing: str) -> str:
    return f"""concat('{opening}', {", ',', ".join(members) or "''"}, '{closing}')"""


for _name in ("json_set", "json_insert", "json_replace"):
    function(_name, folds=False)(_setter(_name))
