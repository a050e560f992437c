"""Which value each placeholder has, by the rules of agent-swarm's ``db-query``, and the statement written again."""

import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

from agentlake_engine.dialects.base import Params
from agentlake_engine.dialects.sqlite.syntax.tokens import Token
from agentlake_engine.dialects.sqlite.syntax.tree import Scalar, fits_integer
from agentlake_engine.errors import ParseError, QueryError

_MOST_PARAMETERS = 32766
Edit = tuple[int, int, str]


def bind_parameters(tokens: Sequence[Token], params: Params) -> dict[Token, Scalar]:
    """The value of every placeholder token. A name without a value is NULL, and so is everything without params."""
    positions = _positions([token for token in tokens if token.kind == "parameter"])
    if isinstance(params, Mapping):
        # A mapping comes from Python, where names are written without their prefix.
        return {token: _scalar(params.get(token.text, params.get(token.text[1:]))) for token in positions}
    if len(params) == 1 and isinstance(params[0], Mapping):
        return {token: _scalar(params[0].get(token.text)) for token in positions}
    values = params[0] if len(params) == 1 and isinstance(params[0], list | tuple) else params
    if not values or not positions:
        return dict.fromkeys(positions)
    if len(values) != (expected := max(positions.values())):
        raise QueryError(f"SQLite query expected {expected} values, received {len(values)}")
    return {token: _scalar(values[position - 1]) for token, position in positions.items()}


def _positions(placeholders: list[Token]) -> dict[Token, int]:
    positions: dict[Token, int] = {}
    named: dict[str, int] = {}
    highest = 0
    for token in placeholders:
        if token.text == "?":
            position = highest + 1
        elif token.text[0] == "?":
            position = int(token.text[1:12])
        else:
            position = named.setdefault(token.text, highest + 1)
        if not 1 <= position <= _MOST_PARAMETERS:
            raise ParseError(f"variable number must be between ?1 and ?{_MOST_PARAMETERS}")
        positions[token] = position
        highest = max(highest, position)
    return positions


def _scalar(value: Any) -> Scalar:
    match value:
        case None | bytes():
            return value
        case str():
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case int():
            return int(value) if fits_integer(value) else float(str(value))
        case float():
            return None if math.isnan(value) else value
        case datetime():
            return value.isoformat(" ")
        case date():
            return value.isoformat()
    raise QueryError(
        f"a parameter must be text, a number, a boolean or null, not {type(value).__name__}",
        hint="Send a list or an object as JSON text, and read it with json_each(?).",
    )


def respell(
    sql: str, tokens: Sequence[Token], parameters: Mapping[Token, Scalar], edits: Sequence[Edit]
) -> tuple[str, list[Scalar]]:
    """Every placeholder becomes ``?``, and their values come in that order. An edit inside another is dropped."""
    separated = (token for token in tokens if token.kind == "number" and "_" in token.text)
    placeholders = {(token.start, token.end, "?"): value for token, value in parameters.items()}
    everything = [*edits, *placeholders, *((each.start, each.end, each.text.replace("_", "")) for each in separated)]
    pieces, values, written = [], [], 0
    for start, end, text in sorted(everything):
        if start >= written:
            pieces += [sql[written:start], text]
            written = end
            if (start, end, text) in placeholders:
                values.append(placeholders[start, end, text])
    return "".join(pieces) + sql[written : tokens[-1].start], values
