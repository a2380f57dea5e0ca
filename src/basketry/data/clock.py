"""What a dataset knows about time. Models ask the clock what they may use."""

from datetime import datetime, timedelta
from enum import StrEnum

import numpy as np

from basketry.errors import BasketryError

HOUR = 3_600
DAY = 86_400
EPOCH = datetime(1970, 1, 1)


class Clock(StrEnum):
    """The meaning of a basket's `time`, which is always a whole number."""

    CALENDAR = "calendar"
    """Seconds since 1970-01-01 00:00 on the shop's wall clock."""
    RELATIVE = "relative"
    """Seconds since the start of the day of the customer's first basket."""
    ORDER = "order"
    """A number that only puts each customer's baskets in order."""
    NONE = "none"
    """Always zero: not even the order of a customer's baskets is known."""

    @property
    def has_dates(self) -> bool:
        """Whether there are seasons and trends, and customers share a time line."""
        return self is Clock.CALENDAR

    @property
    def has_gaps(self) -> bool:
        """Whether the days between a customer's baskets are known."""
        return self in (Clock.CALENDAR, Clock.RELATIVE)

    @property
    def has_order(self) -> bool:
        """Whether a customer's baskets are known to follow one another."""
        return self is not Clock.NONE

    def read(self, moment: object) -> int:
        """A caller's time in this clock: a date, a datetime or ISO text on a calendar, and otherwise a number."""
        if self is Clock.CALENDAR:
            try:
                parsed = datetime.fromisoformat(str(moment).strip())
            except ValueError:
                raise BasketryError(
                    f"{moment!r:.60} is not a date: write it as 2025-03-14 or 2025-03-14 17:30."
                ) from None
            return (parsed.replace(tzinfo=None) - EPOCH) // timedelta(seconds=1)
        if self is Clock.NONE:
            raise BasketryError(
                f"This data has no times, so {moment!r:.60} cannot be placed in it: leave the time out."
            )
        try:
            return round(float(str(moment)) * (DAY if self.has_gaps else 1))
        except (ValueError, OverflowError):
            unit = "days since the customer's first basket" if self.has_gaps else "a place in the order of baskets"
            raise BasketryError(
                f"This data has no calendar, so {moment!r:.60} is no time in it: give {unit}."
            ) from None

    def show(self, time: np.ndarray) -> np.ndarray:
        """Times as users see them, the inverse of `read`."""
        if self is Clock.CALENDAR:
            return (time * 1_000_000).astype("datetime64[us]")
        return time / DAY if self.has_gaps else time
