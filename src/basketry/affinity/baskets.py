"""All of a shop's baskets in flat arrays, with the look-ups that completing a cart needs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketry.affinity.crowd import within_share
from basketry.compute.ballot import CROWD
from basketry.compute.jit import kernel
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset

FADING = 0.9
"""In a customer's tastes, each basket weighs this much of the one after it."""
OWN_SHARE = 0.5
"""The share of a cart that is taken to follow its customer's tastes; the rest follows the shop's."""


class Baskets(NamedTuple):
    """Shoppers, each with a run of baskets in time order. An anonymous basket is a shopper of its own."""

    start: np.ndarray
    product: np.ndarray
    day: np.ndarray
    """Of each basket; zero where the data has no days."""
    shopper: np.ndarray
    shopper_start: np.ndarray
    customer: np.ndarray
    """Each shopper's code."""
    order: np.ndarray
    """The baskets from oldest to newest: by date or, without dates, by their place from their shopper's last."""
    dates: np.ndarray
    """The days of `order`; empty without a calendar."""
    n_products: int

    @classmethod
    def of(cls, data: Dataset) -> Baskets:
        """Non-merchandise, such as postage, is no part of a basket here."""
        shards, merchandise = data.shards, data.products["merchandise"].to_numpy()
        start = ragged.starts_of(np.concatenate([np.diff(shard.basket_start) for shard in shards]))
        product = np.concatenate([shard.product for shard in shards])
        if not merchandise.all():
            kept = merchandise[product]
            start, product = ragged.starts_of(kept)[start], product[kept]
        shopper_start = ragged.starts_of(np.concatenate([np.diff(shard.customer_start) for shard in shards]))
        shopper, day = ragged.owners(shopper_start), np.concatenate([shard.time for shard in shards]) / DAY
        back = np.maximum(np.arange(len(day)) - shopper_start[shopper + 1], -30_000).astype(np.int16)
        order = np.argsort(day if data.clock.has_dates else back, kind="stable")
        dates, customer = day[order[: len(day) * data.clock.has_dates]], np.concatenate([s.customer for s in shards])
        day *= data.clock.has_gaps
        return cls(start, product, day, shopper, shopper_start, customer, order, dates, len(merchandise))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.start)

    def shoppers(self, n_customers: int) -> np.ndarray:
        """The shopper of each customer, and last of `UNKNOWN`; −1 for one without baskets."""
        shoppers, known = np.full(n_customers + 1, -1), np.flatnonzero(self.customer >= 0)
        shoppers[self.customer[known]] = known
        return shoppers

    def without(self, baskets: np.ndarray) -> Baskets:
        """The same baskets under the same numbers, but these are empty."""
        sizes = self.sizes
        sizes[baskets] = 0
        return self._replace(start=ragged.starts_of(sizes), product=self.product[(sizes > 0).repeat(self.sizes)])

    def capped(self, fewest: int = CROWD) -> Baskets:
        """Without the repeats that would let one shopper sway a product's sales, or the products of fewer buyers."""
        kept = within_share(self.start[self.shopper_start], self.product, self.n_products, fewest)
        return self._replace(start=ragged.starts_of(kept)[self.start], product=self.product[kept])

    def weights(self) -> np.ndarray:
        """What each basket's lines count for. One wholesale order would otherwise outvote a hundred shoppers."""
        sizes = self.sizes
        usual = np.median(sizes[sizes > 1]) if (sizes > 1).any() else 1
        return (2 * usual / (sizes + usual)).astype(np.float32)


class Holders(NamedTuple):
    """For each product, the baskets that hold it, as rising places in `Baskets.order`."""

    start: np.ndarray
    place: np.ndarray
    scale: np.ndarray
    """For each place: 1/√size, or 0 for a basket of one, which completes no cart."""
    shopper: np.ndarray
    """For each place."""

    @classmethod
    def of(cls, baskets: Baskets) -> Holders:
        start, place, _ = transposed(baskets.start, baskets.product, baskets.order, baskets.n_products)
        sizes = baskets.sizes[baskets.order]
        return cls(start, place, ((sizes > 1) / np.sqrt(sizes + 2)).astype(np.float32), baskets.shopper[baskets.order])

    @classmethod
    def none(cls) -> Holders:
        return cls(*(np.zeros(0, kind) for kind in (np.int64, np.int32, np.float32, np.int32)))


class Tastes(NamedTuple):
    """Each known shopper's products with their shares, and each product's buyers with the evidence that it gives."""

    start: np.ndarray
    product: np.ndarray
    share: np.ndarray
    buyer_start: np.ndarray
    buyer: np.ndarray
    evidence: np.ndarray
    """The log of how much likelier the product is in this shopper's cart than in that of one who never bought it."""

    @classmethod
    def of(cls, baskets: Baskets, sales: np.ndarray) -> Tastes:
        start, product, share = _tastes(baskets)
        usual = ((sales + 2) / max(sales.sum(), 1) * (1 - OWN_SHARE) / OWN_SHARE).astype(np.float32)
        evidence = np.log1p(share / usual.take(product))
        return cls(start, product, share, *transposed(start, product, np.arange(len(start) - 1), len(sales), evidence))

    @classmethod
    def none(cls) -> Tastes:
        return cls(*(np.zeros(0, kind) for kind in (np.int64, np.int32, np.float32) * 2))


def transposed(
    start: np.ndarray, column: np.ndarray, order: np.ndarray, width: int, values: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sparse matrix by columns: their starts, their rows as places in `order`, and their values."""
    values = np.zeros(0, np.float32) if values is None else values
    free, rows, moved = np.zeros(width + 2, np.int64), np.empty(len(column), np.int32), np.empty_like(values)
    _transpose(start, column, values, order, free, rows, moved)
    return free[:-1], rows, moved


@kernel
def _transpose(
    start: np.ndarray,
    column: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    free: np.ndarray,
    rows: np.ndarray,
    moved: np.ndarray,
) -> None:
    for one in column:
        free[one + 2] += 1
    for one in range(2, len(free)):
        free[one] += free[one - 1]
    for place, row in enumerate(order):
        for entry in range(start[row], start[row + 1]):
            at = free[column[entry] + 1]
            free[column[entry] + 1], rows[at] = at + 1, place
            if len(values):
                moved[at] = values[entry]


@kernel
def _tastes(baskets: Baskets) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    start, entry, end = np.zeros(len(baskets.customer) + 1, np.int64), np.full(baskets.n_products, -1), 0
    product, share = np.empty(len(baskets.product), np.int32), np.empty(len(baskets.product), np.float32)
    for shopper, customer in enumerate(baskets.customer):
        weight, total = 1.0, 5.0
        for basket in range(baskets.shopper_start[shopper + 1] - 1, baskets.shopper_start[shopper] - 1, -1):
            if customer < 0 or weight < 0.005:
                break
            for one in baskets.product[baskets.start[basket] : baskets.start[basket + 1]]:
                if entry[one] < start[shopper]:
                    entry[one], product[end], share[end] = end, one, 0
                    end += 1
                share[entry[one]] += weight
                total += weight
            weight *= FADING if baskets.start[basket + 1] > baskets.start[basket] else 1.0
        for at in range(start[shopper], end):
            share[at] /= total
        start[shopper + 1] = end
    return start, product[:end].copy(), share[:end].copy()
