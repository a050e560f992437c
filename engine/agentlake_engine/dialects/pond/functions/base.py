"""A call, and the two ways to define what a function means: by a table of signatures, or by a Python function."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.casts import cast
from agentlake_engine.dialects.pond.namespace import PondStatement
from agentlake_engine.dialects.pond.types import Type
from agentlake_engine.dialects.pond.values import Value, build, listing
from agentlake_engine.errors import Error, QueryError, UnsupportedError

_JSON_HINT = (
    "json_get_string, json_get_int, json_get_float and json_get_bool take a column and one to six keys."
    " json_extract, json_exists and json_array_length take a column and one '$.path'."
)
#: DataFusion has forms of these with other numbers of arguments.
_HAS_MORE_FORMS = re.compile(
    r"count|(first|last)_value|regexp_instr|string_to_\w+|(array|list)_(cat|concat|position|indexof|slice)"
)


class SortKey(NamedTuple):
    value: Value
    direction: str

    @property
    def sql(self) -> str:
        return f"{self.value.sql} {self.direction}"

    @property
    def label(self) -> str:
        return f"{self.value.label} {self.direction}"


@dataclass(frozen=True)
class Call:
    name: str
    arguments: list[Value]
    statement: PondStatement
    distinct: bool = False
    order: Sequence[SortKey] = ()
    within_group: bool = False
    condition: Value | None = None
    ignore_nulls: bool = False
    #: The text inside OVER (...), and DataFusion's name for it.
    window: tuple[str, str] | None = None

    def apply(self, function: str, *arguments: Value) -> str:
        """SQL that calls one of DuckDB's functions with this call's clauses."""
        if self.ignore_nulls and not arguments:
            raise UnsupportedError(f"IGNORE NULLS means nothing for {self.name}", hint="Leave it out.")
        inside = ("DISTINCT " if self.distinct else "") + listing(arguments)
        inside += f" ORDER BY {', '.join(key.sql for key in self.order)}" if self.order else ""
        sql = f"{function}({inside}{' IGNORE NULLS' if self.ignore_nulls else ''})"
        sql += f" FILTER (WHERE {self.condition.sql})" if self.condition else ""
        return f"({sql} OVER ({self.window[0]}))" if self.window else f"({sql})"

    @property
    def label(self) -> str:
        labels = ",".join(argument.label for argument in self.arguments)
        label = f"{self.name}({'DISTINCT ' if self.distinct else ''}{labels})"
        label += " IGNORE NULLS" if self.ignore_nulls else ""
        label += f" FILTER (WHERE {self.condition.label})" if self.condition else ""
        if self.order:
            clause = "WITHIN GROUP" if self.within_group else "ORDER BY"
            label += f" {clause} [{', '.join(key.label for key in self.order)}]"
        return f"{label} {self.window[1]}" if self.window else label

    def take(self, least: int, most: int | None = None) -> list[Value]:
        """The arguments, which must be that many."""
        if not least <= len(self.arguments) <= (most or least):
            raise self.wrong_count(f"{least} to {most}" if most else str(least))
        return self.arguments

    def text(self, position: int) -> str:
        """An argument that the translation must be able to read."""
        constant = self.arguments[position].constant
        if not isinstance(constant, str):
            raise UnsupportedError(
                f"argument {position + 1} of {self.name} must be a string literal",
                hint="Choose between calls with CASE if it has to vary.",
            )
        return constant

    def wrong_count(self, expected: str) -> Error:
        message = f"{self.name} takes {expected} argument(s), not {len(self.arguments)}"
        if _HAS_MORE_FORMS.fullmatch(self.name):
            return UnsupportedError(f"in the pond dialect, {message}", hint="Combine several calls.")
        return QueryError(message, hint=_JSON_HINT if self.name.startswith("json") else None)


Function = Callable[[Call], Value]

_KINDS = {
    "text": types.TEXT,
    "int": types.BIGINT,
    "int32": types.INTEGER,
    "unsigned": types.UNSIGNED,
    "double": types.DOUBLE,
    "bool": types.BOOLEAN,
    "blob": types.BLOB,
    "date": types.DATE,
    "time": types.TIME,
    "timestamp": types.TIMESTAMP,
    "texts": types.list_of(types.TEXT),
}


class Functions(dict[str, Function]):
    def define(self, names: str) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            self.update(dict.fromkeys(names.split(), function))
            return function

        return register

    def tabulate(self, signatures: Mapping[str, str]) -> None:
        """Defines functions from entries such as ``"left(text, int) -> text": "left({0}, {1})"``.

        Arguments are cast to the parameters' kinds. ``float`` is FLOAT where all such arguments are, and else DOUBLE.
        ``list`` and ``item`` share the type that their arguments have in common.
        """
        overloads: dict[str, dict[int, tuple[list[str], str, str]]] = defaultdict(dict)
        for signature, template in signatures.items():
            names, parameters, result = re.split(r"\(|\) -> ", signature)
            kinds = parameters.replace(",", " ").split()
            for name in names.split():
                overloads[name][len(kinds)] = (kinds, result, template)
        self.update({name: partial(_from_table, by_count) for name, by_count in overloads.items()})


def _from_table(by_count: Mapping[int, tuple[list[str], str, str]], call: Call) -> Value:
    if len(call.arguments) not in by_count:
        raise call.wrong_count(" or ".join(map(str, by_count)))
    parameters, result, template = by_count[len(call.arguments)]
    pairs = list(zip(parameters, call.arguments, strict=True))
    items = [value.type.item or types.NULL for kind, value in pairs if kind == "list"]
    if any(value.type.item and value.type.item.item for value in call.arguments):
        raise UnsupportedError(f"{call.name} takes no list of lists", hint="Apply flatten or unnest first.")
    item = types.common_type(*items, *(value.type for kind, value in pairs if kind == "item"))
    is_single = {value.type for kind, value in pairs if kind == "float"} == {types.FLOAT}
    kinds: dict[str, Type] = _KINDS | {
        "float": types.FLOAT if is_single else types.DOUBLE,
        "item": item,
        "list": types.list_of(item),
    }
    arguments = [cast(value, kinds[kind]) for kind, value in pairs]
    template = template.replace("NAME", call.name)
    # A cast around a test of text would hide it from the index.
    template = template if result in ("text", "bool") else f"({template})::{kinds[result].sql}"
    return build(kinds[result], template, *arguments)
