"""Reads JSON, and the values in it, without trusting their shape."""

import json
import math
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import orjson

from agentlake_engine.errors import LimitError
from agentlake_engine.limits import Limits
from agentlake_ingest.formats.records import Json

#: orjson writes no more than 255 levels, and a stored record is wrapped in a few.
_WRITABLE_DEPTH = 248
_COPYABLE_BYTES = 1 << 15
_SURROGATE = re.compile("[\ud800-\udfff]")
_DIGITS = re.compile(r"-?[0-9]{1,20}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_YEAR_10000 = 253_402_300_800_000_000
#: Larger whole numbers are not counts of anything, and their sums would overflow.
_LARGEST_COUNT = 1 << 48

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
#: An id with this much randomness names one thing everywhere. ``call_1`` does not.
RANDOM_ID = re.compile(rf"(?=[A-Za-z]*\d|[a-z\d]*[A-Z])[A-Za-z0-9]{{20}}|{UUID.pattern}")


class UnreadableError(ValueError):
    """Text that cannot be stored as JSON. The message says why."""

    def __init__(self, why: str, *, could_be_unfinished: bool = False) -> None:
        super().__init__(why)
        self.could_be_unfinished = could_be_unfinished


def parse_json(text: str | bytes, limits: Limits) -> Any:
    """The value, in a form that orjson can write. Raises :class:`UnreadableError`."""
    depth = min(limits.max_json_depth, _WRITABLE_DEPTH)
    try:
        try:
            value = orjson.loads(text)
        except orjson.JSONDecodeError:
            value = _parse_leniently(text if isinstance(text, str) else text.decode(errors="replace"))
        if len(text) <= 2 * depth or _has_few_brackets(text, depth) or not _is_deeper(value, depth):
            return value
    except RecursionError:
        pass
    except ValueError:
        raise UnreadableError("not valid JSON", could_be_unfinished=True) from None
    if depth < limits.max_json_depth:
        raise UnreadableError(f"JSON nested more than {depth} deep cannot be stored")
    raise UnreadableError(in_one_line(limits.exceeded("max_json_depth", "the JSON's nesting")))


def parse_object(text: str | bytes, limits: Limits) -> Json:
    value = parse_json(text, limits)
    if type(value) is not dict:
        raise UnreadableError("not a JSON object")
    return value


def json_or_text(value: Any, limits: Limits) -> Any:
    """For a field that usually holds JSON in a string."""
    try:
        return parse_json(value, limits) if type(value) is str else value
    except UnreadableError:
        return value


def in_one_line(error: LimitError) -> str:
    return f"{error.message} ({(error.hint or '').rstrip('.')})"


def _parse_leniently(text: str) -> Any:
    """Takes what orjson refuses: lone surrogates, raw control characters, and numbers that no double holds."""
    value = json.loads(text, strict=False, parse_constant=str, parse_float=_finite, parse_int=_whole)
    return orjson.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def _finite(digits: str) -> float | str:
    return number if math.isfinite(number := float(digits)) else digits


def _whole(digits: str) -> float | str:
    return int(digits) if len(digits) <= 20 else _finite(digits)


def _has_few_brackets(text: str | bytes, most: int) -> bool:
    """Spares nearly every line the walk. ``replace`` finds a byte twice as fast as ``count`` does."""
    if not isinstance(text, bytes) or len(text) > _COPYABLE_BYTES:
        return False
    return 2 * len(text) - len(text.replace(b"{", b"")) - len(text.replace(b"[", b"")) <= most


def _is_deeper(value: Any, depth: int) -> bool:
    level = [value] if type(value) is dict or type(value) is list else []
    while level and depth:
        depth -= 1
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


def json_text(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def as_text(value: object) -> str | None:
    """The value if it is text and not empty."""
    return value if type(value) is str and value else None


def as_object(value: object) -> Json:
    return value if type(value) is dict else {}


def as_list(value: object) -> list[Any]:
    return value if type(value) is list else []


def as_objects(value: object) -> list[Json]:
    """The objects of a list."""
    return [each for each in as_list(value) if type(each) is dict]


def as_int(value: object) -> int | None:
    """Some proxies, and any text column, hold numbers as their digits."""
    if type(value) is str and _DIGITS.fullmatch(value):
        value = int(value)
    if (type(value) is int or type(value) is float) and -_LARGEST_COUNT < value < _LARGEST_COUNT:
        return round(value)
    return None


def as_count(value: object) -> int:
    if type(value) is int and 0 <= value < _LARGEST_COUNT:
        return value
    return max(as_int(value) or 0, 0)


def as_known_count(value: object) -> int | None:
    """None where nothing is recorded."""
    return None if as_int(value) is None else as_count(value)


def as_dollars(value: object) -> float | None:
    return float(value) if (type(value) is int or type(value) is float) and 0 <= value < _LARGEST_COUNT else None


def dig(value: Any, *keys: str) -> Any:
    """The value under those keys, or None."""
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def present(**fields: Any) -> Json:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}


def words(text: str) -> frozenset[str]:
    """For a long list of names."""
    return frozenset(text.split())


def path_text(path: os.PathLike[str] | str) -> str:
    """A file's name need not be valid Unicode."""
    return os.fsencode(path).decode(errors="replace")


def folders_of(text: str) -> list[str]:
    """An absolute path of any system, and the folders above it. Other text has none."""
    path = (PureWindowsPath if text[1:2] == ":" else PurePosixPath)(text if len(text) < 1000 else "")
    return list(map(str, (path, *path.parents))) if path.is_absolute() else []


def parse_time(value: object) -> int | None:
    """Microseconds since 1970, from ISO 8601 text. A time with no zone is in UTC."""
    if type(value) is not str:
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return _in_range(((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND)


def time_from_millis(value: object) -> int | None:
    """Ten digits are seconds, since no agent was at work in 1970."""
    millis = as_int(value)
    return None if millis is None else _in_range(millis * (1_000_000 if 10**9 <= millis < 10**10 else 1000))


def _in_range(micros: int) -> int | None:
    return micros if 0 <= micros < _YEAR_10000 else None
