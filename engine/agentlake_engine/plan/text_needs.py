"""Reads from a condition what an indexed column must contain."""

from agentlake_engine.plan.conditions import Conditions, compared
from agentlake_engine.plan.json_access import EXTRACTORS, json_access
from agentlake_engine.schema.core import holds_tool_bodies
from agentlake_engine.search.needs import AllOf, AnyOf, Need, Needle, like_needles
from agentlake_engine.search.tokens import fold
from agentlake_engine.sql.tree import Node, call, constant_text, is_text_cast

_LIKE = frozenset({"~~", "~~*", "like_escape", "ilike_escape"})
#: What to put around the constant, where a space means that a word ends there.
_FRAMES = {
    "contains": "{}",
    "contains_tokens": " {} ",
    "starts_with": " {}",
    "prefix": " {}",
    "^@": " {}",
    "ends_with": "{} ",
    "suffix": "{} ",
}


def need(conditions: Conditions, node: Node) -> Need | None:
    """What an indexed column must contain for the condition to be true."""
    if node.get("class") == "CONJUNCTION":
        needs = [need(conditions, child) for child in node["children"]]
        known = tuple(filter(None, needs))
        if node["type"] == "CONJUNCTION_OR":
            return AnyOf(known) if len(known) == len(needs) else None
        return AllOf(known) if known else None
    for subject, values in compared(node):
        texts = [constant_text(value, conditions.params) for value in values]
        # A JSON value is compared with the string once that is parsed, so its text may differ.
        if None not in texts and _is_plain_text(conditions, subject):
            options = [_needles(conditions, subject, [fold(f" {text} ")]) for text in texts]
            return AnyOf(tuple(filter(None, options))) if all(options) else None
    name, arguments = call(node)
    texts = [constant_text(argument, conditions.params) for argument in arguments[1:]]
    if not texts or None in texts:
        return None
    if name in _LIKE | conditions.dialect.like_functions:
        return _needles(conditions, arguments[0], like_needles(*map(str, texts[:2])))
    if name in ("contains_shown", "body_contains_shown"):
        column, text = conditions.column(arguments[0]), fold(str(texts[0]))
        # Only tool bodies are indexed decoded.
        is_indexed = column in conditions.table.indexed and (name == "contains_shown") != holds_tool_bodies(
            conditions.table
        )
        return Needle(column, text, shown=True) if column and is_indexed and text.strip() else None
    if name in _FRAMES:
        return _needles(conditions, arguments[0], [fold(_FRAMES[name].format(texts[0]))])
    return None


def _needles(conditions: Conditions, subject: Node, texts: list[str]) -> Need | None:
    while (inner := _same_words(subject)) is not None:
        subject = inner
    extracts = call(subject)[0] in EXTRACTORS | conditions.dialect.path_functions | conditions.dialect.key_functions
    access = json_access(subject, conditions.dialect, conditions.params) if extracts else None
    column = conditions.column(access.target if access else subject)
    if column is None or column not in conditions.table.indexed:
        return None
    # A path with a wildcard gives a list, in which `contains` looks for an element and a cast adds its own marks.
    if access and not access.complete:
        return None
    needles = tuple(Needle(column, text, extracted=access is not None) for text in texts if text.strip())
    return AllOf(needles) if needles else None


def _is_plain_text(conditions: Conditions, subject: Node) -> bool:
    if call(subject)[0] in ("->>", "json_extract_string", "json_get_string", "lower"):
        return True
    name = conditions.column(subject)
    return any(column.name == name and column.type == "VARCHAR" for column in conditions.table.columns)


def _same_words(node: Node) -> Node | None:
    """The operand of a call that changes no word of it."""
    name, arguments = call(node)
    if name in ("lower", "lcase") and len(arguments) == 1:
        return arguments[0]
    return node["child"] if is_text_cast(node) else None
