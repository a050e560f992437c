"""Knows a credential by its name: a table's, a column's, or the one before it in a text."""

import re
from functools import lru_cache

from agentlake_ingest.mirror.catalog import Relation, SourceColumn

MASK = "[withheld]"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
# The patterns below see a name as lower-case words joined by underscores.
_KEY = (
    r"(api|secret|private|priv|access|signing|encryption|encrypted|hashed|master|ssh|auth|hmac|licen[cs]e|account"
    r"|openai|anthropic|stripe)_?keys?"
)
_PASSWORD = r"pass_?(words?|wd|phrase|code)|(^|_)(pwd|pw_hash|pass_hash|(db|user|smtp|admin)_pass)"
_TOKENS = r"(access|refresh|api|auth|bearer|reset)_?tokens"
_FORM = r"(_?(hash|hashed|digest|salt|encrypted|enc|cipher|ciphertext|preview|value|plain|text|raw|json|pem|blob|hex))*"
_COLUMN = re.compile(
    rf"({_PASSWORD}|{_KEY}|{_TOKENS}|secrets?|credentials?|token|key_hash|code_?verifier|connection_?string"
    rf"|(recovery|backup)_codes?|(^|_)(authorization|auth_header|bearer|cookies?|creds|jwt|totp)){_FORM}$"
)
_TABLE = re.compile(
    rf"(pass_?words?|{_KEY}|{_TOKENS}|secrets?|credentials?|(^|_)cookies|(access|api|auth|refresh|user)_?tokens?)$"
)
#: Questions about a credential, and tokens of a language model or a pager.
_HARMLESS = re.compile(
    r"^(is|has|needs?|requires?|uses?|show|allow|num)_"
    r"|(^|_)(per|first|last|max|min|input|output|prompt|completion|total|cached?|stop|eos|bos|pad|page|next"
    r"|continuation)_?token$"
)
_NUMERIC = re.compile("INT|BOOL|REAL|FLOA|DOUB", re.IGNORECASE)
_FLAGS = ("is_secret", "secret", "encrypted", "is_encrypted", "sensitive", "is_sensitive")

_NAME = r"(?<![\w-])(?P<name>[\w-]{3,80})"
_EMBEDDED = (
    # "name": "value" and "--name", "value", in JSON that may itself lie in a JSON string.
    re.compile(
        r'(?<!\\)(?P<quote>\\*)"(?P<name>[\w .-]{3,80})(?P=quote)"\s*:\s*(?P=quote)"'
        r'(?=(?P<value>(?:[^"\\]|(?P=quote)\\(?P=quote)[\\"]|\\+[^"\\])*+)(?P=quote)")'
    ),
    re.compile(r'--(?P<name>[\w-]{3,80})(?:\\*"\s*,\s*\\*"| +)(?=(?P<value>[^\s"\'\\$-][^\s"\'\\]*))'),
    # NAME=value in a script or a URL, unless the value only names a variable.
    re.compile(rf"""{_NAME}=(?P<quote>\\*["'])(?=(?P<value>[^\n"'$].{{0,4096}}?)(?P=quote))"""),
    re.compile(rf"""{_NAME}=(?:\\*["'])?(?=(?P<value>[^\s"'\\&$][^\s"'\\&]*))"""),
    re.compile(r"""(?P<name>Bearer) (?=(?P<value>[^\s"'\\$]{8,}))"""),
    re.compile(r"""://[^\s/:@"']*:(?=(?P<value>[^\s/@"'$]+)@)"""),
)


def _snake(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=4096)
def _names_credential(name: str) -> bool:
    name = _snake(name)
    return bool(_COLUMN.search(name)) and not _HARMLESS.search(name)


def is_secret_table(relation: Relation) -> bool:
    name = _snake(relation.name)
    if name in ("account", "control_account"):
        # opencode's, and not a ledger's.
        return relation.column("access_token") is not None
    return bool(_TABLE.search(name))


def is_secret_column(relation: Relation, column: SourceColumn) -> bool:
    if _NUMERIC.search(column.declared) and not re.search(f"({_PASSWORD})$", _snake(column.name)):
        return False
    if _snake(relation.name).split("_")[-1] in ("token", "tokens") and _snake(column.name) in ("value", "hash"):
        return True
    return _names_credential(column.name)


def secret_flags(relation: Relation, column: SourceColumn) -> list[str]:
    """In a table of settings, the columns that say which rows' ``value`` is a secret."""
    if _snake(column.name) != "value":
        return []
    return [flag.name for flag in relation.columns if _snake(flag.name) in _FLAGS]


def mask_embedded(value: object) -> object:
    """Masks the credentials inside JSON, a script or a URL, and leaves every other character as it is."""
    if not isinstance(value, str):
        return value
    spans = sorted(
        found.span("value")
        for pattern in _EMBEDDED
        for found in pattern.finditer(value)
        if found["value"] and _names_credential(found.groupdict().get("name", "password"))
    )
    pieces, position = [], 0
    for start, end in spans:
        if start >= position:
            pieces += [value[position:start], MASK]
        position = max(position, end)
    return "".join(pieces) + value[position:]
