"""Finds the conditions that every row of a table must meet to take part in a query's result."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.search.needs import AllOf, AnyOf, Need, Needle, like_needles
from agentlake_engine.search.tokens import fold
from agentlake_engine.sql.json_access import EXTRACTORS, json_access
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node, call, conjuncts, constant_text, is_text_cast
from agentlake_engine.store.manifest import Table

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


class Conditions:
    """The conjuncts of WHERE and ON that bind one table.

    All the forms that are recognised in them are false or NULL on a row of NULLs. Leaving out the rows that fail
    one therefore changes nothing, even where an outer join puts NULLs in their place.
    """

    def __init__(self, reference: Reference, table: Table, dialect: Dialect, params: Mapping[str, Any]) -> None:
        self._alias = folded_name(reference.alias)
        self._table = table
        self._dialect = dialect
        self._params = params
        select = reference.select
        joins = _joins_above(select["from_table"], reference.node)
        plain = joins is not None and not {"sample", "column_name_alias"} & {*reference.node, *select}
        joins = joins or []
        self._natural = any(join["ref_type"] == "NATURAL" for join, _ in joins)
        self._merged = {folded_name(name) for join, _ in joins for name in join.get("using_columns", ())}
        #: No outer join can put a row of NULLs in the table's place.
        self.never_padded = all((join["join_type"], side) in _KEPT_SIDES for join, side in joins)
        binding = [join.get("condition") for join, side in joins if (join["join_type"], side) in _FILTERED_SIDES]
        #: Those of WHERE alone.
        self.where = conjuncts(select.get("where_clause")) if plain else []
        self.all = [*self.where, *(found for on in binding for found in conjuncts(on))] if plain else []

    def column(self, node: Node) -> str | None:
        """The column of this table that a node is."""
        *qualifier, name = map(folded_name, node.get("column_names", [""]))
        if qualifier != [self._alias] and (qualifier or self._natural or name in self._merged):
            return None
        return next((found.name for found in self._table.visible_columns if folded_name(found.name) == name), None)

    def equalities(self) -> Iterator[tuple[str, list[str]]]:
        """Columns that must equal one of some strings."""
        for condition in self.all:
            for subject, values in _compared(condition):
                texts = [constant_text(value, self._params) for value in values]
                if (column := self.column(subject)) and None not in texts:
                    yield column, [str(text) for text in texts]

    def need(self, node: Node) -> Need | None:
        """What an indexed column must contain for the condition to be true."""
        if node.get("class") == "CONJUNCTION":
            needs = [self.need(child) for child in node["children"]]
            known = tuple(need for need in needs if need)
            if node["type"] == "CONJUNCTION_OR":
                return AnyOf(known) if len(known) == len(needs) else None
            return AllOf(known) if known else None
        for subject, values in _compared(node):
            texts = [constant_text(value, self._params) for value in values]
            # A JSON value is compared with the string once that is parsed, so its text may differ.
            if None not in texts and self._is_plain_text(subject):
                options = [self._needles(subject, [fold(f" {text} ")]) for text in texts]
                return AnyOf(tuple(filter(None, options))) if all(options) else None
        name, arguments = call(node)
        texts = [constant_text(argument, self._params) for argument in arguments[1:]]
        if not texts or None in texts:
            return None
        if name in _LIKE | self._dialect.like_functions:
            return self._needles(arguments[0], like_needles(*map(str, texts[:2])))
        if name in _FRAMES:
            return self._needles(arguments[0], [fold(_FRAMES[name].format(texts[0]))])
        return None

    def _needles(self, subject: Node, texts: list[str]) -> Need | None:
        while (inner := _same_words(subject)) is not None:
            subject = inner
        extracts = call(subject)[0] in EXTRACTORS | self._dialect.path_functions | self._dialect.key_functions
        access = json_access(subject, self._dialect, self._params) if extracts else None
        column = self.column(access.target if access else subject)
        if column is None or column not in self._table.indexed:
            return None
        # A path with a wildcard gives a list, in which `contains` looks for an element and a cast adds its own marks.
        if access and not access.complete:
            return None
        needles = tuple(Needle(column, text, extracted=access is not None) for text in texts if text.strip())
        return AllOf(needles) if needles else None

    def _is_plain_text(self, subject: Node) -> bool:
        if call(subject)[0] in ("->>", "json_extract_string", "json_get_string", "lower"):
            return True
        name = self.column(subject)
        return any(column.name == name and column.type == "VARCHAR" for column in self._table.columns)


_KEPT_SIDES = {("INNER", "left"), ("INNER", "right"), ("LEFT", "left"), ("SEMI", "left"), ("ANTI", "left")}
_FILTERED_SIDES = {("INNER", "left"), ("INNER", "right"), ("LEFT", "right"), ("RIGHT", "left")}


def _joins_above(relation: Node, target: Node) -> list[tuple[Node, str]] | None:
    """The joins between FROM and the table, with the side that it is on. None if one depends on its other rows."""
    if relation is target:
        return []
    if relation["type"] != "JOIN" or relation["ref_type"] not in ("REGULAR", "CROSS", "NATURAL"):
        return None
    if {"sample", "alias"} & relation.keys():
        return None
    for side in (
        ("left", "right") if relation["join_type"] in ("INNER", "LEFT", "RIGHT", "FULL", "OUTER") else ("left",)
    ):
        if (joins := _joins_above(relation[side], target)) is not None:
            return [(relation, side), *joins]
    return None


def _compared(node: Node) -> list[tuple[Node, list[Node]]]:
    """The readings of ``a = b`` or ``a IN (b, c)`` as a subject and the values that it may have."""
    if node.get("type") == "COMPARE_EQUAL" and node["class"] == "COMPARISON":
        return [(node["left"], [node["right"]]), (node["right"], [node["left"]])]
    if node.get("type") == "COMPARE_IN" and node["class"] == "OPERATOR":
        return [(node["children"][0], node["children"][1:])]
    return []


def _same_words(node: Node) -> Node | None:
    """The operand of a call that changes no word of it."""
    name, arguments = call(node)
    if name in ("lower", "lcase") and len(arguments) == 1:
        return arguments[0]
    return node["child"] if is_text_cast(node) else None
