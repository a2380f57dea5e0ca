"""From chances to a list worth showing beside a small cart.

By chance alone, one product's list is the shop's best sellers and its own other flavours. Both are marked down, and
less so as the cart grows and says more. What the customer has bought before is never marked down.
"""

import numpy as np

from basketry.affinity import signals as s
from basketry.affinity.signals import Rows
from basketry.affinity.votes import TOP_LIFT
from basketry.compute.heap import best_first, item_of, key_of, offer
from basketry.compute.jit import inline, kernel

TELLING_LIFT = 2.5
"""Beside one product, a chance of this many times the usual one keeps half its score."""
SUBSTITUTE, SAME_AISLE = 0.35, 0.85
"""Beside one product, each further substitute, and each further product of a category, keeps this much. Without
categories a substitute is hard to tell from the rest of a set, and is marked down as gently as those."""
FADED = 4
"""In a cart of this size nothing is marked down for variety."""


@inline
def is_substitute(signals: np.ndarray, has_category: bool) -> bool:
    """Whether it keeps the same company as a product of the cart, and is of its category or has much of its name."""
    company, name = np.log(signals[s.SAME_COMPANY]) / 3, signals[s.SAME_NAME]
    return signals[s.SAME_CATEGORY] > 0 and company + name > 0.8 if has_category else company > 0.5 and name > 0.5


@kernel
def varied(rows: Rows, chance: np.ndarray, category: np.ndarray) -> np.ndarray:
    score, end = np.empty(len(chance), np.float32), 0
    for size in rows.sizes:
        first, end = end, end + size
        if not size:
            continue
        n, heap, kept = rows.signals[first, s.CART], np.empty(size, np.int64), 0
        for at in range(first, end):
            if rows.signals[at, s.HABIT] > 0:
                score[at] = chance[at]
                continue
            signals = rows.signals[at]
            if not signals[s.SALES]:  # No crowd has bought it, so the learner has nothing to go by.
                score[at] = 0
                continue
            lift = min(chance[at] / (signals[s.SHARE] + 1e-12), max(np.exp(signals[TOP_LIFT]), signals[s.COMPANY]))
            score[at] = chance[at] / (1 + (TELLING_LIFT / n / (lift + 1e-6)) ** 2)
            kept = offer(heap, kept, key_of(score[at], at)) if n < FADED else 0
        best_first(heap, kept)
        strength, substitutes, seen = (FADED - n) / (FADED - 1), 0, np.zeros(category.max() + 1 if kept else 0)
        for key in heap[:kept]:
            at = item_of(key)
            own = category[rows.product[at]]
            if is_substitute(rows.signals[at], own > 0):
                substitutes += 1
                score[at] *= (SUBSTITUTE if own else SAME_AISLE) ** (min(substitutes, 8) * strength)
            elif own:
                score[at] *= SAME_AISLE ** (min(seen[own] + (rows.signals[at, s.SAME_CATEGORY] > 0), 8) * strength)
                seen[own] += 1
    return score
