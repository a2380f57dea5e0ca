"""The baselines that only count. They learn nothing: each is a `Scorer` that counts up to each visit's cut."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.visits import Scored, Visits
from basketry.evaluate.past import Past, in_order

DEPTH = 100
"""Beside all that the customer bought before, a baseline scores at least this many products that are new to them."""
HALF_LIFE = 3 * DAY
RECOUNTS = 400


def popularity(data: Dataset, visits: Visits, depth: int = DEPTH) -> Scored:
    """In how many baskets the product has stood."""
    return _counted(data, visits, depth, np.inf)


def trending(data: Dataset, visits: Visits, depth: int = DEPTH) -> Scored:
    """The same, where a basket counts half as much with every three days of age. It needs a calendar."""
    return _counted(data, visits, depth, HALF_LIFE)


def personal_frequency(data: Dataset, visits: Visits, depth: int = DEPTH) -> Scored:
    """In what share of the customer's own baskets the product has stood. Popularity breaks ties and fills the list."""
    return _counted(data, visits, depth, np.inf, personal=True)


def _counted(data: Dataset, visits: Visits, depth: int, half_life: float, personal: bool = False) -> Scored:
    past, merchandise = Past(data, visits), data.products["merchandise"].to_numpy()
    bought, parts = past.bought(), []
    for rows, sales in _sales(past, half_life):
        own = bought[rows]
        sizes = np.diff(own.indptr) + depth
        ranked = np.where((sales > 0) & merchandise, sales, -np.inf)
        best = top_k(ranked, np.array([0, len(sales)]), int(sizes.max()))[1]
        start = ragged.starts_of(np.minimum(sizes, len(best)))
        places = np.arange(start[-1]) - np.repeat(start[:-1], np.diff(start))
        # Half a purchase makes a best seller a candidate, and rounds away again.
        both = own + sparse.csr_matrix((np.full(len(places), 0.5, np.float32), best[places], start), shape=own.shape)
        both.sort_indices()
        score = sales[both.indices]
        if personal:
            baskets = np.repeat((past.end - past.first)[rows], np.diff(both.indptr))
            score = (np.floor(both.data) + score / (sales.max(initial=0) + 1)) / (baskets + 1)
        parts.append(
            (rows, Scored(both.indptr.astype(np.int64), both.indices, score.astype(np.float32), both.data >= 1))
        )
    return in_order(parts)


def _sales(past: Past, half_life: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of visits, each with every product's sales before it, aged up to the latest basket among them."""
    sales, counted, now = np.zeros(past.baskets.shape[1]), np.zeros(len(past.time), dtype=bool), -np.inf
    owner = ragged.owners(past.customer_start)
    for rows, ends in past.snapshots(DAY, RECOUNTS):
        fresh = np.flatnonzero(~counted & (np.arange(len(owner)) < ends[owner]))
        if len(fresh):
            time, counted[fresh] = past.time[fresh], True
            fade, now = 0.5 ** ((time.max() - now) / half_life) if now > -np.inf else 0, time.max()
            sales = sales * fade + past.baskets[fresh].T @ 0.5 ** ((now - time) / half_life)
        yield rows, sales
