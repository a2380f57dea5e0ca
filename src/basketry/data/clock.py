"""What a dataset knows about time. Models ask the clock what they may use."""

from enum import StrEnum

HOUR = 3_600
DAY = 86_400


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
