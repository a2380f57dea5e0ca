"""The columns and the scratch tables of the search for new products."""

from __future__ import annotations

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from basketry.compute import simd
from basketry.compute.simd import LANES
from basketry.discovery.taste import WIDTH

NEAR = ("buyers", "baskets", "next")
TABLES = ("ease", *NEAR)
CHANNELS = ("bought", "lately", "viewed", "wanted")
BOUGHT, LATELY, VIEWED, WANTED = range(4)
_OWN = "views wants days_since_event events_since_event"
_PRODUCT = "viewed_by wanted_by bought_after_view bought_after_cart mean_rating"
_REST = "taste taste_lately peers peers_relative strongest_link because_bought words words_lately brand_share merit"
_CUSTOMER = "n_viewed n_wanted conversion"
VOTES = [f"{table}_{channel}" for table in TABLES for channel in CHANNELS]
NAMES = [*VOTES, *(f"{name}_relative" for name in VOTES), *f"{_OWN} {_PRODUCT} {_REST} {_CUSTOMER}".split()]
OUT: Any = namedtuple("Out", ["because", *NAMES])(*range(len(NAMES) + 1))
"""The columns of a row: the customer's product with the strongest link to this one, or −1; and then the signals."""

OWN: Any = namedtuple("Own", "count views wants rating event_time event_place say faded")(*range(LANES, LANES + 8))
"""What is kept of a customer's own product, after its weights as a voter: each channel's, four times over."""
LINK, BECAUSE, BACKED, MERIT = range(4)
"""What is kept of any product that has come up, beside its votes."""
MOST_VOTERS = 100

Arrays = tuple[np.ndarray, ...]


class Scratch(NamedTuple):
    """One for each thread. The search leaves it as it found it, and most of it is never touched."""

    slot_of: np.ndarray
    slot_product: np.ndarray
    votes: np.ndarray
    notes: np.ndarray
    owns: np.ndarray
    words: np.ndarray
    liking: np.ndarray
    brands: np.ndarray
    shared: np.ndarray
    sums: np.ndarray
    """EASE's scores in each channel, and a last column that holds zero."""
    vectors: np.ndarray
    """The taste of the history, of its latest part, and of a candidate."""
    heap: np.ndarray

    @classmethod
    def of(cls, n_products: int, n_words: int, n_categories: int, n_brands: int, n_regressed: int) -> Scratch:
        n = n_products
        sizes = (n, 4), (n, 2 * LANES), (n_words, 2), n_categories, n_brands, 3
        return cls._make(
            [
                np.full(n, -1, np.int32),
                np.empty(n, np.int32),
                simd.rows(n, LANES),
                *(np.zeros(size, np.float32) for size in sizes),
                simd.rows(len(CHANNELS), n_regressed + 1),
                simd.rows(3, WIDTH),
                np.empty(max(n, MOST_VOTERS), np.int64),
            ]
        )
