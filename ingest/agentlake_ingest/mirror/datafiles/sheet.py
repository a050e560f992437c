"""What the readers of data files give, and the decoding that those of text share."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import IO, NamedTuple

from agentlake_engine.limits import Limits
from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import Notice

#: DuckDB's types. A date is given in days since 1970, and a time in microseconds.
BOOLEAN, DATE, LOCAL_TIME, MOMENT = "BOOLEAN", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"

_SAMPLE_BYTES = 128 << 10
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
#: A few accented names do not tell the Latin code pages apart. Whole words of another script do tell its own.
_WESTERN, _OTHER_SCRIPTS = ("cp1252",), ("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030")
_OTHER_SCRIPT = re.compile(rb"[\x81-\xff]{4}|(?:[\x81-\x9f][\x40-\xff]){3}")
_SAVE_AS_UTF8 = "Save the file as UTF-8."


class UnclearError(Exception):
    """The file cannot be read as a table without guessing."""

    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(cause)
        self.hint = hint


class Sheet(NamedTuple):
    #: Each name as the file has it, with DuckDB's type. Without a type, the values decide as they do in SQLite.
    columns: Sequence[tuple[str, str | None]]
    rows: Iterable[Sequence[object]]

    def distinct_names(self, notices: list[Notice]) -> list[str]:
        given = [" ".join(name.replace("\0", " ").split()) for name, _ in self.columns]
        names: dict[str, str] = {}
        taken = set(map(folded_name, given))
        for at, name in enumerate(given, 1):
            if not name or folded_name(name) in names:
                stem, number = (name, 2) if name else ("column", at)
                while folded_name(f"{stem}_{number}") in taken:
                    number += 1
                name = f"{stem}_{number}"
                taken.add(folded_name(name))
                notices.append(Notice(place=name, message=f"named so, since column {at} has no name of its own"))
            names[folded_name(name)] = name
        return list(names.values())


class Text:
    """A file's lines, as often as they are wanted."""

    def __init__(self, file: IO[bytes], limits: Limits, notices: list[Notice]) -> None:
        import chardet

        self._file, self._limits = file, limits
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
        legacy = _OTHER_SCRIPTS if _OTHER_SCRIPT.search(sample) else _WESTERN
        found = chardet.detect(sample, include_encodings=_UNICODE + legacy, no_match_encoding=legacy[0])["encoding"]
        self._encoding = found or "utf-8"
        if not self._encoding.lower().startswith("utf"):
            line = next((at for at, line in enumerate(self, 1) if not line.isascii()), None)
            message = f"not UTF-8, and so read as {self._encoding}; if letters are wrong, save the file as UTF-8"
            notices.append(Notice(place="", line=line, message=message))

    def __iter__(self) -> Iterator[str]:
        try:
            yield from self._lines("strict")
        except UnicodeError:
            line = next((at for at, line in enumerate(self._lines("replace"), 1) if "\ufffd" in line), 1)
            raise UnclearError(f"line {line} is not text in {self._encoding}", _SAVE_AS_UTF8) from None

    def _lines(self, errors: str) -> Iterator[str]:
        """Only one reading is under way at a time, but one that was given up may be closed at any later time."""
        most = self._limits.max_line_bytes
        with open(self._file.fileno(), "rb", closefd=False) as raw:
            raw.seek(0)
            text = io.TextIOWrapper(raw, self._encoding, errors, newline="")
            for at, line in enumerate(iter(partial(text.readline, most + 1), ""), 1):
                if len(line) > most:
                    error = self._limits.exceeded("max_line_bytes", f"line {at}")
                    raise UnclearError(error.message, error.hint)
                yield line
