"""Why a product is on a customer's shelf, in words that are true of their history as of the visit."""

from __future__ import annotations

import numpy as np

from basketry.data.dataset import KIND, Dataset
from basketry.discovery.layout import OUT
from basketry.reorder.names import SIGNAL
from basketry.reorder.signals import Rows
from basketry.reorder.walk import LONGEST
from basketry.shop.figures import share

REPEAT = "baskets bought last_five baskets_since_last usual_days days_since_last"
NEW = "baskets popularity sales_2_weeks swell category_baskets"
INTEREST = "because because_bought views wants n_viewed n_wanted"
REPEATS, NEWS = (np.array([getattr(SIGNAL, name) for name in text.split()]) for text in (REPEAT, NEW))
SWELL = 1.95
WANTED = {"cart": "carted", "like": "liked"}
FURTHER = np.array([getattr(OUT, name) for name in INTEREST.split()])


class Reasons:
    def __init__(self, data: Dataset) -> None:
        self.clock, self._names = data.clock, data.products["name"].rechunk()
        self._categories = data.products.select(KIND).to_series().rechunk()
        self._wanted = " or ".join(word for kind, word in WANTED.items() if (data.events["event"] == kind).any())

    def of(self, rows: Rows, picked: np.ndarray, *, gaps: bool, today: bool) -> list[str]:
        """A reason for each picked row. `gaps` and `today` say whether the baskets' and the visit's times are real."""
        signals, products = rows.signals[picked], rows.product[picked].tolist()
        repeats, news = signals.take(REPEATS, 1).tolist(), signals.take(NEWS, 1).tolist()
        further = [None] * len(picked) if rows.further is None else rows.further[picked].take(FURTHER, 1).tolist()
        return [
            _again(repeat, self.clock.has_order, gaps, gaps and today) if repeat[1] else self._new(new, more, product)
            for repeat, new, more, product in zip(repeats, news, further, products, strict=True)
        ]

    def _new(self, signals: list[float], further: list[float] | None, product: int) -> str:
        baskets, ever, lately, swell, since = signals
        because, because_bought, views, wants, *interests = further or (-1, 0, 0, 0)
        sales = f"in {share(lately)} of recent baskets" if self.clock.has_dates else f"in {share(ever)} of all baskets"
        sales += f", {swell:.0f} times its usual rate" * (self.clock.has_dates and swell >= SWELL)
        sales = sales if ever else "not sold yet"
        if not baskets and not any(interests):
            return f"popular, since no earlier order of this customer is known: {sales}" if ever else sales
        if wants or views:
            why = f"they {self._wanted} it" if wants else "they viewed it" + f" {views:.0f} times" * (views > 1)
        elif because >= 0:
            did = "bought" if because_bought else "showed interest in"
            why = f"{'goes with' if ever else 'like'} {self._names.item(int(because))}, which they {did}"
        elif (category := self._categories.item(product)) and since >= 0:
            when = _ago(int(since) + 1, "order") if since else "in the latest order"
            why = f"they bought {category} {when if self.clock.has_order else 'before'}"
        else:
            why = ""
        return ("new to them: " if further or baskets < LONGEST else "") + "; ".join(filter(None, (why, sales)))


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


def _ago(count: int, unit: str) -> str:
    return f"{count} {unit}{'s' * (count != 1)} ago"
