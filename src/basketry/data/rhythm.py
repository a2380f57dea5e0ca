"""A shop's counts by day and hour, as sales by period and as an average week."""

from __future__ import annotations

from datetime import date, timedelta

import numpy as np
import polars as pl

from basketry.data.clock import EPOCH
from basketry.data.tally import NAMED, WEEKDAYS, Tally

LENGTHS = {"day": "1d", "week": "1w", "month": "1mo"}
STRAY = 0.005
"""Up to this share of baskets at either end may have a wrong date, far from all the others."""
PART_DAY = 0.25
"""The first or last day is cut short if the export misses hours that usually hold this share of a day's baskets."""
WEEK = pl.Schema({"weekday": pl.String, "hour": pl.Int64, "baskets": pl.Int64, "share": pl.Float64})


class Rhythm:
    """What the dates and hours of some baskets can tell."""

    def __init__(self, tally: Tally) -> None:
        self._days = tally.days.with_columns(pl.col("day").cast(pl.Date))
        self._hours = tally.hours
        self._dated = len(tally.days) > 0
        daily = np.bincount(tally.hours["hour"].to_numpy() % 24, tally.hours["baskets"].to_numpy(), 24)
        # Bare dates fall on midnight, or on one or two other hours once a time zone has been at them.
        self._timed = bool(np.count_nonzero(daily) > 2 and daily[0] < daily.sum() / 2)
        self.finest = self.unit = "day"
        """The shortest period that the dates tell apart, and the one that suits their span."""
        if self._dated:
            self._measure(tally.days, daily / daily.sum())

    def _measure(self, days: pl.DataFrame, daily: np.ndarray) -> None:
        """Find the first and last day that the export covers in full, and the units."""
        day = days["day"].to_numpy()
        low, high = np.quantile(day, [STRAY, 1 - STRAY], weights=days["baskets"].to_numpy(), method="inverted_cdf")
        reach = max(high - low, 31)
        day = day[(day >= low - reach) & (day <= high + reach)]
        self._first, self._last = (EPOCH.date() + timedelta(int(one)) for one in day[[0, -1]])
        dates = pl.Series(day).cast(pl.Date)
        if len(day) > 2 and ((dates.dt.day() == 1).all() or (dates == dates.dt.month_end()).all()):
            self.finest = "month"
        elif len(day) > 2 and dates.dt.weekday().n_unique() == 1:
            self.finest = "week"
        span = day[-1] - day[0]
        self.unit = max(self.finest, "day" if span < 70 else "week" if span < 800 else "month", key=list(LENGTHS).index)
        self._whole = self._first, self._last
        if self._timed:
            hours = self._hours["hour"].filter((self._hours["hour"] // 24).is_between(day[0], day[-1])) % 24
            missed = daily[: hours[0]].sum(), daily[hours[-1] + 1 :].sum()
            late, early = (timedelta(int(share > PART_DAY)) for share in missed)
            self._whole = self._first + late, self._last - early

    def sales(self, unit: str) -> pl.DataFrame:
        """period, complete and the sums, with a row for a period without sales too."""
        length, period = LENGTHS[unit], pl.col("period")
        sums = self._days.group_by(period=pl.col("day").dt.truncate(length), maintain_order=True).agg(
            pl.col("baskets", "purchases", "amount").sum()
        )
        if not self._dated:
            return sums.with_columns(complete=True)
        periods = _dates(self._first, self._last).dt.truncate(length).unique().to_frame("period")
        # A date that stands for its whole week or month covers it.
        grain = LENGTHS[self.finest]
        start, end = (pl.lit(one).dt.truncate(grain) for one in self._whole)
        complete = (period >= start) & (period.dt.offset_by(length) <= end.dt.offset_by(grain))
        table = periods.join(sums, on="period", how="full", coalesce=True).fill_null(0).sort("period")
        return table.with_columns(complete=complete)

    def week(self) -> pl.DataFrame:
        """weekday, hour, baskets and share. The weekday or the hour is null throughout where it cannot be told."""
        key = self._hours["hour"].to_numpy()
        day, hour = np.divmod(key, 24)
        baskets = self._hours["baskets"].to_numpy()
        names: list[str | None]
        if not self._dated:
            codes, day = np.unique(day, return_inverse=True)
            names = [WEEKDAYS[code - NAMED] if code >= NAMED else f"Day {code}" for code in codes]
            names = names if len(names) > 1 else [None]
            turns = np.ones(len(names))
        elif self.finest == "day" and (self._last - self._first).days >= 6:
            # Ten days hold two of some weekdays and one of the others, which must not make them look busier.
            names, day = list(WEEKDAYS), (day + EPOCH.weekday()) % 7
            turns = np.bincount(_dates(self._first, self._last).dt.weekday().to_numpy() - 1).astype(float)
        else:
            names, day, turns = [None], 0 * day, np.ones(1)
        if not len(key) or (len(names) == 1 and not self._timed):
            return WEEK.to_frame()
        hours: list[int | None] = list(range(hour.min(), hour.max() + 1)) if self._timed else [None]
        cells = np.zeros((len(names), len(hours)), dtype=np.int64)
        np.add.at(cells, (day, (hour - hour.min()) * self._timed), baskets)
        usual = cells / turns[:, None]
        columns = (
            [name for name in names for _ in hours],
            hours * len(names),
            cells.ravel(),
            usual.ravel() / usual.sum(),
        )
        return pl.DataFrame(dict(zip(WEEK, columns, strict=True)), WEEK)


def _dates(first: date, last: date) -> pl.Series:
    return pl.date_range(first, last, eager=True)
