"""What a store takes for a secret besides the rule set, and the key that its placeholders are made with."""

import hashlib
import re
import secrets
import tomllib

import msgspec

from agentlake_engine.errors import NoStoreError, UsageError
from agentlake_engine.store.folder import REDACT_KEY, REDACT_RULES, REDACT_VALUES, Store
from agentlake_engine.store.manifest import encode_manifest
from agentlake_ingest.redact import rules
from agentlake_ingest.redact.placeholders import KIND

#: Raise this with any change to what is found. The next sync of a redacted store then goes over all that it holds.
VERSION = 2
#: Ends the version of a policy that has values, which no copy of the store carries.
HAS_VALUES = "+values"
SHORTEST_VALUE, SHORTEST_KEY = 4, 32


class Own(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The user's ``redact.toml``."""

    #: By kind. The group ``secret`` of a pattern is what is replaced, and without one all that it matches.
    patterns: dict[str, str] = {}
    #: A secret stays if one of these patterns matches all of it, or if it is of one of these kinds.
    allow: tuple[str, ...] = ()
    allow_kinds: tuple[str, ...] = ()


class Policy(msgspec.Struct, frozen=True):
    key: bytes
    own: Own = Own()
    #: Secrets that the user has spelled out.
    values: tuple[str, ...] = ()

    def digest(self, data: bytes, size: int) -> str:
        """Equal for equal data. Without the key, nobody can try a guess against it."""
        return hashlib.blake2b(data, key=self.key, digest_size=size).hexdigest()

    def version(self) -> str:
        own = self.digest(msgspec.json.encode((self.own, self.values)), 8)
        return f"{VERSION}-{rules.version()}-{own}{HAS_VALUES if self.values else ''}"


def read_policy(store: Store) -> Policy:
    """Writes nothing."""
    key = store.own_file(REDACT_KEY).strip()
    if 0 < len(key) < SHORTEST_KEY:
        raise UsageError(
            f"the key in {store.url}/{REDACT_KEY} has fewer than {SHORTEST_KEY} characters",
            hint="Delete the file, and a sync makes a new key.",
        )
    return Policy(hashlib.sha256(key or _passing_key(store)).digest(), _read_own(store), _read_values(store))


def _passing_key(store: Store) -> bytes:
    """For a copy, which has no key. Nobody can guess a manifest, and every reader of one snapshot has the same."""
    try:
        with store.snapshot() as snapshot:
            return encode_manifest(snapshot.manifest)
    except NoStoreError:
        return secrets.token_bytes(SHORTEST_KEY)


def _read_own(store: Store) -> Own:
    try:
        own = msgspec.convert(tomllib.loads(store.own_file(REDACT_RULES).decode("utf-8-sig")), Own)
        for kind, pattern in own.patterns.items():
            if not KIND.fullmatch(kind):
                raise ValueError(f"the kind {kind!r} may have only small letters, digits and hyphens")
            if _compiled(pattern, f"the pattern of {kind}").fullmatch(""):
                raise ValueError(f"the pattern of {kind} matches an empty text")
        for number, pattern in enumerate(own.allow, 1):
            _compiled(pattern, f"pattern {number} of allow")
    except ValueError as error:
        raise UsageError(
            f"cannot use {store.url}/{REDACT_RULES}: {error}",
            hint="It may have the lists allow and allow_kinds, and under [patterns] lines such as acme = 'ACME-\\d{8}'",
        ) from None
    return own


def _compiled(pattern: str, name: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is not a regular expression ({error})") from None


def _read_values(store: Store) -> tuple[str, ...]:
    place = f"{store.url}/{REDACT_VALUES}"
    try:
        lines = [line.strip() for line in store.own_file(REDACT_VALUES).decode("utf-8-sig").splitlines()]
    except UnicodeDecodeError:
        raise UsageError(f"cannot use {place}: it is not UTF-8") from None
    for number, line in enumerate(lines, 1):
        if 0 < len(line) < SHORTEST_VALUE:
            raise UsageError(f"cannot use {place}: line {number} has fewer than {SHORTEST_VALUE} characters")
    return tuple(sorted(set(filter(None, lines)), key=lambda line: (-len(line), line)))
