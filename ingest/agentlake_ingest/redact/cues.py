"""Finds a secret that a sentence, a table or a vague name only hints at. The value must then look like one."""

import re
from collections.abc import Iterator

from agentlake_ingest.redact import judging
from agentlake_ingest.redact.names import Span

_PASSWORD = r"password|passphrase"
_KEY = r"(?:api|access|secret|private|license) key"
_QUOTE = r"""\\?["'`]"""
#: The semicolon is the scanner's star.
_MARKS = r"""[*;\\"'`]{0,4}"""
_BETWEEN = rf"(?: for [^\s:]{{1,40}})?{_MARKS}(?: is:? | ?[:=|]{_MARKS} ?| (?:\|\||\?\?|or) | {{2,40}}){_MARKS}"
#: Each kind, with what comes just before its value.
_CUES = {
    "password": (
        rf"(?:{_PASSWORD}){_BETWEEN}|(?:{_PASSWORD}|identified by) {_QUOTE}|(?-i:PASS=|_pass=|  pass: ){_MARKS}"
        r"|redis-cli [^\n|]{0,80}-a "
    ),
    "key": rf"(?:{_KEY}|(?-i:KEY)){_BETWEEN}|[?&;]key=",
    "token": rf"token{_BETWEEN}|[?&;](?:sig|x-amz-signature)=",
    "secret": rf"secret{_BETWEEN}",
    "authorization": rf"(?:\b|_)auth{_MARKS}[:=] ?{_MARKS}",
}
#: How a name in JSON ends whose value is worth a look.
_VAGUE_NAME = r"(?-i:_KEY|PASS|_pass|\bauth)"
_IS_VAGUE = re.compile(rf"{_VAGUE_NAME}$")
_SHORTEST_KEY = 16
_VALUES = {"password": r"""[^\s"'`\\|]{6,}+""", "": rf"[\w+/%-]{{{_SHORTEST_KEY},}}+=*"}
_PATTERNS = {
    kind: re.compile(rf"(?:{cue})(?P<value>{_VALUES.get(kind, _VALUES[''])})", re.I) for kind, cue in _CUES.items()
}
#: As the signs of the name rules. Nearly every secret has a digit early on, and most words and variables have none.
SIGNS = (rf"""(?:{"|".join(_CUES.values())})[^\s"'`\d]{{0,30}}\d""", rf"(?:{_VAGUE_NAME}) \n=")

#: Other things are called keys too.
_OTHER_KEY = re.compile(r"(cache|pub|public|publishable|primary|sort|partition|idempotency|gpg|anon|site)_?key", re.I)
#: From this length on, what such a name holds is more often a key than a checksum.
_LONG_HEX = 64
_DIGIT = re.compile(r"\d")


def is_vague_name(name: str) -> bool:
    return bool(_IS_VAGUE.search(name[-8:]))


def in_text(text: str) -> Iterator[Span]:
    for kind, pattern in _PATTERNS.items():
        for found in pattern.finditer(text):
            value, start = found["value"].rstrip(".,;:)]}*"), found.start("value")
            if not _DIGIT.search(value, 0, 31) or judging.is_code(value, literal=False):
                continue
            if kind == "password":
                is_secret = any(map(str.isalpha, value))
            else:
                cue = text[max(found.start() - 12, 0) : start]
                is_vague = kind == "key" and " key" not in cue.lower()
                is_other = _OTHER_KEY.search(cue) or (judging.is_id(value) and len(value) < _LONG_HEX)
                is_secret = judging.looks_random(value) and not (is_vague and is_other)
            if is_secret and (span := judging.within(text, (start, start + len(value), kind), literal=False)):
                yield span
