"""Knows a credential by its name: a table's, a column's, or the one before it in a text.

A text is searched in linear time: each pattern either looks a bounded way ahead, or takes all that it has looked at.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

#: Where a credential starts and ends, and its kind.
Span = tuple[int, int, str]
#: Gives the part of a value that is a credential, if any is.
Judge = Callable[[str, Span], Span | None]
PRIVATE_KEY = "private-key"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
# The patterns for names see them as lower-case words joined by underscores, without digits.
_KEY = (
    r"(api|secret|private|priv|access|signing|encryption|encrypted|hashed|master|ssh|auth|hmac|licen[cs]e|account"
    r"|subscription|deploy|openai|anthropic|stripe)_?keys?"
)
_TOKENS = r"(access|refresh|api|auth|bearer|reset)_?tokens"
_KINDS = {
    "password": r"pass_?(words?|wd|phrase|code)|(^|_)(pwd|pw_hash|pass_hash|(db|user|smtp|admin)_pass)",
    "key": rf"{_KEY}|key_hash",
    "token": rf"{_TOKENS}|token|(^|_)(bearer|jwt)",
    "secret": r"secrets?|secret_key_base|code_?verifier|(recovery|backup)_codes?|(^|_)totp",
    "cookie": r"(^|_)cookies?",
    "authorization": r"(^|_)(authorization|auth_header)",
    "credential": r"credentials?|connection_?string|(^|_)creds",
}
_FORM = "hash|hashed|digest|salt|encrypted|enc|cipher|ciphertext|preview|value|plain|text|raw|json|pem|blob|hex|b|base"
#: What marks a copy, an earlier or later state, or one of several. A ``v`` is left of ``v2``.
_COPY = (
    "v|old|new|bak|bk|bkp|backups?|copy|tmp|temp|orig|original|legacy|deprecated|archived?|history|prev|previous"
    "|current|next|pending|migrated|migration|staging|prod|production|dev|test|live|confirm|confirmation"
)
_CREDENTIAL = re.compile(
    rf"({'|'.join(f'(?P<{kind}>{names})' for kind, names in _KINDS.items())})(_?({_FORM}|{_COPY}))*$"
)
_TABLE = re.compile(
    rf"(pass_?words?|{_KEY}|{_TOKENS}|secrets?|credentials?|(^|_)cookies|(access|api|auth|refresh|user)_?tokens?)"
    rf"(_?({_COPY}|store|vault))*$"
)
#: Questions about a credential, and tokens of a language model or a pager.
_HARMLESS = re.compile(
    r"^(is|has|needs?|requires?|uses?|show|allow|num)_"
    r"|(^|_)(per|first|last|max|min|input|output|prompt|completion|total|cached?|stop|eos|bos|pad|page|next"
    rf"|continuation)_?token(_({_COPY}))*$"
)
_COPY_MARKS = re.compile(rf"^(({_COPY})_)+|(_({_COPY}))+$")
LONGEST_NAME = 80


@lru_cache(maxsize=4096)
def snake(name: str) -> str:
    return "_".join(_WORD.findall(name[-4 * LONGEST_NAME :])).lower()


@lru_cache(maxsize=4096)
def original_name(name: str) -> str:
    """``agents`` for ``agents_backup_2024`` and ``_old_agents``."""
    return _COPY_MARKS.sub("", snake(name))


@lru_cache(maxsize=4096)
def credential_kind(name: str) -> str | None:
    """The kind of credential that a column, field, variable, header or option of this name holds, if any."""
    name = snake(name)
    found = None if _HARMLESS.search(name) else _CREDENTIAL.search(name)
    return next(kind for kind in _KINDS if found[kind]) if found else None


def names_credentials(table: str) -> bool:
    return bool(_TABLE.search(snake(table)))


#: Every credential's name has one of these in it, in lower case.
_STEM = "pass|pw|key|token|bearer|jwt|secret|verifier|_code|-code|ycode|pcode|totp|cookie|auth|cred|connection"
_NAME_STEM = re.compile(_STEM)
_NAME_PART = re.compile(rf"[\w-]{{0,{LONGEST_NAME}}}")

_QUOTE = r"""\\{0,15}["'`]"""
_GAP = r"[ \t]{0,80}+"
_BREAK = r"(?:\s|\\{1,8}[nrt\n]){0,200}+"
#: What stands between a name and its value.
_ASSIGNED = re.compile(
    rf"""(?:{_QUOTE})?,?{_BREAK}(?<![\w-])(?:{_QUOTE})?value(?:{_QUOTE})?{_GAP}[:=]{_GAP}
    | (?:{_QUOTE}\]?)?{_GAP}(?::{_GAP}[\w\[\]|]{{1,40}}[ ]=[ ] | =>|[:?]?=(?![=~]) | :(?!:|//))
      (?:{_BREAK}(?={_QUOTE}(?![\w -]{{1,80}}{_QUOTE}:)) | (?<!=){_GAP} | (?<=[ \t]=){_GAP} | {_GAP}(?={_QUOTE}) |)""",
    re.VERBOSE,
)
_SPACED = re.compile(r"(?:[ \t]|\\\r?\n){1,200}+(?![-<])")
_LISTED = re.compile(rf"{_QUOTE}{_GAP},{_BREAK}(?={_QUOTE}(?!-))")
#: What comes before a name whose value follows after a mere space: a Dockerfile, ``config set``, a ``.netrc``.
_SETTER = re.compile(r"(\bENV|\b(setenv|setx|config(ure)?( set)?|set(?= -)|login \S+)( --?\w+)*)\s+(\S*[:./])?$")
_CALL = re.compile(rf"\({_QUOTE}$")
_LINE_START = re.compile(r"(\A|\n)[ \t]*(- )?[\w.]*$")
_SCHEME = re.compile(r"(bearer|basic|token|digest|bot|api-?key|key|oauth|negotiate|ntlm|splunk|ssws)[ \t]+", re.I)
_OPENING = re.compile(r"""(?:[bfr$]?)(?P<escapes>\\{0,15})(?P<mark>"{3}|'{3}|["'`])""")
_BARE_WORD = re.compile(r"""(?:[^\s"'\\&]|\\[ $!#&;])++""")
_REST_OF_LINE = re.compile(r"[^\r\n]*[^\s]")
_REST_OF_HEADER = re.compile(r"""[^\r\n"'\\]*[^\s"'\\]""")
_BLOCK = re.compile(r"[|>][-+]?[ \t]*\r?\n(?P<indent>[ \t]++)(?P<value>.*+(?:\n(?P=indent).*+)*+)")
_ELEMENT = re.compile(r">(?P<value>[^<>]++)</")
_NEXT_ITEM = re.compile(rf"[\[,]{_BREAK}(?={_QUOTE})")
#: A value that says where the credential is, and does not give it.
_REFERENCE = re.compile(
    r"""(\$[A-Za-z_]\w{0,80}|\$\{[\w.]{1,80}\}|\$?\{\{[^{}]{1,80}\}\}|\[withheld\])(?![^\s"'`\\&;,)@}])|\$\("""
)
_CODE = re.compile(
    r"(null|nil|none|true|false|undefined|str|string)(?![^\s,;)}\\])|[\[{]|(process\.env|os\.environ)\b"
    r"|[a-z_][\w.]{0,80}\((\)|[\"'])",
    re.I,
)
_PROSE = re.compile(r"(tokens?|auth|authentication|authorization|credentials?|headers?|scheme)\b(?![-\w])", re.I)
_SHORTEST_BEARER = 8
_SECOND_LOOKS = 32

_ARGUMENT = r"""(?P<value>(?<=')[^'\n]{1,200}(?=')|(?<=")[^"\n]{1,200}(?=")|[^\s"'\\-][^\s"'\\]*+)"""
#: Credentials that their place gives away: a text that each has, the kind, and the pattern.
_PLACED = (
    ("://", "password", re.compile(r"""://[^\s/:@"']*+:(?P<value>[^\s/"'\\]+)@""")),
    ("://", "token", re.compile(r"://(?P<value>[\w-]{20,}+)(?::(?:x-oauth-basic)?)?@")),
    (
        "curl",
        "password",
        re.compile(
            r"""curl\b(?:[^\n|;]|(?<=\\)\n){0,400}?\s(?:-u|--user)[ =]?\\?["']?[^\s:"']{0,80}:"""
            r"""(?P<value>[^\s"'\\]++)"""
        ),
    ),
    ("-p", "password", re.compile(rf"""(?:sshpass|login\b[^\n|;&]{{0,200}}?) -p ?["']?{_ARGUMENT}""")),
    ("mysql", "password", re.compile(rf"""mysql[^\n|;&]{{0,200}}? -p["']?{_ARGUMENT}""")),
    (
        "echo ",
        "credential",
        re.compile(
            r"""echo (?:-n )?["']?(?P<value>[^\s"'|]{1,400}+)["']? ?\|"""
            r"[^\n|]{0,200}?--(?:password-stdin|with-token)"
        ),
    ),
    (
        "PRIVATE KEY",
        PRIVATE_KEY,
        re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*+(?P<value>[\w+/=\s\\]*[\w+/=])"),
    ),
)

_SIGN_NAME = (
    r"(?:pass[-_]?(?:words?|wd|phrase|code)|(?:db|user|smtp|admin)[-_]?pass|pwd|(?:pw|pass|key)[-_]?hash|token|bearer"
    rf"|{_KEY.replace('(', '(?:').replace('_?', '[-_]?')}|{_TOKENS.replace('(', '(?:').replace('_?', '[-_]?')}|jwt"
    r"|secrets?|key[-_]?base|verifier|(?:recovery|backup)[-_]?codes?|totp|cookies?|authorization|auth[-_]?header"
    rf"|credentials?|creds|connection[-_]?string)(?:[-_\d]|{_FORM}|{_COPY}){{0,6}}"
)
#: Wherever :func:`in_text` finds something, one of these matches the text as the rule set's scanner is given it:
#: with a semicolon for a comma or a closing bracket, and a line with ``=`` after its end.
SIGNS = (
    rf"""{_SIGN_NAME}(?:>|[\\"'`; \t]*(?:\n=|[:=]|[\s\\"']*value)|["'][ \t]*;[\s\\]*["'])""",
    rf"(?:-|\b(?:env|setenv|setx|set|config|login) [^\n]{{0,80}})[\w-]{{0,40}}{_SIGN_NAME}[ \t\\]",
    r"bearer[ \t]+\S{8}",
    r"://[^\s/@]+@",
    r"curl\b[^|]{0,400}\s(?:-u|--user)|(?:sshpass|login|mysql)[^\n|]{0,200} -p|--password-stdin|--with-token",
    r"PRIVATE KEY",
)


def in_text(text: str, judge: Judge = lambda text, span: span) -> Iterator[Span]:
    """The credentials in a script, a configuration, a header or a URL. They may overlap."""
    yield from _after_names(text, judge)
    for sign, kind, pattern in _PLACED:
        for found in pattern.finditer(text) if sign in text else ():
            if not _REFERENCE.match(text, found.start("value")) and (span := judge(text, (*found.span("value"), kind))):
                yield span


def is_name(text: str) -> bool:
    return bool(_NAME_PART.fullmatch(text))


def _after_names(text: str, judge: Judge) -> Iterator[Span]:
    """What is judged to be no credential is searched for further names, as long as that keeps the time linear."""
    # Only ASCII is folded, which keeps every position.
    lower, position, spare = text.encode("ascii", "replace").lower().decode(), 0, _SECOND_LOOKS * len(text)
    while stem := _NAME_STEM.search(lower, position):
        at = stem.start()
        start = at - _reach(text[max(at - LONGEST_NAME, position) : at][::-1], 0)
        position = _reach(text, at)
        if text[start - 1 : start] == "\\" and text[start] in "nrt" and start < at:
            start += 1
        if kind := credential_kind(text[start:position]):
            for first, end in _values(text, start, position, kind):
                if span := judge(text, (first, end, kind)) if first < end else None:
                    position = span[1]
                    yield span
                if (spare := spare - (end - position)) < 0:
                    position = end


def _reach(text: str, start: int) -> int:
    found = _NAME_PART.match(text, start)
    return found.end() if found else start


def _values(text: str, start: int, end: int, kind: str) -> Iterator[tuple[int, int]]:
    """The values of the name ``text[start:end]``."""
    before, is_option = text[max(start - LONGEST_NAME, 0) : start], text[start] == "-"
    if before.endswith("<") and (found := _ELEMENT.match(text, end)):
        yield found.span("value")
    elif found := _ASSIGNED.match(text, end):
        is_shell = found[0] == "="
        if not is_shell and (block := _BLOCK.match(text, found.end())):
            yield block.span("value")
        elif text.startswith("[", found.end()):
            yield from _items(text, found.end())
        elif is_shell or not _CODE.match(text, found.end()):
            bare = _REST_OF_HEADER if kind in ("authorization", "cookie") and ":" in found[0] else _BARE_WORD
            # In YAML and INI files a value without quotes may have spaces in it.
            yield from _value(text, found.end(), _REST_OF_LINE if not is_shell and _LINE_START.search(before) else bare)
    elif found := _LISTED.match(text, end):
        if is_option or _CALL.search(before):
            yield from _value(text, found.end(), _BARE_WORD)
    elif found := _SPACED.match(text, end):
        if is_option or _SETTER.search(before):
            yield from _value(text, found.end(), _BARE_WORD)
        elif text[start:end].lower() == "bearer" and not _PROSE.match(text, found.end()):
            spans = _value(text, found.end(), _BARE_WORD)
            yield from (span for span in spans if span[1] - span[0] >= _SHORTEST_BEARER)


def _items(text: str, position: int) -> Iterator[tuple[int, int]]:
    while (item := _NEXT_ITEM.match(text, position)) and (opening := _OPENING.match(text, item.end())):
        span = _quoted(text, opening)
        yield span
        position = span[1] + len(opening[0])


def _value(text: str, position: int, bare: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    if opening := _OPENING.match(text, position):
        if opening["mark"] == "'" or not _REFERENCE.match(text, opening.end()):
            yield _quoted(text, opening)
        return
    if scheme := _SCHEME.match(text, position):
        position = scheme.end()
    if not _REFERENCE.match(text, position) and (found := bare.match(text, position)):
        yield found.span()


def _quoted(text: str, opening: re.Match[str]) -> tuple[int, int]:
    found = _inside(opening["escapes"], opening["mark"]).match(text, opening.end())
    return opening.end(), found.end() if found else opening.end()


@lru_cache
def _inside(escapes: str, mark: str) -> re.Pattern[str]:
    """Up to the closing quote, or to the end if there is none. Quotes in a quoted text are themselves escaped."""
    own = re.escape(escapes)
    return re.compile(rf"""(?:{own}\\{own}[\\"']|(?!{own}{mark}).)*+""", re.DOTALL)
