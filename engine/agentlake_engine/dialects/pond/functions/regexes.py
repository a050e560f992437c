"""The regular expression functions."""

import re

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.casts import cast
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.functions.regex_syntax import MARK, WORD, Pattern, read_pattern
from agentlake_engine.dialects.pond.types import BIGINT, TEXT, Type
from agentlake_engine.dialects.pond.values import Value, build, literal
from agentlake_engine.errors import UnsupportedError

FUNCTIONS = Functions()

_IS_ASCII = "strlen({0}) = length({0})"
_REFERENCE = re.compile(r"\$\$|\$\{(\w+)\}|\$(\w+)|\\{1,2}(\d+)|\\", re.ASCII)


def _flags(call: Call, position: int) -> str:
    flags = call.text(position) if len(call.arguments) > position else ""
    if unknown := set(flags) - set("imsUg"):
        raise UnsupportedError(
            f"the regex flag {min(unknown)} is not supported", hint="The flags are i, m, s, U and g."
        )
    return flags


def _search(call: Call, kind: Type, template: str, flags: str, *others: Value, text: Value | None = None) -> Value:
    """Fills a template whose slots are the text, the pattern and the others."""
    text, pattern = text or cast(call.arguments[0], TEXT), cast(call.arguments[1], TEXT)
    prefix = f"(?{flags.replace('g', '')})" if flags.strip("g") else ""
    if pattern.constant is None:
        refusal = r"error('unsupported: a regex with \w, \d, \s or \b must be a literal to match text beyond ASCII')"
        guard = rf"CASE WHEN regexp_matches({{1}}, '\\[wdsbWDSB]') AND NOT {_IS_ASCII} THEN {refusal} ELSE {{1}} END"
        return build(kind, template, text, build(TEXT, f"'{prefix}' || {guard}", text, pattern), *others)
    found = read_pattern(prefix + pattern.constant)
    if found.ascii == found.unicode:
        return build(kind, template, text, literal(found.ascii), *others)
    # Unicode classes make RE2 much slower, so only the texts that need them get them.
    subject = Value("_text", TEXT, plain=True)
    fast = build(kind, template, subject, literal(found.ascii), *others)
    if found.sieve is None:
        exact = build(kind, template, subject, literal(found.unicode), *others)
    else:
        exact = _unmark(build(kind, template, _mark(subject, found), literal(found.unicode), *others))
    choice = build(kind, f"CASE WHEN {_IS_ASCII} THEN {{1}} ELSE {{2}} END", subject, fast, exact)
    return Value(f"invoke(lambda _text: {choice.sql}, {text.sql})", kind)


def _mark(text: Value, pattern: Pattern) -> Value:
    marks = MARK * pattern.marks
    template = "CASE WHEN regexp_matches({0}, {1}) THEN regexp_replace({0}, {2}, {3}, 'g') ELSE {0} END"
    return build(TEXT, template, text, *map(literal, (pattern.sieve, f"[{WORD}]+", rf"{marks}\0{marks}")))


def _unmark(result: Value) -> Value:
    if result.type.item:
        return build(result.type, f"list_transform({{0}}, lambda _x: replace(_x, '{MARK}', ''))", result)
    return build(TEXT, f"replace({{0}}, '{MARK}', '')", result) if result.type == TEXT else result


@FUNCTIONS.define("regexp_like")
def _regexp_like(call: Call) -> Value:
    call.take(2, 3)
    return _search(call, types.BOOLEAN, "regexp_matches({0}, {1})", _flags(call, 2))


@FUNCTIONS.define("regexp_match")
def _regexp_match(call: Call) -> Value:
    """The groups of the first match that took part in it, or the match itself if the pattern has none."""
    call.take(2, 3)
    count = len(read_pattern(call.text(1)).groups)
    # Only regexp_extract_all tells an empty group from an absent one, but it reads on past the first match.
    may_skip = re.search(r"\||\)[?*{]", call.text(1))
    extract = "regexp_extract_all({0}, {1}, GROUP)[1]" if may_skip else "regexp_extract({0}, {1}, GROUP)"
    groups = ", ".join(extract.replace("GROUP", str(group)) for group in range(1, count + 1))
    found = f"list_filter([{groups}], lambda _x: _x IS NOT NULL)" if count else "[regexp_extract({0}, {1})]"
    template = f"CASE WHEN regexp_matches({{0}}, {{1}}) THEN {found} END"
    return _search(call, types.list_of(TEXT), template, _flags(call, 2))


@FUNCTIONS.define("regexp_count")
def _regexp_count(call: Call) -> Value:
    text, _, *rest = call.take(2, 4)
    text = build(TEXT, "substr({0}, {1})", cast(text, TEXT), rest[0]) if rest else cast(text, TEXT)
    # regexp_extract_all would also count an empty match right after another match.
    template = r"coalesce(strlen(regexp_replace({0}, {1}, '\0+', 'g')) - strlen({0}), 0)"
    return _search(call, BIGINT, template, _flags(call, 3), text=text)


@FUNCTIONS.define("regexp_instr")
def _regexp_instr(call: Call) -> Value:
    call.take(2)
    before = "replace(regexp_extract({0}, '^((?s:.*?))(?:' || {1} || ')', 1), '" + MARK + "', '')"
    found = "regexp_matches({0}, {1}) AND {1} <> ''"
    template = f"CASE {found} WHEN true THEN length({before}) + 1 WHEN false THEN 0 END"
    return _search(call, BIGINT, template, "")


@FUNCTIONS.define("regexp_replace")
def _regexp_replace(call: Call) -> Value:
    _, pattern, replacement, *_ = call.take(3, 4)
    if isinstance(replacement.constant, str):
        groups = read_pattern(pattern.constant).groups if isinstance(pattern.constant, str) else [""] * 9
        replacement = literal(_REFERENCE.sub(lambda found: _reference(found, groups), replacement.constant))
    else:
        refusal = r"error('unsupported: a replacement with $ or \ must be a literal')"
        guard = rf"CASE WHEN regexp_matches({{0}}, '[$\\]') THEN {refusal} ELSE {{0}} END"
        replacement = build(TEXT, guard, cast(replacement, TEXT))
    flags = _flags(call, 3)
    template = "regexp_replace({0}, {1}, {2}, 'g')" if "g" in flags else "regexp_replace({0}, {1}, {2})"
    return _search(call, TEXT, template, flags, replacement)


def _reference(found: re.Match[str], groups: list[str]) -> str:
    """A piece of a replacement in RE2's syntax. A group that does not exist gives nothing."""
    name = found[1] or found[2] or found[3]
    if name is None:
        return "$" if found[0] == "$$" else "\\\\"
    number = int(name) if name.isdigit() else groups.index(name) + 1 if name in groups else len(groups) + 1
    if 9 < number <= len(groups):
        raise UnsupportedError("a replacement can name the first nine groups only", hint="Write others as (?:...).")
    return f"\\{number}" if number <= len(groups) else ""
