"""How a customer has bought a product, alone and with those in the cart.

A product's pattern has bit b set if it was in the basket b places before their latest.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from basketry.affinity.votes import OWN_BASKETS, SLOW, Asker, Tally
from basketry.compute.jit import inline, kernel

HABITS = (
    "own_count own_recency own_days own_since_first own_overdue own_streak own_with own_most_with own_instead own_slot"
)
COUNT, RECENCY, DAYS, SINCE_FIRST, OVERDUE, STREAK, WITH, MOST_WITH, INSTEAD, SLOT = range(len(HABITS.split()))


@inline
def _ones(bits: Any) -> int:
    bits -= bits >> 1 & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56


@kernel
def habits(
    tally: Tally,
    cart: np.ndarray,
    products: np.ndarray,
    asker: Asker,
    day: np.ndarray,
    category: np.ndarray,
    signals: np.ndarray,
) -> None:
    """Fill the columns of `HABITS`: with −1 for a product that the customer has not bought."""
    n = min(asker.own_to - asker.own_from, OWN_BASKETS)
    signals[:] = -1
    for at, one in enumerate(products):
        pattern, out = tally.pattern[tally.row[one]], signals[at]
        if not pattern:
            continue
        count, last, first = _ones(pattern), _ones((pattern & -pattern) - 1), n - 1
        while not pattern >> first & 1:
            first -= 1
        days, span = (
            max(asker.day - day[asker.own_to - 1 - last], 0),
            day[asker.own_to - 1] - day[asker.own_to - 1 - first],
        )
        out[COUNT], out[RECENCY], out[DAYS], out[SINCE_FIRST] = count, 1 / (last + 1), days, (count - 0.5) / (first + 2)
        out[OVERDUE], out[STREAK] = days * count / (span + 7), _ones(((pattern + 1) & ~pattern) - 1)
        total, most, instead, slot = 0.0, 0.0, 0.0, 0.0
        for other in cart:
            theirs = tally.pattern[tally.row[other]]
            if theirs:
                both, expected = _ones(pattern & theirs), count * _ones(theirs) / n
                log_lift = np.log((both + 0.7) / (expected + 0.7))
                total, most = total + log_lift, max(most, log_lift)
                if category[one] == category[other]:
                    instead, slot = instead + log_lift, slot + tally.votes[tally.row[other], SLOW]
        out[WITH], out[MOST_WITH], out[INSTEAD], out[SLOT] = (
            np.exp(total / np.sqrt(len(cart))),
            most,
            np.exp(instead),
            slot,
        )
