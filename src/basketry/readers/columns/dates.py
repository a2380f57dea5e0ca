"""Dates in text. The whole column decides which number is the day; where it cannot, the user must."""

import re
from datetime import date

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.coder import encode
from basketry.readers.columns.column import Column
from basketry.readers.columns.names import words

MONTHS = [
    "january januar janvier janv enero ene januari",
    "february februar fevrier fevr febrero februari",
    "march marz mrz mars marzo maart mrt",
    "april avril avr abril abr",
    "may mai mayo mei",
    "june juni juin junio",
    "july juli juillet juil julio",
    "august aout agosto ago augustus",
    "september septembre sept septiembre",
    "october oktober okt octobre octubre",
    "november novembre noviembre",
    "december dezember dez decembre diciembre dic",
]
MONTH = {name: number for number, names in enumerate(MONTHS, 1) for name in [*names.split(), names[:3]]}
FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|de|t|[年月日]")
EPOCH = date(1970, 1, 1).toordinal()
NOT_A_DATE = "which is not a date: mend it, add --date-format, or add --column time=NAME (time= for none)"


def parse_dates(column: Column, text: pl.Series) -> pl.Series:
    """Days since 1970 for each of the column's values, whose date part is `text`."""
    distinct, codes = encode(text)
    parts = [_parts(one or "") for one in distinct]
    filled = text.is_not_null()
    readings = {
        order: pl.Series([_day(one, order) for one in parts], dtype=pl.Int64).gather(codes)
        for order in ("dmy", "mdy", "ymd")
    }
    column.refuse(filled & pl.DataFrame(readings).select(pl.all_horizontal(pl.all().is_null())).to_series(), NOT_A_DATE)
    fitting = {order: days for order, days in readings.items() if not (filled & days.is_null()).any()}
    if not fitting:
        day_first, month_first = (column.example(filled & readings[order].is_null()) for order in ("mdy", "dmy"))
        raise BasketryError(
            f"Column {column.name} of {column.table.name} has both {day_first} and {month_first}: "
            "write all its dates in one way."
        )
    if (usual := column.habits.get("date_order")) in fitting:
        return fitting[usual]
    # Nearly every 25/12/23 could also be year-first, which is only worth a question if it draws the dates closer.
    if "ymd" in fitting and any(_span(days) <= _span(fitting["ymd"]) for o, days in fitting.items() if o != "ymd"):
        del fitting["ymd"]
    first, *others = fitting.values()
    for other in others:
        if (differ := first != other).any():
            formats = " or ".join(f"--date-format {_format(text.filter(differ)[0], order)!r}" for order in fitting)
            column.refuse(differ, f"and none of its dates shows which number is the day: add {formats}")
    if len(fitting) == 1 and any(not days.equals(first) for days in readings.values()):
        column.habits["date_order"] = next(iter(fitting))
    return first


def _parts(text: str) -> list[str]:
    """The three parts of a date, or fewer if it is none."""
    if re.fullmatch(r"(19|20)[0-9]{6}", text):
        return [text[:4], text[4:6], text[6:]]
    found = re.findall(r"[0-9]+|[^\W\d]+", " ".join(words(text.lower())))
    return [part for part in found if not FILLER.fullmatch(part)]


def _day(parts: list[str], order: str) -> int | None:
    if len(parts) != 3:
        return None
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0] in MONTH:
        order = "mdy"
    elif parts[1] in MONTH and order == "mdy":
        return None
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    try:
        century = {2: 1900 if int(year) > 68 else 2000, 4: 0}[len(year)]
        return date(century + int(year), MONTH.get(month) or int(month), int(day)).toordinal() - EPOCH
    except (KeyError, ValueError, OverflowError):
        return None


def _span(days: pl.Series) -> int:
    return int(days.max() or 0) - int(days.min() or 0)  # type: ignore[arg-type]


def _format(example: str, order: str) -> str:
    letters = iter(order)

    def directive(part: re.Match[str]) -> str:
        letter = next(letters, "")
        return "%b" if part[0].isalpha() else "%Y" if len(part[0]) == 4 else f"%{letter}"

    return re.sub(r"[0-9]+|[A-Za-z]{3}", directive, example)
