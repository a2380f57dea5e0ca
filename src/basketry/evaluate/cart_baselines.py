"""Completing a cart by counting: popularity, confidence, lift, LLR, and the customer's own frequency."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from basketry.affinity.baskets import Baskets, Tastes
from basketry.affinity.pairs import Measure, Pairs
from basketry.compute.heap import best_first, item_of, key_of, offer
from basketry.compute.jit import kernel
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.dataset import Dataset

POPULARITY, OWN = "popularity", "own frequency"
MEASURES: dict[str, tuple[Measure, int]] = {"confidence": ("count", 1), "lift": ("lift", 5), "LLR": ("llr", 1)}
"""Name → the measure, and the fewest baskets that a pair needs."""
BASELINES = (POPULARITY, *MEASURES, OWN)
PARTNERS = 500


def baseline_lists(
    data: Dataset, start: np.ndarray, product: np.ndarray, customer: np.ndarray, k: int, pool: Pool
) -> Iterator[tuple[str, np.ndarray]]:
    """Each baseline's lists, as carts × k, padded with −1.

    Confidence and lift take the highest over the cart, and LLR the sum. Best sellers break ties, and fill the lists.
    """
    sales, allowed = data.baskets_per_product, data.products["merchandise"].to_numpy(writable=True)
    order = np.argsort(-sales, kind="stable")

    def lists(source_start: np.ndarray, source: np.ndarray, table: tuple[np.ndarray, ...], adds: bool) -> np.ndarray:
        parts = np.array_split(np.arange(len(customer)), pool.threads)
        shared = start, product, source_start, source.astype(np.int64), *table, adds, order, np.argsort(order), allowed
        return np.concatenate(pool.map(_lists, parts, *shared, k))

    nothing = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
    yield POPULARITY, lists(np.zeros_like(start), product[:0], nothing, False)
    pairs, (rows, source) = Pairs.of(data), np.unique(product, return_inverse=True)
    for name, (by, fewest) in MEASURES.items():
        found = pairs.neighbours(PARTNERS + k, by, products=rows, min_count=fewest, allowed=allowed, pool=pool)
        score = (
            found.score / sales[rows].astype(np.float32).repeat(np.diff(found.start)) if by == "count" else found.score
        )
        yield name, lists(start, source, (found.start, found.product, score), by == "llr")
    baskets = Baskets.of(data)
    shopper = baskets.shoppers(len(data.customers))[customer]
    yield OWN, lists(ragged.starts_of(shopper >= 0), shopper[shopper >= 0], Tastes.of(baskets, sales)[:3], True)


@kernel
def _lists(
    carts: np.ndarray,
    cart_start: np.ndarray,
    in_cart: np.ndarray,
    source_start: np.ndarray,
    source: np.ndarray,
    start: np.ndarray,
    product: np.ndarray,
    score: np.ndarray,
    adds: bool,
    order: np.ndarray,
    place: np.ndarray,
    allowed: np.ndarray,
    k: int,
) -> np.ndarray:
    """A cart's sources are runs of the table (`start`, `product`, `score`). `place` is the inverse of `order`."""
    lists, heap, is_free = np.full((len(carts), k), -1, np.int32), np.empty(k, np.int64), allowed.copy()
    totals, met = np.zeros(len(allowed), np.float32), np.empty(len(allowed), np.int32)
    for number, cart in enumerate(carts):
        own, n, size = in_cart[cart_start[cart] : cart_start[cart + 1]], 0, 0
        for one in own:
            is_free[one] = False
        for run in source[source_start[cart] : source_start[cart + 1]]:
            for at in range(start[run], start[run + 1]):
                one = product[at]
                if is_free[one] and score[at] > 0:
                    if not totals[one]:
                        met[n], n = one, n + 1
                    totals[one] = totals[one] + score[at] if adds else max(totals[one], score[at])
        for one in met[:n]:
            size = offer(heap, size, key_of(totals[one], place[one]))
        for one in order:
            if size == k:
                break
            if is_free[one] and not totals[one]:
                size = offer(heap, size, key_of(0.0, place[one]))
        best_first(heap, size)
        for rank in range(size):
            lists[number, rank] = order[item_of(heap[rank])]
        for one in met[:n]:
            totals[one] = 0
        for one in own:
            is_free[one] = allowed[one]
    return lists
