"""Numbers and periods, as a reader who is no statistician would have them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from basketry.motivations.covariates import GAP


def number(value: float) -> str:
    return f"{value:,.0f}"


def counted(value: float, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.0%}" if share == 0 or share >= 0.9995 else f"{share:.1%}"


def roughly(share: float) -> str:
    """A share for a headline: whole percent, unless that would hide the difference from none or all."""
    return f"{share:.0%}" if 0.02 <= share < 0.99 or share >= 1 else percent(share)


def compact(value: float) -> str:
    """Such as 4.18M. Money has no sign: an export seldom names its currency."""
    for size, letter in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(0.9995 * size, 1e4):
            return f"{float(f'{value / size:.3g}'):,g}{letter}"
    return number(value) if abs(value) >= 100 else f"{value:.2f}"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 9.95 else f"{ratio:.1f}×"


def signed(value: float) -> str:
    """Percentage points, or any small figure whose sign matters."""
    digits = 1 if abs(value) >= 0.995 else 2 if abs(value) >= 0.005 or value == 0 else 3
    return f"{value:+.{digits}f}".replace("-", "−")


def title(column: str) -> str:
    """A column's name as words."""
    words = "gap since last trip" if column == GAP else calm(column.replace("_", " "))
    return words[:1].upper() + words[1:]


def condition(effect: Mapping[str, Any]) -> str:
    """When a row of `Motivations.effects` holds, such as "Month: December"."""
    if effect["covariate"] == GAP:
        return "After a longer gap since the last trip"
    return f"{title(effect['covariate'])}: {effect['contrast'] if effect['level'] is None else effect['level']}"


def calm(text: str) -> str:
    """Many tills write everything in capitals, which is hard to read in a list. Codes such as 85123A are kept."""
    if not text.isupper():
        return text
    return text[0] + re.sub(r"\b[^\W\d]+\b", lambda word: word[0].lower(), text)[1:]


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


@dataclass(frozen=True)
class Periods:
    """How to speak of the periods of a timeline."""

    unit: str
    """day, week, month or trip."""

    @classmethod
    def of(cls, periods: Sequence[Any]) -> Periods:
        if not all(isinstance(period, date) for period in periods):
            return cls("trip")
        if len(periods) > 1 and all(period.day == 1 for period in periods):
            return cls("month")
        return cls("week" if len(periods) > 1 and len({period.weekday() for period in periods}) == 1 else "day")

    def label(self, period: Any) -> str:
        if self.unit == "trip":
            from basketry.motivations.timeline import LAST_TRIP  # It brings SciPy, which a server starts without.

            return f"trip {period}{' and later' if period == LAST_TRIP else ''}"
        return f"{period:%b %Y}" if self.unit == "month" else day(period)

    def during(self, period: Any) -> str:
        """Such as "in the week of 4 Dec 2017"."""
        return {"week": "in the week of ", "month": "in "}.get(self.unit, "on ") + self.label(period)


FILTERS = {
    function.__name__: function
    for function in (number, counted, percent, roughly, compact, times, signed, condition, calm, day)
}
