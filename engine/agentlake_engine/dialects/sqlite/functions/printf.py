"""printf and format. The format is taken apart here, since DuckDB's printf neither converts nor rounds alike."""

import re
from collections.abc import Iterator

from agentlake_engine.dialects.sqlite.conversions import as_integer, as_real, as_text
from agentlake_engine.dialects.sqlite.functions.numbers import rounded
from agentlake_engine.dialects.sqlite.functions.registry import constant_text, function
from agentlake_engine.dialects.sqlite.values import NULL, TEXT, Value, constant, let, typed
from agentlake_engine.errors import UnsupportedError
from agentlake_engine.sql.text import literal

_PIECE = re.compile(
    r"[^%]+|%\Z|%(?P<flags>[-+ 0#,!]*)(?P<width>\d+|\*)?(?:\.(?P<precision>\*|\d*))?l{0,2}(?P<kind>.?)", re.DOTALL
)
_UNSIGNED = "(({})::HUGEINT & 18446744073709551615)::UBIGINT"


@function("printf", "format", folds=False)
def printf(template: Value = NULL, *arguments: Value) -> Value:
    if not template.classes or not (text := constant_text(template, "the format of printf()")):
        return NULL
    remaining = iter(arguments)
    return typed(TEXT, f"concat({', '.join(_piece(piece, remaining) for piece in _PIECE.finditer(text))})")


def _piece(piece: re.Match[str], arguments: Iterator[Value]) -> str:
    if piece["kind"] is None:
        return literal(piece[0])
    kind, flags = piece["kind"], piece["flags"]
    width, precision = (_count(piece[name], arguments) for name in ("width", "precision"))
    value = constant("%") if kind == "%" else next(arguments, NULL)
    if kind and kind in "%szcqQw":
        return _padded(_text(kind, flags, precision, value), flags.replace("0", ""), width)
    if kind and kind in "diuxXofeEgG" and not set(flags) & set("#!"):
        return _number(kind, flags, width, precision, value)
    raise UnsupportedError(
        f"printf() cannot write {piece[0]}", hint="Use %d, %s, %f, %e, %g, %x, %o, %c, %q, %Q or %w, without # and !."
    )


def _count(written: str | None, arguments: Iterator[Value]) -> str | None:
    if written == "*":
        return f"abs(coalesce({as_integer(next(arguments, NULL))}, 0))"
    return None if written is None else str(int(written[:9] or 0))


def _text(kind: str, flags: str, precision: str | None, value: Value) -> str:
    text = as_text(value)
    if kind == "c":
        return f"repeat(coalesce(nullif(left({text}, 1), ''), chr(0)), greatest({precision or 1}, 1))"
    if precision is not None and kind != "%":
        text = f"left({text}, {precision})" if "!" in flags else f"sqlite_left_bytes({text}, {precision})"
    if kind == "Q":
        return f"coalesce('''' || replace({text}, '''', '''''') || '''', 'NULL')"
    if kind in "qw":
        mark = literal("'" if kind == "q" else '"')
        return f"coalesce(replace({text}, {mark}, {mark} || {mark}), '(NULL)')"
    return f"coalesce({text}, '')"


def _number(kind: str, flags: str, width: str | None, precision: str | None, value: Value) -> str:
    whole = kind in "diuxXo"

    def write(number: str) -> str:
        plus = "+" if "+" in flags else " " if " " in flags else ""
        sign = "''" if kind in "uxXo" else f"if({number} < 0, '-', '{plus}')"
        digits = _integer_digits(kind, number) if whole else _real_digits(kind, precision or "6", number)
        fills = width and "0" in flags and (whole or "-" not in flags)
        if least := [*([f"{width} - strlen({sign})"] if fills else []), *([precision] if whole and precision else [])]:
            digits = let(
                lambda held: f"lpad({held}, greatest(strlen({held}), {', '.join(least)})::INTEGER, '0')", digits
            )
        return f"{sign} || {f'sqlite_thousands({digits})' if ',' in flags and kind in 'diuf' else digits}"

    return _padded(let(write, f"coalesce({as_integer(value) if whole else as_real(value)}, 0)"), flags, width)


def _integer_digits(kind: str, number: str) -> str:
    if kind in "di":
        return f"ltrim({number}::VARCHAR, '-')"
    return f"printf('%{kind.replace('u', 'd')}', {_UNSIGNED.format(number)})"


def _real_digits(kind: str, precision: str, number: str) -> str:
    if not precision.isdigit():
        raise UnsupportedError(
            f"printf() needs a constant precision for %{kind}", hint=f"Write it out, as in %.2{kind}."
        )
    size = f"abs({number})"
    if kind == "f":
        return f"sqlite_fixed({rounded(size, int(precision))}, {precision})"
    # SQLite rounds a half upwards, and DuckDB to the even digit.
    return f"replace(printf('%.{precision}{kind}', nextafter({size}, if({size} = 0, 0, 'inf'::DOUBLE))), 'inf', 'Inf')"


def _padded(text: str, flags: str, width: str | None) -> str:
    if width is None:
        return text

    def pad(held: str) -> str:
        padding = f"repeat(' ', {width} - {'length' if '!' in flags else 'strlen'}({held}))"
        return f"({held} || {padding})" if "-" in flags else f"({padding} || {held})"

    return let(pad, text)
