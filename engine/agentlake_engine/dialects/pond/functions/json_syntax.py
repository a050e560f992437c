"""Lance's JSON paths, as steps."""

import re
from typing import Any, NamedTuple

import orjson

from agentlake_engine.errors import QueryError
from agentlake_engine.sql.text import literal as quote_text

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAME = r"""[^\s,.:{}\[\]()?@$|<>!=+*/%"'-]+"""
_POSITION = r"(?:-?\d+|last(?:\s*-\s*\d+)?)"
_RANGE = rf"({_POSITION})(?:\s+to\s+({_POSITION}))?"
_STEP = re.compile(
    rf"""\s*(?:[.:](?P<name>{_NAME})|[.:](?P<quoted>{_QUOTED})|\[\s*(?P<bracketed>{_QUOTED})\s*\]
    |\[\s*(?P<position>{_POSITION})\s*\]|\[(?P<ranges>\s*{_RANGE}(?:\s*,\s*{_RANGE})*\s*)\]
    |(?P<items>\[\s*\*\s*\])|(?P<members>\.\*(?!\*))|\?\s*\((?P<filter>(?:{_QUOTED}|\([^()]*\)|[^()"])*)\))""",
    re.VERBOSE,
)
_TEST = re.compile(
    rf"""\s*(?:exists\s*\(\s*@(?P<present>[^()]*)\)
    |@(?P<path>(?:{_QUOTED}|[^=!<>"])*?)\s*(?P<operator>==|!=|<>|<=|>=|<|>)\s*(?P<value>{_QUOTED}|[-\w.]+))
    \s*(?P<next>&&|\|\||$)""",
    re.VERBOSE,
)


class Path(NamedTuple):
    #: As far as the path names one value, in DuckDB's syntax.
    head: str
    #: For each step from there on, SQL for the list of what it finds in the value ``_v``.
    steps: list[str]


def read_path(text: str) -> Path:
    rest = text.strip()
    rest = rest[1:] if rest[:1] == "$" else f".{rest}" if re.match(_NAME, rest) else rest
    head = "$"
    steps: list[str] = []
    while rest:
        step = _STEP.match(rest)
        if not step:
            raise _invalid(text)
        single = _single(step)
        if single and not steps:
            head += single
        else:
            steps.append(f"[json_extract(_v, {quote_text('$' + single)})]" if single else _several(step, text))
        rest = rest[step.end() :]
    return Path(head, steps)


def _invalid(text: str) -> QueryError:
    return QueryError(
        f"invalid or unsupported JSON path {text!r}",
        hint="""Steps are .key, ["other key"], [0], [last], [0 to 2], [*], .* and ?(@.key > 1).""",
    )


def _single(step: re.Match[str]) -> str | None:
    if position := step["position"]:
        index = _index(position)
        return f"[{index - 1}]" if index > 0 else f"[#{index}]"
    quoted = step["quoted"] or step["bracketed"]
    if not quoted and not step["name"]:
        return None
    key = _constant(quoted) if quoted else step["name"]
    return f".{key}" if re.fullmatch(r"\w+", key) else '."' + re.sub(r'(["\\])', r"\\\1", key) + '"'


def _index(position: str) -> int:
    """Counted from 1, or from -1 at the end. A negative position finds nothing."""
    if position.startswith("last"):
        return -1 - int(position.partition("-")[2] or 0)
    return 2**31 if position.startswith("-") else int(position) + 1


def _several(step: re.Match[str], text: str) -> str:
    items = "json_extract(_v, '$[*]')"
    if step["items"]:
        return f"CASE json_type(_v) WHEN 'ARRAY' THEN {items} ELSE [_v] END"
    if step["members"]:
        return "json_extract(_v, '$.*')"
    if step["ranges"]:
        ranges = re.findall(_RANGE, step["ranges"])
        return " || ".join(f"{items}[{_index(first)}:{_index(last or first)}]" for first, last in ranges)
    return f"[CASE WHEN {_condition(step['filter'], text)} THEN _v END]"


def _condition(rest: str, text: str) -> str:
    sql = ""
    while rest or not sql:
        test = _TEST.match(rest)
        path = test and read_path("$" + (test["present"] or test["path"] or ""))
        if not test or not path or path.steps:
            raise _invalid(text)
        place = f"(_v, {quote_text(path.head)})"
        sql += _comparison(place, test["operator"], test["value"]) if test["operator"] else f"json_exists{place}"
        sql += {"&&": " AND ", "||": " OR "}.get(test["next"], "")
        rest = rest[test.end() :]
    return sql


def _comparison(place: str, operator: str, written: str) -> str:
    """Values of different kinds are unequal, and neither is the greater."""
    if operator in ("!=", "<>"):
        return f"(json_exists{place} AND {_comparison(place, '==', written)} IS NOT TRUE)"
    value, found = _constant(written), f"json_extract_string{place}"
    if isinstance(value, str):
        return f"(json_type{place} = 'VARCHAR' AND {found} {operator} {quote_text(value)})"
    if value is None:
        return f"(json_type{place} = 'NULL' AND 0 {operator} 0)"
    if isinstance(value, bool):
        return f"(json_type{place} = 'BOOLEAN' AND {found} {operator} '{written}')"
    return f"(TRY_CAST(json_extract{place}::VARCHAR AS DOUBLE) {operator} {value})"


def _constant(written: str) -> Any:
    try:
        return orjson.loads(written)
    except orjson.JSONDecodeError:
        raise _invalid(written) from None
