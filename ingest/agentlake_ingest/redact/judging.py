"""Tells a secret from the code, prose and examples that follow a credential's name in a conversation."""

import re

from agentlake_ingest.redact.names import Span

_SHORTEST_PASSWORD, _SHORTEST = 6, 8

_SCHEME = re.compile(r"\s*+(?:(?:bearer|basic|token|bot|api-?key)[ \t]++)?", re.I)
_COMMENT = re.compile(r"\s+(#|//)")
_SPACE = re.compile(r"\s")
#: What stands in for a secret: a template, a format, an abbreviation, a path, an address.
_STAND_IN = re.compile(
    r"""\.\.\.|…|\*\*\*|xxxx|\$\{|\$\(|\{\{|%\(\w+\)s|^%\w+%$|^%[-+#.\d]*[a-z]\b|^[<{\[(].*[>}\])]$|^<[\w-]+|^\$[a-z_]+$
    | \{[a-z_][\w.]*\} | ^(.)\1*$ | ^(~|\.{0,2})/[\w.-]+/[\w./-]*[./-][a-z]+$ | ^[a-z][\w+]*:// | ^(urn|arn):
    | ^[\^~<>=]{0,2}v?\d+\.\d+(\.\d+)?([-+][\w.]+)?$ | ^\d{4}-\d\d-\d\d
    | (^|[^a-z])(your|example|placeholder|redacted|withheld|dummy|fake|sample|change[-_]?me)($|[^a-z])""",
    re.I | re.VERBOSE,
)
#: Words, as a program or a person joins them. A digit may end one.
_WORDS = re.compile(r"[\W_]*+(?:(?:[A-Z]?[a-z]{2,24}+|[A-Z]{2,24}(?![a-z])|[A-Za-z](?![^\W_]))\d{0,3}+[\W_]*+)++")
_CONSONANTS = re.compile(r"[^\W\d_aeiouy]{6}", re.I)
#: Words that speak of a credential, or of its type.
_ABOUT = re.compile(
    r"pass|pwd|secret|token|key|cred|auth|bearer|cookie"
    r"|^(string|required|optional|undefined|hidden|unknown|invalid|missing|default|include|same-origin|boolean)$",
    re.I,
)
#: An attribute, a call, an index or a type's argument.
_EXPRESSION = re.compile(r"[&*!(]*+(?P<name>[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*+)(?P<more>[(\[{<])?")
_VARIABLE = re.compile(r"[A-Z][A-Z\d_]{2}=[\"']?$")
_OPTION = re.compile(r"(\s--?[\w-]+ |\s-p|://[^\s/]*:|\s(-u|--user)[ =][^\s:]*:)$")


def judged(text: str, span: Span) -> Span | None:
    """The secret in a value that the name rules have found, if it holds one."""
    start, end, kind = span
    before = text[max(start - 80, 0) : start]
    if before.endswith(("'", '"', "`", ">")):
        return within(text, span, literal=True, sure=bool(_VARIABLE.search(before)))
    literal = bool(_OPTION.search(before)) or (before.endswith("=") and not before.endswith(" ="))
    if (gap := (_COMMENT if kind in ("password", "cookie") else _SPACE).search(text, start, end)) and gap.start():
        end = gap.start()
    value = text[start:end].rstrip(",;.)]}`")
    if (code := _EXPRESSION.match(value)) and _is_words(code["name"]):
        is_whole = code.end() == len(value)
        if code["more"] or (is_whole and ("." in value or ("_" in value and value.islower() and not literal))):
            return None
    if kind == "password" and before.endswith(": ") and value.isalpha() and value.islower():
        # In YAML, and not in an object of a program.
        literal = start + len(value) == end and len(value) > _SHORTEST
    return within(text, (start, start + len(value), kind), literal=literal, sure=bool(_VARIABLE.search(before)))


def within(text: str, span: Span, *, literal: bool, sure: bool = False) -> Span | None:
    """Mere words count only as a ``literal`` password, or where it is ``sure`` that they are a variable's value."""
    start, end, kind = span
    if scheme := _SCHEME.match(text, start, end):
        start = scheme.end()
    value = text[start:end].rstrip()
    if len(value) < (_SHORTEST_PASSWORD if kind == "password" else _SHORTEST) or _STAND_IN.search(value[:200]):
        return None
    if _SPACE.search(value) and kind != "cookie" and not (kind == "password" and literal and _is_phrase(value)):
        return None
    if kind == "cookie" and _SPACE.search(value) and "=" not in value.partition(" ")[0]:
        return None
    if _is_words(value):
        is_spoken_of = _ABOUT.search(value) and not (kind == "password" and any(map(str.isdigit, value)))
        is_mixed = kind == "password" and not value.replace("_", "").isalpha() and not value.isidentifier()
        has_digits = kind == "password" and value[-1].isdigit()
        if (is_spoken_of and not sure) or not (sure or is_mixed or has_digits or (literal and kind == "password")):
            return None
        if is_spoken_of and (len(value) < 2 * _SHORTEST or value.isidentifier()):
            return None
    return start, start + len(value), kind


def looks_random(value: str) -> bool:
    """Whether the same text elsewhere is the same secret, and not a word or a number."""
    return len(value) >= _SHORTEST and not value.isdigit() and not _is_words(value)


def _is_words(value: str) -> bool:
    return bool(_WORDS.fullmatch(value)) and not _CONSONANTS.search(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", value))


def _is_phrase(value: str) -> bool:
    return len(value) <= 100 and "\n" not in value and "%" not in value and not _ABOUT.search(value)
