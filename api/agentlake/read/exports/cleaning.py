"""Takes out of stored text what must not be shared. That comes before any text is cut short or styled."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from agentlake.config import open_store
from agentlake.read import Reader
from agentlake.read.entries import Stored
from agentlake.read.rendering.values import image_address

T = TypeVar("T")

#: Printed JSON and coloured output have letters just before a word.
_START = r"(?P<start>\\[nrt]|\x1b\[[0-9;]{0,40}[mK]|(?<![\w.%+\\-])|(?<=\\))"
_ADDRESS = re.compile(
    rf"{_START}(?P<address>(?!git@)[\w.%+-]{{1,64}}@(?![123]x\.)(?:[\w-]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}})\b"
)
_NAME = r"[\w.@$-]*\w"
_HOME = re.compile(
    # A name in Windows may have spaces, and agents spell a project's path with hyphens to name a folder after it.
    rf"(\b[A-Za-z]:(?:\\+|/)(?i:users)(?:\\+|/))(?:[\w.' -]{{1,40}}(?=[\\/])|{_NAME})"
    rf"|((?:(?<![\w.@-])|(?<=\\[nrt])|(?<=[\d\[][mK])|(?<=-[IL])|(?<=/var)|(?<=/usr))\\?/home\\?/|/Users\\?/){_NAME}"
    r"|((?:(?<![\w-])|(?<=\b[A-Z]-))-(?:home|Users)-|%2[Ff](?:home|Users)%2[Ff])\w+"
)


class Cleaner:
    def __init__(self, lake: Reader, *, redact: bool, anonymise: bool) -> None:
        self.anonymises = anonymise
        self._redactor = None
        self._numbers: dict[str, int] = {}
        if redact:
            from agentlake_ingest.redact import Redactor

            self._redactor = Redactor.for_store(open_store(lake.location))

    def values(self, values: Sequence[T]) -> list[T]:
        """Each is decoded JSON."""
        redacted = self._redactor.values(values) if self._redactor else values
        return [*map(self._anonymous, redacted)] if self.anonymises else [*redacted]

    def stored(self, rows: Sequence[Stored]) -> list[Stored]:
        """A raw record is kept only where it is all that an entry has. Otherwise just its images are."""
        texts: list[list[Any]] = [
            [
                [part.variant for part in each.parts],
                each.result and each.result.variant,
                each.content,
                None if each.parts else each.options,
            ]
            for each in rows
        ]
        return [
            Stored(
                [part._replace(variant=variant) for part, variant in zip(each.parts, variants, strict=True)],
                each.result and each.result._replace(variant=result),
                content,
                each.images if each.parts else record,
            )
            for each, (variants, result, content, record) in zip(rows, self.values(texts), strict=True)
        ]

    def _anonymous(self, value: Any) -> Any:
        if image_address(value):
            return value
        if isinstance(value, dict):
            return {self._anonymous(key): self._anonymous(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(self._anonymous, value)]
        if not isinstance(value, str):
            return value
        value = _HOME.sub(lambda found: f"{found[found.lastindex or 0]}user", value)
        return _ADDRESS.sub(self._stand_in, value) if "@" in value else value

    def _stand_in(self, found: re.Match[str]) -> str:
        """An address has one number throughout an export, so that people can still be told apart."""
        number = self._numbers.setdefault(found["address"].lower(), len(self._numbers) + 1)
        return f"{found['start']}person{number}@example.com"
