"""Writes a statement again, with some spans replaced."""

from collections.abc import Mapping, Sequence

from agentlake_engine.dialects.sqlite.syntax.tokens import Token
from agentlake_engine.dialects.sqlite.syntax.tree import Scalar

Edit = tuple[int, int, str]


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
