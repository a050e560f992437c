"""Tells a secret from the code, prose and examples that follow a credential's name in a conversation."""

import re

from agentlake_ingest.redact.names import PRIVATE_KEY, Span

_SHORTEST_PASSWORD, _SHORTEST, _SHORTEST_ABOUT = 6, 8, 14

_SCHEME = re.compile(r"\s*+(?:(?:bearer|basic|token|bot|api-?key)[ \t]++)?", re.I)
_COMMENT = re.compile(r"\s+(#|//)")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{20}")
_SPACE = re.compile(r"\s")
#: What stands in for a secret: a template, a format, an abbreviation, a path, an address, a pattern.
_STAND_IN = re.compile(
    r"""\.\.\.|…|\*\*\*|xxxx|\$\{|\$\(|\{\{|%\(\w+\)s|^%\w+%$|^%[-+#.\d]*[a-z]\b|^[<{\[(].*[>}\])]$|^<[\w-]+|^\$[a-z_]+$
    | \{[a-z_][\w.]*\} | ^(.)\1*$ | ^(~|\.{0,2})/[\w.-]+/[\w./-]*[./-][a-z]+$ | ^[a-z][\w+]*:// | ^(urn|arn):
    | ^[\^~<>=]{0,2}v?\d+\.\d+(\.\d+)?([-+][\w.]+)?$ | ^\d{4}-\d\d-\d\d | \[\^ | \[.*(a-z|0-9).*\]
    | (^|[^a-z])(your|example|placeholder|redacted|withheld|dummy|fake|sample|change[-_]?me)($|[^a-z])""",
    re.I | re.VERBOSE,
)
#: Words, as a program or a person joins them. A digit may end one.
_WORD = r"[A-Z]?[a-z]{2,24}+|[A-Z]{2,24}(?![a-z])|OAuth|Id|[A-Za-z](?![^\W_])|(?<![^\W_])[a-z](?=\d{1,2}(?!\d))"
_WORDS = re.compile(rf"[\W_]*+(?:(?:{_WORD})(?:25519|\d{{0,3}}+)[\W_]*+)++")
_CONSONANTS = re.compile(r"[^\W\d_aeiouy]{6}", re.I)
_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SCATTERED_DIGITS = re.compile(r"\d[a-z]{1,24}+\d")
_WORD_BORDER = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
#: Words that speak of a credential, or of its type.
_ABOUT = re.compile(
    r"pass|pwd|secret|token|key|cred|auth|bearer|cookie"
    r"|^(string|required|optional|undefined|hidden|unknown|invalid|missing|default|include|same-origin|boolean)$",
    re.I,
)
#: An attribute, a call, an index or a type's argument.
_EXPRESSION = re.compile(r"[&*!(]*+(?P<name>[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*+)(?P<more>[(\[{<])?")
_VARIABLE = re.compile(r"[A-Z][A-Z\d_]{2}=[\"']?$")
_OPTION = re.compile(r"(\s--?[\w-]+ |\s-p)$")
_USER = re.compile(r"(://[^\s/]*|\s(-u|--user)[ =][^\s:]*):$")
#: In a file of variables an ampersand is part of the value, and in a URL or a script it begins what comes next.
_AFTER_AMPERSAND = re.compile(r"""(?:&(?![\w.-]{1,40}=)[^\s"'\\&]++)*+""")
_DIGITS = re.compile(r"\d+")


def judged(text: str, span: Span) -> Span | None:
    """The secret in a value that the name rules have found, if it holds one."""
    start, end, kind = span
    if kind == PRIVATE_KEY:
        return span if _KEY_BODY.search(text, start, end) else None
    before = text[max(start - 80, 0) : start]
    sure = bool(_VARIABLE.search(before) or _USER.search(before))
    if before.endswith(("'", '"', "`", ">")):
        return within(text, span, literal=True, sure=sure)
    literal = sure or bool(_OPTION.search(before)) or (before.endswith("=") and not before.endswith(" ="))
    if (gap := (_COMMENT if kind in ("password", "cookie") else _SPACE).search(text, start, end)) and gap.start():
        end = gap.start()
    elif sure and (more := _AFTER_AMPERSAND.match(text, end)):
        end = more.end()
    value = text[start:end].rstrip(",;:.)]}`")
    if is_code(value, literal=literal) and not (sure and _DIGITS.search(value) and "." not in value):
        return None
    if kind == "password" and before.endswith(": ") and value.isalpha() and value.islower():
        # In YAML, and not in an object of a program.
        literal = start + len(value) == end and len(value) > _SHORTEST
    return within(text, (start, start + len(value), kind), literal=literal, sure=sure)


def within(text: str, span: Span, *, literal: bool, sure: bool = False) -> Span | None:
    """A ``literal`` is no variable of a program. Where it is ``sure`` that it is a setting, mere words count too."""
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
    if _is_words(value) and not _words_count(value, kind, literal=literal, sure=sure):
        return None
    return start, start + len(value), kind


def is_code(value: str, *, literal: bool) -> bool:
    if not ((code := _EXPRESSION.match(value)) and _is_words(code["name"])):
        return False
    is_variable = "_" in value and value.islower() and not literal
    return bool(code["more"]) or (code.end() == len(value) and ("." in value or is_variable))


def is_id(value: str) -> bool:
    """A commit's id, a checksum or a UUID, which is a secret only if its own name says so."""
    return bool(_ID.fullmatch(value))


def looks_random(value: str) -> bool:
    """Whether the same text elsewhere is the same secret, and not a word or a number."""
    return len(value) >= _SHORTEST and not value.isdigit() and not _is_words(value)


def _words_count(value: str, kind: str, *, literal: bool, sure: bool) -> bool:
    """People make up passwords from words. Words that speak of a credential are as a rule an example or a variable."""
    has_digits, is_about = bool(_DIGITS.search(value)), bool(_ABOUT.search(value))
    if kind == "password" and has_digits:
        return literal or not value.isidentifier() or value[-1].isdigit() or not is_about
    if is_about:
        is_one_word = kind == "password" and literal and value.isalpha() and value.islower()
        return len(value) >= _SHORTEST_ABOUT and (is_one_word or (sure and "_" not in value))
    if kind == "password":
        return literal or not value.isidentifier()
    return sure or (has_digits and value.isalnum() and (literal or value.islower()))


def _is_words(value: str) -> bool:
    if not _WORDS.fullmatch(value) or _SCATTERED_DIGITS.search(value):
        return False
    return not _CONSONANTS.search(_WORD_BORDER.sub(" ", value))


def _is_phrase(value: str) -> bool:
    return len(value) <= 100 and "\n" not in value and "%" not in value and not _ABOUT.search(value)
