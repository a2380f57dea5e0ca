"""The motivations' course over time."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset

LAST_TRIP = 50
"""Without a calendar the periods are trip numbers, and this one stands for all later trips too."""


class Timeline:
    """Sums trips by period: days, weeks or months to suit the data's span, or else each customer's trip number."""

    def __init__(self, data: Dataset) -> None:
        self.clock = data.clock
        self.periods = pl.Series("period", np.arange(1, LAST_TRIP + 1 if data.clock.has_order else 2))
        if data.clock.has_dates:
            first, last = (time // DAY for time in data.span)
            length = "1d" if last - first < 70 else "1w" if last - first < 800 else "1mo"
            days = pl.Series("period", np.arange(first, last + 1), pl.Int32).cast(pl.Date)
            self.periods = days.dt.truncate(length).unique().sort()

    def sums(self, time: np.ndarray, customer_start: np.ndarray, by_trip: np.ndarray) -> np.ndarray:
        """Periods × M, from trips × M."""
        trips = np.arange(len(time))
        if self.clock.has_dates:
            period = np.searchsorted(self.periods.to_physical().to_numpy(), time // DAY, "right") - 1
        else:
            period = np.minimum(trips - customer_start[ragged.owners(customer_start)], len(self.periods) - 1)
        return csr_array((np.ones(len(trips)), (period, trips)), (len(self.periods), len(trips))) @ by_trip

    def table(self, sums: np.ndarray) -> pl.DataFrame:
        """period, motivation, purchases and share, for the periods with any purchase."""
        active = np.flatnonzero(sums.any(axis=1))
        m = sums.shape[1]
        return pl.DataFrame(
            {
                "period": self.periods.gather(active.repeat(m)),
                "motivation": np.tile(np.arange(1, m + 1), len(active)),
                "purchases": sums[active].ravel(),
                "share": (sums[active] / sums[active].sum(axis=1, keepdims=True)).ravel(),
            }
        )
