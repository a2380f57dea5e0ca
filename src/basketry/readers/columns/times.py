"""From a time column, or a date and a time of day, to a clock and a whole number for each row."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from basketry.data.clock import DAY, HOUR, Clock
from basketry.errors import BasketryError
from basketry.readers.columns.coder import encode
from basketry.readers.columns.column import Column, by_distinct, in_parts, is_missing
from basketry.readers.columns.dates import NOT_A_DATE, parse_dates
from basketry.readers.columns.names import key, words
from basketry.readers.columns.zones import in_zone, offsets

NO_TIME = np.iinfo(np.int64).max
"""The time of a row that has none. It is above all others, so a minimum passes over it."""

TIME_OF_DAY = (
    r"(?i)(?:([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,][0-9]+)?)?\s*(?:([ap])\.?m\b\.?)?"
    r"|\b([0-9]{1,2})\s*([ap])\.?m\b\.?)"
    r"(?:\s*(?:z|utc|gmt|[a-z]{1,3}[sde]t|uhr)\b)?(?:\s*[-+][0-9]{1,2}(?::?[0-9]{2})?$)?"
)
FIRST_DAY, LAST_DAY = -25_202, 84_005  # 1901 to 2199
PLACEHOLDERS = [-719_162, -79_257, -25_569, -25_568, -25_567, 2_932_896]
"""Days that databases and spreadsheets write for "no date", such as 1900-01-01 and 9999-12-31."""
EXCEL_EPOCH = 25_569


def row_times(
    columns: list[Column], date_format: str | None, notes: list[str], zone: str | None = None
) -> tuple[Clock, np.ndarray]:
    """The clock, and each row's time or `NO_TIME`. A relative clock still counts from the data's own day zero."""
    if len(columns) > 2:
        columns = [_joined_date(columns[:3]), *columns[3:]]
    clock, values = parse_times(columns[0], date_format)
    time = columns[0].rows(values.fill_null(NO_TIME))
    if len(columns) > 1 and clock.has_gaps and not (values % DAY != 0).any():
        if (of_day := _time_of_day(columns[1])) is None:
            notes.append(f"Column {columns[1].name} holds no times of day, so only the dates are used.")
        else:
            np.add(time, columns[1].rows(of_day.fill_null(0)), out=time, where=time != NO_TIME)
    if zone is not None and (known := time != NO_TIME).any():
        if clock.has_dates and (time[known] % DAY).any():
            time[known] = in_zone(time[known], sum(one.rows(offsets(one))[known] for one in columns), zone)
        else:
            notes.append(f"Column {columns[0].name} has no dates with times of day, so --time-zone has no effect.")
    return clock, time


def parse_times(column: Column, date_format: str | None = None) -> tuple[Clock, pl.Series]:
    """The time that each value means, as the shop's wall clock showed it: an offset from UTC is left out."""
    values = column.values
    if date_format is None and "date_format" in column.habits:
        with suppress(BasketryError):  # This export writes them in another way.
            return parse_times(column, column.habits["date_format"])
    if values.dtype in (pl.Date, pl.Datetime):
        clock, time = Clock.CALENDAR, _seconds(values)
    elif date_format is None and (iso := _iso(values)) is not None:
        clock, time = Clock.CALENDAR, iso
    else:
        text = column.text()
        text = text.set(in_parts(text, is_missing) | text.str.starts_with("0000-00-00").fill_null(False), None)
        numbers = in_parts(text, lambda part: part.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
        if date_format is not None:
            clock, time = Clock.CALENDAR, _formatted(column, text.str.strip_suffix(".0"), date_format)
        elif numbers.null_count() == text.null_count():
            clock, time = _counted(column, numbers)
        else:
            dates, of_day = _split(column, text)
            clock, time = Clock.CALENDAR, parse_dates(column, dates) * DAY + of_day
    if clock.has_dates:
        time = time.set((time // DAY).is_in(PLACEHOLDERS).fill_null(False), None)
        column.refuse(~(time // DAY).is_between(FIRST_DAY, LAST_DAY), NOT_A_DATE)
    return clock, time


def _seconds(moments: pl.Series) -> pl.Series:
    if moments.dtype == pl.Datetime:
        moments = moments.dt.replace_time_zone(None)
    return moments.dt.epoch("s")


def _iso(values: pl.Series) -> pl.Series | None:
    """The quick way through the commonest spelling."""
    if values.dtype != pl.String:
        return None
    filled = values.filter(values.str.len_bytes() > 0)
    if not filled.len() or (filled.str.len_bytes() != 19).any() or filled[0][4] != "-":
        return None
    spelling = "%Y-%m-%dT%H:%M:%S" if "T" in filled[0] else "%Y-%m-%d %H:%M:%S"
    time = in_parts(values, lambda part: _seconds(part.str.to_datetime(spelling, strict=False, cache=False)))
    return time if time.count() == len(filled) else None


def _split(column: Column, text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each value's date, still as text, and its seconds since midnight."""
    clocks = in_parts(text, lambda part: part.str.extract(TIME_OF_DAY, 0))
    of_day = by_distinct(clocks, _clock_seconds)
    column.refuse(clocks.is_not_null() & of_day.is_null(), "whose time of day does not exist: mend it")
    dates = in_parts(text, lambda part: part.str.replace(TIME_OF_DAY, " "))
    return by_distinct(dates, lambda one: one.str.strip_chars_end(" ,T").str.strip_chars()).set(
        text.is_null(), None
    ), of_day.fill_null(0)


def _clock_seconds(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(TIME_OF_DAY).struct.unnest()
    hour, half = pl.coalesce("1", "5").cast(pl.Int64), pl.coalesce("4", "6").str.to_lowercase()
    minute, second = (pl.col(group).cast(pl.Int64).fill_null(0) for group in "23")
    hour = pl.when(half == "p").then(hour % 12 + 12).when(half == "a").then(hour % 12).otherwise(hour)
    seconds = hour * HOUR + minute * 60 + second
    return parts.select(pl.when(seconds <= DAY, minute < 60, second <= 60).then(seconds)).to_series()


def _formatted(column: Column, text: pl.Series, date_format: str) -> pl.Series:
    """Times in the user's format, which may leave out the time of day."""

    def parse(text: pl.Series) -> pl.Series:
        if date_format.endswith("%z"):
            text = text.str.replace(r"(Z|[-+][0-9]{2}:?[0-9]{2})$", "")
        spelling = date_format.removesuffix("%z").replace(".%f", "%.f").strip()
        try:
            return _seconds(text.str.strip_chars().str.to_datetime(spelling, time_unit="us", strict=False))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise BasketryError(f"The date format {date_format!r} is not valid: write it like %d/%m/%Y.") from None

    time = parse(text)
    if time.null_count() > text.null_count():
        dates, of_day = _split(column, text)
        time = time.fill_null(by_distinct(dates, parse) + of_day)
    column.refuse(text.is_not_null() & time.is_null(), f"which does not fit --date-format {date_format!r}: mend either")
    return time


def _counted(column: Column, numbers: pl.Series) -> tuple[Clock, pl.Series]:
    """Times written as plain numbers: 20240131, Unix time, a spreadsheet's serial, a day's number or a rank."""
    column.refuse(~(numbers.abs() < 9e18) & numbers.is_not_null(), NOT_A_DATE)
    real = numbers.filter(numbers != 0)

    def within(low: float, high: float) -> bool:
        return real.len() > 0 and bool(real.is_between(low, high).all())

    dated = numbers.set((numbers == 0).fill_null(False), None)
    for scale, spelling in ((1, "%Y%m%d"), (1e4, "%Y%m%d%H%M"), (1e6, "%Y%m%d%H%M%S")):
        if within(1.9e7 * scale, 2.2e7 * scale):
            moments = dated.cast(pl.Int64).cast(pl.String).str.to_datetime(spelling, strict=False)
            column.refuse(dated.is_not_null() & moments.is_null(), NOT_A_DATE)
            return Clock.CALENDAR, _seconds(moments)
    for per_second in (1, 1e3, 1e6, 1e9):
        if within(3e8 * per_second, 4.2e9 * per_second):
            return Clock.CALENDAR, (dated / per_second).floor().cast(pl.Int64)
    says_date = any(word in key(column.name) for word in ("date", "datum", "fecha"))
    says_time = any(word in key(column.name) for word in ("time", "created", "zeit"))
    if (says_date and within(30_000, 70_000)) or (says_time and within(36_500, 55_000)):  # 2000 to 2050
        return Clock.CALENDAR, ((dated - EXCEL_EPOCH) * DAY).round().cast(pl.Int64)
    column.refuse(numbers.abs() > (1e4 if says_date else 1e8), NOT_A_DATE)
    if {"day", "days"} & set(words(column.name)):
        return Clock.RELATIVE, (numbers * DAY).round().cast(pl.Int64)
    return Clock.ORDER, (numbers if (numbers == numbers.floor()).all() else numbers.rank("dense")).cast(pl.Int64)


def _time_of_day(column: Column) -> pl.Series | None:
    """Seconds since midnight from a column of its own, or None if it holds something else, such as "morning"."""
    if column.values.dtype == pl.Duration:
        return column.values.dt.total_seconds() % DAY
    text = column.text()
    filled = ~is_missing(text)
    numbers = text.cast(pl.Float64, strict=False).set(~filled, None)
    if numbers.count() < filled.sum():
        seconds = _clock_seconds(text.str.replace(r"^([0-9]{1,2})[.h]([0-9]{2})$", "$1:$2"))
        if not seconds.count():
            return None
        column.refuse(filled & seconds.is_null(), "which is not a time of day: mend it")
        return seconds
    if (numbers != numbers.floor()).any():
        return (numbers * DAY).round().cast(pl.Int64) if numbers.is_between(0, 1).all() else None
    for scale in (10_000, 100, 1):  # 14, 1430 or 143059
        if numbers.is_between(0, 240_000 / scale).all():
            digits = numbers.cast(pl.Int64) * scale
            minute, second = digits // 100 % 100, digits % 100
            return digits // 10_000 * HOUR + minute * 60 + second if ((minute < 60) & (second < 60)).all() else None
    return None


def _joined_date(columns: list[Column]) -> Column:
    """Year, month and day as one column."""
    parts = [column.text().str.strip_suffix(".0").gather(column.codes) for column in columns]
    values, codes = encode(parts[0] + "-" + parts[1] + "-" + parts[2])
    return replace(columns[0], name="+".join(column.name for column in columns), values=values, codes=codes)
