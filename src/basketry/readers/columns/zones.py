"""From times in UTC, or with an offset from it, to what the shop's clock showed."""

import numpy as np
import polars as pl

from basketry.data.clock import HOUR
from basketry.errors import BasketryError
from basketry.readers.columns.column import Column

AFTER_A_TIME = r"(?i):[0-9]{2}(?:[.,][0-9]+)?\s*(?:[ap]\.?m\.?\s*)?"
OFFSET = AFTER_A_TIME + r"(?:utc|gmt)?\s*([-+])([0-9]{1,2}):?([0-9]{2})?$"
NAMED = AFTER_A_TIME + r"[a-z]{1,3}[sde]t\b"


def offsets(column: Column) -> pl.Series:
    """The seconds by which each value says that it is ahead of UTC, or 0."""
    values = column.values
    if values.dtype == pl.Datetime:
        return (values.dt.replace_time_zone(None).dt.epoch("s") - values.dt.epoch("s")).fill_null(0)
    text = column.text()
    column.refuse(text.str.contains(NAMED).fill_null(False), "which is local time already: leave out --time-zone")
    sign, hours, minutes = text.str.extract_groups(OFFSET).struct.unnest()
    size = hours.cast(pl.Int64).fill_null(0) * HOUR + minutes.cast(pl.Int64).fill_null(0) * 60
    return size * (1 - 2 * (sign == "-").fill_null(False).cast(pl.Int64))


def in_zone(time: np.ndarray, offset: np.ndarray | int, zone: str) -> np.ndarray:
    moments = pl.from_epoch(pl.Series(time - offset), "s").dt.replace_time_zone("UTC")
    try:
        return moments.dt.convert_time_zone(zone).dt.replace_time_zone(None).dt.epoch("s").to_numpy()
    except (pl.exceptions.PolarsError, TypeError):
        raise BasketryError(f"There is no time zone {zone!r}: give one such as Europe/Berlin.") from None
