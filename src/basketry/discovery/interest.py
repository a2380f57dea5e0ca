"""What views, likes, carts and ratings say: of each customer as of any time, and of each product."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketry.data import ragged
from basketry.data.dataset import Dataset

VIEW, LIKE, CART, RATING = range(4)
"""The codes of `basketry.data.events.EVENT`."""
LIKED = 0.6
"""A rating this far up the scale counts as interest."""


class Session(NamedTuple):
    """The codes of what one visitor has just viewed, and put in their cart."""

    viewed: np.ndarray
    carted: np.ndarray


class Events:
    """A dataset's events, as a run for each customer."""

    def __init__(self, data: Dataset) -> None:
        events = data.events.filter(data.events["customer"] >= 0)
        self.customer, self.product, self.time, rating = (
            events[name].to_numpy(writable=True) for name in ("customer", "product", "time", "rating")
        )
        self.kind = events["event"].to_physical().to_numpy().astype(np.uint8)
        given = rating[self.kind == RATING]
        low, high = (given.min(), given.max()) if len(given) else (0, 0)
        self.rating = (rating - low) / (high - low) if high > low else np.ones_like(rating)
        """From 0 to 1."""
        self.start = self.customer.searchsorted(np.arange(len(data.customers) + 1))

    def before(self, customers: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each customer's events start, and where those before the cut end."""
        first, last = self.start[customers], self.start[np.where(customers < 0, -1, customers + 1)]
        return first, ragged.search(self.time, first, last, cuts)

    def followed_by(self, own: slice, session: Session, time: int) -> tuple[np.ndarray, ...]:
        """The product, time, kind and rating of one customer's events, and then of their session."""
        product, kind = np.concatenate(session), np.repeat([VIEW, CART], [len(one) for one in session])
        added = product, np.full(len(kind), time), kind, np.full(len(kind), np.nan)
        earlier = self.product, self.time, self.kind, self.rating
        return tuple(np.append(old[own], new.astype(old.dtype)) for old, new in zip(earlier, added, strict=True))


def pairs_of(data: Dataset, events: Events) -> list[np.ndarray]:
    """The rising, distinct pairs (customer × products + product) that were bought; or liked or carted; or viewed.

    Each anonymous basket is a customer of its own, after the known ones.
    """
    n, strangers, keys = len(data.products), len(data.customers), []
    for shard in data.shards:
        unknown = shard.customer < 0
        codes = np.where(unknown, strangers + np.cumsum(unknown), shard.customer).astype(np.int64)
        strangers += int(unknown.sum())
        keys.append(codes.repeat(np.diff(shard.basket_start[shard.customer_start])) * n + shard.product)
    bought = _distinct(np.concatenate(keys))
    liked = (events.kind != RATING) | (events.rating >= LIKED)
    shown, kinds = events.customer.astype(np.int64) * n + events.product, (liked & (events.kind != VIEW), liked)
    return [bought, *(_distinct(np.append(bought, shown[marks])) if marks.any() else bought for marks in kinds)]


def product_interest(events: Events, bought: np.ndarray, n: int) -> np.ndarray:
    """Products × 5: the share of customers who viewed it and who carted or liked it, the shares of each of those who
    bought it (drawn toward the shop's), and its mean rating (likewise)."""
    keys, columns = events.customer.astype(np.int64) * n + events.product, []
    people = max(len(_distinct(events.customer)), 1)
    for marks in events.kind == VIEW, (events.kind == LIKE) | (events.kind == CART):
        pairs = _distinct(keys[marks])
        tried, took = np.bincount(pairs % n, minlength=n), np.bincount(pairs % n, np.isin(pairs, bought), n)
        columns.append((tried / people, (took + 5 * took.sum() / max(len(pairs), 1)) / (tried + 5)))
    rated, marks = events.product[events.kind == RATING], events.rating[events.kind == RATING]
    rating = (np.bincount(rated, marks, n) + 5 * marks.sum() / max(len(marks), 1)) / (
        np.bincount(rated, minlength=n) + 5
    )
    (viewed, after_view), (carted, after_cart) = columns
    return np.column_stack([viewed, carted, after_view, after_cart, rating]).astype(np.float32)


def _distinct(values: np.ndarray) -> np.ndarray:
    values = np.sort(values)
    return values[np.diff(values, prepend=values[:1] - 1) > 0]
