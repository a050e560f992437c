"""Finds the type of a column of text. It is a number or a time only if all its cells are, in exactly one reading."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from agentlake_engine.schema.declaring import TEXT
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.mirror.datafiles.sheet import BOOLEAN, DATE, LOCAL_TIME, MOMENT

#: A longer whole number is an id, which a spreadsheet or a browser would round.
MOST_WHOLE_DIGITS = 15
_MOST_DIGITS = 17
#: The first cells of a column of text tell whether it was meant to be something else.
_SAMPLE_CELLS = 20
_YEAR = re.compile(r"\b\d{4}\b")
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


class Form(NamedTuple):
    """A way of writing values. ``read`` raises ValueError for a cell that is written otherwise."""

    type: str
    read: Callable[[str], object]


def _number(point: str, thousands: str) -> list[Form]:
    """A leading zero or plus sign marks a code or a telephone number, and ``12e34`` may be hexadecimal."""
    # Four groups with points between them may be a network address.
    group, most = rf"(?:[{thousands}]\d{{3}})", 4 if point == "." else 2
    grouped = rf"|[1-9]\d{{0,2}}(?:{group}{{1,{most}}}|{group}+(?=[{point}]))" if thousands else ""
    pattern = re.compile(rf"(-?)(0|[1-9]\d*{grouped})?(?:[{point}](\d+))?([eE][-+]\d+|(?<=\d)[eE]\d+)?", re.ASCII)

    def read(cell: str, *, whole: bool) -> int | float:
        if not (found := pattern.fullmatch(cell)) or not (found[2] or found[3]):
            raise ValueError
        sign, digits, fraction, exponent = found.groups("")
        digits = digits if digits.isdigit() else re.sub(r"\D", "", digits)
        if not fraction and not exponent and len(digits) <= MOST_WHOLE_DIGITS:
            return int(sign + digits) if whole else float(sign + digits)
        if whole or not (fraction or exponent[1:2] in ("-", "+")) or len((digits + fraction).strip("0")) > _MOST_DIGITS:
            raise ValueError
        if math.isinf(value := float(f"{sign}{digits}.{fraction}{exponent}")):
            raise ValueError
        return value

    return [Form("BIGINT", partial(read, whole=True)), Form("DOUBLE", partial(read, whole=False))]


def _boolean(cell: str) -> bool:
    return bool(("false", "true").index(cell.lower()))


def _stored(kind: str, moment: datetime) -> int:
    if kind == DATE:
        return (moment - _EPOCH).days
    return (moment - _EPOCH.replace(tzinfo=moment.tzinfo and UTC)) // _MICROSECOND


def _iso(kind: str, clock: str) -> Form:
    pattern = re.compile(rf"\d{{4}}-\d\d-\d\d{clock}", re.ASCII)
    return Form(kind, lambda cell: _stored(kind, datetime.fromisoformat(cell if pattern.fullmatch(cell) else "")))


def _written(kind: str, patterns: Sequence[str], cell: str) -> int:
    if not _YEAR.search(cell):
        raise ValueError
    for pattern in patterns[:-1]:
        try:
            return _stored(kind, datetime.strptime(cell, pattern))
        except ValueError:
            continue
    return _stored(kind, datetime.strptime(cell, patterns[-1]))


_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DAYS = (
    *(("%Y/%m/%d",), ("%d/%m/%Y",), ("%m/%d/%Y",), ("%d.%m.%Y",), ("%d-%m-%Y",), ("%m-%d-%Y",)),
    ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
)
ISO_TIMES = (_iso(DATE, ""), _iso(LOCAL_TIME, f"({_CLOCK})?"), _iso(MOMENT, rf"{_CLOCK}(Z|[-+]\d\d(:?\d\d)?)"))
_TIMES = (
    *ISO_TIMES,
    *(Form(DATE, partial(_written, DATE, days)) for days in _DAYS),
    *(Form(LOCAL_TIME, partial(_written, LOCAL_TIME, [d + c for d in days for c in _CLOCKS])) for days in _DAYS),
)
#: Not the plain space, which parts the digits of telephone numbers.
_SPACES = "\u00a0\u202f'’"
_PLAIN, _WITH_COMMAS, _DECIMAL_COMMA = _number(".", ""), _number(".", f",{_SPACES}"), _number(",", f".{_SPACES}")


def is_number(cell: str) -> bool:
    return any(_read(forms[-1], cell) is not None for forms in (_WITH_COMMAS, _DECIMAL_COMMA))


def _read(form: Form, cell: str) -> object:
    try:
        return form.read(cell)
    except (ValueError, OverflowError):
        return None


class Survey:
    """Takes the cells of one column, and keeps the forms that have fitted them all."""

    def __init__(self, forms: Sequence[Form], preferred: Sequence[Form] = (), doubtful: Sequence[Form] = ()) -> None:
        """A ``preferred`` form wins a dispute, and a ``doubtful`` one is not taken even without one."""
        self._forms, self._preferred, self._doubtful = list(forms), preferred, doubtful
        #: The first line that has both one value and another, for each pair of forms.
        self._disputed: dict[tuple[Form, Form], int] = {}
        self._misfit: int | None = None
        self._all, self._first = forms, list[str]()

    @property
    def is_empty(self) -> bool:
        return not self._first

    @classmethod
    def of_delimited(cls, separator: str) -> "Survey":
        """Beside semicolons ``1.234`` may be over a thousand, and beside commas ``"1,2"`` may be a list."""
        forms = [*_PLAIN, *_WITH_COMMAS, *_DECIMAL_COMMA, Form(BOOLEAN, _boolean), *_TIMES]
        return cls(forms, () if separator == ";" else _PLAIN, _DECIMAL_COMMA if separator == "," else ())

    def add(self, cell: str, line: int) -> None:
        if len(self._first) < _SAMPLE_CELLS:
            self._first.append(cell)
        if not self._forms:
            return
        if cell.isascii() and cell.isdigit() and self._forms[0] is _PLAIN[0] and _read(_PLAIN[0], cell) is not None:
            # The most common cell means the same in every form of number.
            self._forms = [form for form in self._forms if form.type in ("BIGINT", "DOUBLE")]
        else:
            self._narrow(cell, line)

    def _narrow(self, cell: str, line: int) -> None:
        values = {form: value for form in self._forms if (value := _read(form, cell)) is not None}
        if len(set(values.values())) > 1:
            for pair in ((one, other) for one in values for other in values if values[one] != values[other]):
                self._disputed.setdefault(pair, line)
        self._forms, self._misfit = list(values), line

    def form(self, name: str, notices: list[Notice]) -> Form:
        forms = [] if self.is_empty else [form for form in self._forms if form in self._preferred] or self._forms
        if not forms:
            typed = [cell for cell in self._first if any(_read(form, cell) is not None for form in self._all)]
            if 2 * len(typed) > len(self._first):
                message = "kept as text: most cells are numbers, truth values or times, but this one is unlike them"
                notices.append(Notice(place=name, line=self._misfit, message=message))
            return Form(TEXT, str)
        chosen = forms[0]
        rivals = (form for form in forms if chosen.type != DATE or form.type == DATE)
        if lines := [self._disputed[chosen, form] for form in rivals if (chosen, form) in self._disputed]:
            what = "a comma or point may mark thousands or a fraction"
            what = "the day or the month may come first" if chosen.type in (DATE, LOCAL_TIME) else what
            notices.append(Notice(place=name, line=min(lines), message=f"kept as text: {what}"))
            return Form(TEXT, str)
        if chosen in self._doubtful:
            notices.append(Notice(place=name, message="kept as text: a comma may mark a fraction or a list"))
            return Form(TEXT, str)
        return chosen
