"""Reads CSV and TSV as spreadsheets save them: with any separator, and titles, gaps and totals around the table."""

import csv
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from statistics import median_high
from typing import IO

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.mirror.datafiles.cells import Form, Survey, is_number
from agentlake_ingest.mirror.datafiles.sheet import Sheet, Text, UnclearError

#: The line on which a row starts, and its cells, trimmed and without the empty ones at the end.
Row = tuple[int, list[str]]

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20
#: Excel's way of stating the separator, on a line of its own.
_STATED = re.compile(r'"?sep=(.)"?\r?\n?')
_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)


def read_delimited(file: IO[bytes], usual: str, limits: Limits, notices: list[Notice]) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), min(limits.max_line_bytes, (1 << 31) - 1)))
    text = Text(file, limits, notices)
    stated = _STATED.fullmatch(next(iter(text), ""))
    separator = stated[1] if stated else max(usual + _SEPARATORS, key=lambda each: _evenness(text, each))
    start, names = _header(list(islice(_rows(text, separator), bool(stated), _SAMPLE_ROWS)), notices)

    def body(end: float = math.inf) -> Iterator[Row]:
        return (row for row in _rows(text, separator) if start < row[0] < end)

    width = _width(text, separator, start)
    names += [""] * (width - len(names))
    surveys, last = [Survey.of_delimited(separator) for _ in names], None
    for row in body():
        if len(row[1]) > width:
            cause = f"line {row[0]} has {len(row[1])} cells, but the names on line {start} are for {width}"
            raise UnclearError(cause, f"Put a cell that has a {separator!r} in quotes, or give its column a name.")
        _add(surveys, last)
        last = row
    end = last[0] if last and _is_total(last, body(last[0]), [each.form("", []) for each in surveys]) else math.inf
    if last and end == last[0]:
        notices.append(Notice(place="", line=last[0], message="left out: it holds the totals of the rows above"))
    else:
        _add(surveys, last)
    kept = [at for at, name in enumerate(names) if name or not surveys[at].is_empty]
    forms = {at: surveys[at].form(names[at], notices) for at in kept}
    return Sheet([(names[at], forms[at].type) for at in kept], (_values(cells, forms) for _, cells in body(end)))


def _records(text: Text, separator: str) -> Iterator[Row]:
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f"the row that starts on line {line} is not well formed: {error}"
        raise UnclearError(cause, "Close each quote at the end of its cell, and double a quote inside one.") from None


def _rows(text: Text, separator: str) -> Iterator[Row]:
    """Those that are not blank. Accents are composed, so that equal names are equal."""
    for line, record in _records(text, separator):
        cells = [unicodedata.normalize("NFC", cell.strip()) for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _evenness(text: Text, separator: str) -> tuple[int, int]:
    """How many of the first rows the separator cuts into equally many cells, and how many those are."""
    widths = Counter[int]()
    with suppress(UnclearError):
        for _, cells in islice(_records(text, separator), _SAMPLE_ROWS):
            widths[len(cells)] += any(map(str.strip, cells))
    cut = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
    return cut if cut[0] > 1 or cut[0] >= widths[1] else (0, 0)


def _header(rows: Sequence[Row], notices: list[Notice]) -> Row:
    """The first row, unless it is a title: one with few cells, or above a gap below which the rows are wider."""
    if not rows:
        raise UnclearError("it has no row of column names")
    widths, start = [len(cells) for _, cells in rows], 0
    usual = median_high(widths)
    for at, ((above, cells), (line, _)) in enumerate(pairwise(rows[:_MOST_TITLE_ROWS]), 1):
        is_sparse = start == at - 1 and len(cells) < usual and sum(map(bool, cells)) <= max(usual // 2, 1)
        if is_sparse or (line > above + 1 and max(widths[:at]) < widths[at] and _are_names(rows[at][1])):
            start = at
    line, names = rows[start]
    if start and not _are_names(names):
        cause = f"line {rows[0][0]} has too few cells for the column names, and line {line} does not look like them"
        raise UnclearError(cause, "Start the file with one name for each column.")
    if start:
        message = f"left out, as a title above the column names on line {line}"
        notices.append(Notice(place="", line=rows[0][0], message=message, count=start))
    elif any(map(is_number, names)):
        notices.append(Notice(place="", line=line, message="taken as the column names, although it has numbers"))
    return line, names


def _are_names(cells: Sequence[str]) -> bool:
    """Years and months may be among them, but seldom come first."""
    return not is_number(cells[0])


def _width(text: Text, separator: str, header: int) -> int:
    """Columns without a name count too."""
    return next(len(cells) for line, cells in _records(text, separator) if line == header)


def _add(surveys: Sequence[Survey], row: Row | None) -> None:
    for survey, cell in zip(surveys, row[1] if row else (), strict=False):
        if row and cell:
            survey.add(cell, row[0])


def _is_total(row: Row, above: Iterator[Row], forms: Sequence[Form]) -> bool:
    """A label alone does not prove it, since a team or a firm may be called Total."""
    if not _TOTAL.fullmatch(next(filter(None, row[1]))):
        return False
    numeric = {at: form for at, form in enumerate(forms) if form.type in ("BIGINT", "DOUBLE")}
    sums = [0.0] * len(numeric)
    for _, cells in above:
        sums = [total + float(str(value or 0)) for total, value in zip(sums, _values(cells, numeric), strict=True)]
    for (at, form), total in zip(numeric.items(), sums, strict=True):
        with suppress(ValueError, IndexError):
            if math.isclose(float(str(form.read(row[1][at]))), total, abs_tol=0.01):
                return True
    return False


def _values(cells: Sequence[str], forms: dict[int, Form]) -> list[object]:
    return [form.read(cells[at]) if at < len(cells) and cells[at] else None for at, form in forms.items()]
