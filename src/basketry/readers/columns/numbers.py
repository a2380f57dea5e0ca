"""Numbers as people write them: 1.234,50 €, $1,234.50, (3) and 3-."""

from collections.abc import Sequence

import polars as pl

from basketry.readers.columns.column import Column, is_missing
from basketry.readers.columns.names import is_identifier

LARGEST = 1e15
CURRENCY = r"(?i)(?:\b(?:r|us|nt|ca?|au?|nz|hk))?\p{Sc}|^(?:CODES)\.?|(?:CODES)\.?$".replace(
    "CODES", "usd|eur|gbp|chf|cad|aud|nzd|jpy|cny|inr|sek|nok|dkk|pln|czk|brl|mxn|zar|kr|rs|zł"
)


def _spelled_with(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return rf"^[-+]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?$"


def _readings(column: Column) -> tuple[pl.Series, dict[str, pl.Series]]:
    """Which values are filled in, and what they mean under each decimal mark."""
    if column.values.dtype.is_numeric() or column.values.dtype == pl.Boolean:
        numbers = column.values.cast(pl.Float64)
        return numbers.is_not_null(), {".": numbers, ",": numbers}
    text = column.text()
    bare = (
        text.str.normalize("NFKC")
        .str.replace_all(CURRENCY, "")
        .str.replace_all(r"[\s'’]", "")
        .str.replace(r"[−–]", "-")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    )
    readings = {}
    for decimal, group in (".,", ",."):
        plain = bare.str.replace_all(group, "", literal=True).str.replace(",", ".", literal=True)
        misspelt = ~bare.str.contains(_spelled_with(decimal)).fill_null(False)
        readings[decimal] = plain.cast(pl.Float64, strict=False).set(misspelt, None)
    return ~is_missing(text), readings


def _marks(readings: dict[str, pl.Series]) -> list[str]:
    """The decimal marks without which some value makes no sense."""
    return [mark for mark, other in (".,", ",.") if (readings[mark].is_not_null() & readings[other].is_null()).any()]


def parse_numbers(columns: Sequence[Column], decimal: str | None = None) -> list[pl.Series]:
    """Each column's values as floats. A column settles its own decimal mark, or else the others settle it."""
    read = [_readings(column) for column in columns]
    shown = {mark for _, readings in read for mark in _marks(readings)}
    parsed = []
    for column, (filled, readings) in zip(columns, read, strict=True):
        marks = [decimal] if decimal else _marks(readings) or sorted(shown)
        if len(marks) == 1:
            column.habits["decimal"] = marks[0]
        elif not marks and "decimal" in column.habits:
            marks = [column.habits["decimal"]]
        differ = readings["."] != readings[","]
        if len(marks) != 1:
            doubt = differ if marks or column.table.semicolons else differ & column.text().str.contains(",")
            column.refuse(doubt, "whose mark may set off decimals or thousands: add --decimal . or --decimal ,")
        numbers = readings[marks[0]] if len(marks) == 1 else readings["."].fill_null(readings[","])
        column.refuse(filled & numbers.is_null(), "which is not a number: mend it, or name another with --column")
        column.refuse(numbers.abs() > LARGEST, "which is too large: mend it, or name another with --column")
        parsed.append(numbers)
    return parsed


def typed(column: Column, decimal: str | None = None) -> pl.Series:
    """The values of a column without a role: numbers if all are, unless they are ids or codes; else as they came."""
    values = column.values
    if values.dtype.is_numeric() and is_identifier(column.name):
        return values.cast(pl.String).str.replace(r"\.0+$", "")
    if values.dtype != pl.String:
        return values.cast(pl.Float64) if values.dtype == pl.Decimal else values
    text = column.text()
    filled, readings = _readings(column)
    marks = [decimal] if decimal else _marks(readings) or ["," if column.table.semicolons else "."]
    numbers = readings[marks[0]]
    is_code = is_identifier(column.name) or text.str.contains(r"^(0[0-9]|\+[0-9 ]{8})").any()
    if is_code or not filled.any() or (filled & numbers.is_null()).any() or (numbers.abs() > LARGEST).any():
        return text.set(~filled & ~text.is_in(["NA", "None", "none", "NONE"]).fill_null(False), None)
    return numbers.cast(pl.Int64) if (numbers == numbers.floor()).all() else numbers
