"""Why a product is on a customer's shelf, in words that are true of their history as of the visit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from basketry.data.clock import Clock
from basketry.reorder.names import SIGNAL
from basketry.reorder.walk import LONGEST

REPEAT = "baskets bought last_five baskets_since_last usual_days days_since_last"
NEW = "baskets popularity sales_2_weeks swell category_baskets"
SWELL = 1.95


def reasons_for(
    signals: np.ndarray, categories: Sequence[str | None], clock: Clock, *, gaps: bool, today: bool
) -> list[str]:
    """A reason for each row. `gaps` and `today` say whether the baskets' and the visit's times are real."""
    repeats, news = (signals[:, [getattr(SIGNAL, name) for name in text.split()]].tolist() for text in (REPEAT, NEW))
    return [
        _again(repeat, clock.has_order, gaps, gaps and today) if repeat[1] else _new(new, category, clock.has_dates)
        for repeat, new, category in zip(repeats, news, categories, strict=True)
    ]


def _again(signals: list[float], order: bool, gaps: bool, today: bool) -> str:
    baskets, bought, last_five, since, usual_days, days = (int(value + 0.5) for value in signals)
    if baskets == 1:
        often = "bought in their only order"
    elif baskets <= 5 or not order:
        often = f"bought in {bought} of {baskets} orders"
    elif last_five > 1 or last_five == bought:
        often = f"bought in {last_five} of the last 5 orders"
    else:
        often = f"bought in {bought} of {'the last ' * (baskets == LONGEST)}{baskets:,} orders"
    rhythm = []
    if gaps and bought > 2 and usual_days > 0:
        rhythm.append("usually every day" if usual_days == 1 else f"usually every {usual_days} days")
    if today:
        rhythm.append("last " + ("within a day" if signals[-1] < 1 else _ago(days, "day")))
    elif order and baskets > 1:
        rhythm.append(f"last {_ago(since + 1, 'order')}" if since else "also in the latest order")
    return "; ".join(filter(None, (often, ", ".join(rhythm))))


def _new(signals: list[float], category: str | None, dates: bool) -> str:
    baskets, ever, lately, swell, since = signals
    if not ever:
        return "in the catalogue, but not sold yet"
    sales = f"in {_share(lately)} of recent baskets" if dates else f"in {_share(ever)} of all baskets"
    if not baskets:
        return f"popular, since no earlier order of this customer is known: {sales}"
    if dates and swell >= SWELL:
        sales += f", {swell:.0f} times its usual rate"
    if category and since >= 0:
        sales += f"; they bought {category} " + (_ago(int(since) + 1, "order") if since else "in the latest order")
    return ("new to them: " if baskets < LONGEST else "") + sales


def _ago(count: int, unit: str) -> str:
    return f"{count} {unit}{'s' * (count != 1)} ago"


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"
