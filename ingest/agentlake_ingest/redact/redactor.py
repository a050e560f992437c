"""The redactor: the rule set, the name rules and the user's own patterns, with a placeholder for what they find."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self, TypeVar

from agentlake_engine.store.folder import Store
from agentlake_ingest.redact import cues, judging, names, rules
from agentlake_ingest.redact.layers import KEY_ITSELF, Finder, Found, decoded, replaced, united
from agentlake_ingest.redact.placeholders import ID_BYTES, OPENING, PLACEHOLDER
from agentlake_ingest.redact.policy import Policy, read_policy

T = TypeVar("T")

#: About how much text is searched at once, and what a value counts for besides its text.
_BATCH_CHARACTERS, _VALUE_CHARACTERS = 1 << 19, 16
#: The kind of what the user has spelled out.
LISTED = "listed"

#: Records are read, counted and joined by these, so the user's patterns pass over them.
_STRUCTURE = re.compile(r"type|role|model|timestamp")
_FIELD = re.compile(r"[a-z][A-Za-z]{0,40}(_\d{0,2}[a-z]{1,20}){0,6}")
_ID_KEY = re.compile(r"(^|_)(id|uuid)$|[a-z](Id|ID|Uuid|UUID)$")
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(toolu|srvtoolu|msg|req|call|resp|rs|fc|ses|prt)_\w+")
_WORD = re.compile(r"[\w.:+-]{1,60}")
#: A line break, with the mark that a patch puts after it.
_BREAK = re.compile(r"\r?\n[-+ ]?")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{40,}")
_JSON_STARTS = frozenset('{[" \n\r\t')
_PRINTABLE = re.compile(rb"[\t\n\r -~]{16,}")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


class Redactor:
    """Redacting twice changes nothing, and JSON stays valid at any depth. It can be sent to another process.

    The rule set is loaded when the first text is searched.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        own = {**policy.own.patterns, **({LISTED: "|".join(map(re.escape, policy.values))} if policy.values else {})}
        self._patterns = {kind: re.compile(pattern) for kind, pattern in own.items()}

    @classmethod
    def for_store(cls, store: Store) -> Self:
        return cls(read_policy(store))

    @cached_property
    def version(self) -> str:
        """Differs whenever the same text could be redacted in another way."""
        return self.policy.version()

    def text(self, text: str) -> str:
        return self.value(text)

    def value(self, value: T) -> T:
        """Decoded JSON, its keys included. What holds no secret is returned itself, and nothing is changed in place."""
        return self.values([value])[0]

    def values(self, values: Sequence[T]) -> list[T]:
        """As :meth:`value` for each, and several times quicker."""
        return list(self.stream(values))

    def stream(self, values: Iterable[T]) -> Iterator[T]:
        """Reads a little ahead. If ``values`` fails, all that came before is given first."""
        remaining, size = iter(values), _BATCH_CHARACTERS
        while size >= _BATCH_CHARACTERS:
            batch, strings, size = [], [], 0
            try:
                for value in remaining:
                    batch.append(value)
                    strings.append(own := _strings(value))
                    if (size := size + sum(map(len, own)) + _VALUE_CHARACTERS) >= _BATCH_CHARACTERS:
                        break
            except Exception:
                yield from self._batch(batch, strings)
                raise
            yield from self._batch(batch, strings)

    def blob(self, data: bytes) -> bytes:
        """Of what is not text, only the stretches that read as text are searched."""
        try:
            return self.text(data.decode()).encode()
        except UnicodeDecodeError:
            return _PRINTABLE.sub(lambda run: self.text(run[0].decode()).encode(), data)

    def _batch(self, values: Sequence[T], strings: Sequence[list[str]]) -> list[T]:
        distinct = dict.fromkeys(chain.from_iterable(strings))
        hints = rules.suspects(list(distinct)) if distinct else ()
        suspects = {text for text, stretch in hints if stretch is None or _announces(text) or any(_named(stretch))}
        if self._patterns:
            suspects.update(filter(self._may_match, distinct))
        finder = _Secrets(self.policy, self._patterns, distinct, suspects)
        telling = {text for text in suspects if _announces(text) or finder.find(text)}
        suspects &= telling
        return [
            value if telling.isdisjoint(own) else self._redacted(value, finder)
            for value, own in zip(values, strings, strict=True)
        ]

    def placeholder(self, found: Found) -> str:
        secret = found.secret
        if found.kind == names.PRIVATE_KEY:
            # The same key has the same id whether it is indented, numbered or in a patch.
            secret = "".join(_KEY_LINE.findall(secret)).replace("+", "")[:256] or secret
        return f"{OPENING}{found.kind}:{self.policy.digest(secret.encode(errors='replace'), ID_BYTES)}]"

    def _may_match(self, text: str) -> bool:
        if "\x1b" in text:
            return True
        return any(pattern.search(each) for each in _readings(text) for pattern in self._patterns.values())

    def _redacted(self, value: T, finder: Finder) -> T:
        is_json = not isinstance(value, str)
        text = original = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        # A placeholder can change how its surroundings read.
        while found := finder.find(text, is_json=is_json):
            text = replaced(text, found, self.placeholder)
            if again := {each.secret: each.kind for each in found if _is_repeated(each.secret, text)}:
                text = replaced(text, _Repeats(again).find(text, is_json=is_json), self.placeholder)
        redacted: Any = json.loads(text) if is_json else text
        return value if text is original else redacted


class _Secrets(Finder):
    def __init__(
        self, policy: Policy, patterns: Mapping[str, re.Pattern[str]], screened: Mapping[str, None], suspects: set[str]
    ) -> None:
        self._own, self._patterns, self._screened, self._suspects = policy.own, patterns, screened, suspects

    def is_clean(self, text: str) -> bool:
        return text in self._screened and text not in self._suspects

    def in_plain(self, text: str, key: str) -> Iterable[Found]:
        text, taken = _masked(text)
        own = () if _is_structure(key, text) else self._by_patterns(text)
        spans = chain(own, rules.in_text(text), _named(text))
        found = [
            Found(start, end, kind, text[start:end], breaks="".join(_BREAK.findall(text, start, end)))
            for start, end, kind in spans
            if _BREAK.sub("", text[start:end]) and "\x01" not in taken[start:end]
        ]
        return self._not_allowed(found)

    def under_name(self, value: str, kind: str, *, direct: bool) -> Found | None:
        if not direct and judging.is_id(value):
            return None
        return self._whole(value, judging.within(value, (0, len(value), kind), literal=direct))

    def under_other_name(self, value: str, key: str) -> Found | None:
        spans, shift = cues.in_text(f"{key}={value}") if cues.is_vague_name(key) else (), len(key) + 1
        return self._whole(value, next(((0, end - shift, kind) for start, end, kind in spans if start == shift), None))

    def _whole(self, value: str, span: names.Span | None) -> Found | None:
        found = [Found(*span, value[span[0] : span[1]])] if span and not PLACEHOLDER.search(value) else []
        if found and (self._own.allow or self._own.allow_kinds):
            others = (Found(*each, value[each[0] : each[1]]) for each in rules.in_text(value))
            found = self._not_allowed([*others, *found])
        return found[0] if found else None

    def _by_patterns(self, text: str) -> Iterator[names.Span]:
        for kind, pattern in self._patterns.items():
            for match in chain.from_iterable(map(pattern.finditer, _readings(text))):
                yield *match.span("secret" if "secret" in pattern.groupindex else 0), kind

    def _not_allowed(self, found: Iterable[Found]) -> list[Found]:
        own = self._own
        return [
            each
            for each in united(found)
            if each.kind not in own.allow_kinds and not any(re.fullmatch(one, each.secret) for one in own.allow)
        ]


class _Repeats(Finder):
    """Finds known secrets where nothing else gives them away."""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        self._kinds = kinds
        self._pattern = re.compile("|".join(map(re.escape, sorted(kinds, key=len, reverse=True))))

    def in_plain(self, text: str, key: str) -> Iterable[Found]:
        matches = () if _is_structure(key, text) else self._pattern.finditer(_masked(text)[0])
        return [Found(*match.span(), self._kinds[match[0]], match[0]) for match in matches]

    def under_name(self, value: str, kind: str, *, direct: bool) -> None:
        return None


def _strings(value: object) -> list[str]:
    """Its keys and texts. For a text that is JSON, those that it holds."""
    found: list[str] = []
    pending: list[Any] = [value]
    for each in pending:
        if type(each) is str:
            if each[:1] in _JSON_STARTS and (inner := decoded(each)):
                pending.append(inner)
            else:
                found.append(each)
        elif type(each) is dict:
            found += each
            pending += each.values()
        elif type(each) is list or type(each) is tuple:
            pending += each
    return found


def _named(text: str) -> Iterator[names.Span]:
    return chain(names.in_text(text, judging.judged), cues.in_text(text))


def _announces(text: str) -> bool:
    """Whether the string that follows it in JSON may be a secret."""
    if len(text) <= names.LONGEST_NAME and (names.credential_kind(text) or cues.is_vague_name(text)):
        return True
    return "PRIVATE KEY" in text[-40:]


def _readings(text: str) -> tuple[str, ...]:
    """In printed JSON that is not whole, an escaped line break is no letter."""
    return (text, _ESCAPED_SPACE.sub("  ", text)) if "\\" in text else (text,)


def _masked(text: str) -> tuple[str, str]:
    """The text with stars for its placeholders, and if it has any, with a control character for them."""
    if OPENING not in text:
        return text, ""
    marks = PLACEHOLDER.sub(lambda match: "\x01" * len(match[0]), text.replace("\x01", " "))
    return marks.replace("\x01", "*"), marks


def _is_structure(key: str, text: str) -> bool:
    if key == KEY_ITSELF:
        return bool(_FIELD.fullmatch(text))
    if _STRUCTURE.fullmatch(key):
        return bool(_WORD.fullmatch(text))
    return bool(_ID_KEY.search(key) and _ID.fullmatch(text))


def _is_repeated(secret: str, text: str) -> bool:
    return "\n" not in secret and judging.looks_random(secret) and secret in text
