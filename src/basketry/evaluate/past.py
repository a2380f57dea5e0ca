"""A dataset's baskets as one sparse matrix, and which of them each visit may know."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.splits import Truth
from basketry.data.visits import NO_CUT, Scored, Visits


class Past:
    """Visit v knows its customer's baskets from row `first[v]` up to `end[v]`; theirs stop at `stop[v]`."""

    def __init__(self, data: Dataset, visits: Visits) -> None:
        self.data, self.visits = data, visits
        columns = ((s.customer, np.diff(s.customer_start), s.time, np.diff(s.basket_start)) for s in data.shards)
        self.customer, counts, self.time, sizes = (np.concatenate(arrays) for arrays in zip(*columns, strict=True))
        self.customer_start = ragged.starts_of(counts)
        product = np.concatenate([shard.product for shard in data.shards])
        entries = np.ones(len(product), dtype=np.float32), product, ragged.starts_of(sizes)
        self.baskets = sparse.csr_matrix(entries, shape=(len(sizes), len(data.products)))

        shard, position = data.places(visits.customer)
        offsets = ragged.starts_of(np.array([len(shard.customer) for shard in data.shards]))
        self.place = np.where(shard < 0, -1, offsets[shard] + position)
        self.first = self.customer_start[self.place]
        self.stop = self.customer_start[np.where(shard < 0, -1, self.place + 1)]
        self.end = ragged.search(self.time, self.first, self.stop, visits.cut)

    def sums(self, first: np.ndarray, end: np.ndarray, weights: np.ndarray | None = None) -> sparse.csr_matrix:
        """Stretches × products: the sum of each stretch of baskets, with a weight for each basket of each stretch."""
        start = ragged.starts_of(end - first)
        rows = np.repeat(first - start[:-1], end - first) + np.arange(start[-1])
        weights = np.ones(len(rows), dtype=np.float32) if weights is None else weights.astype(np.float32)
        total = sparse.csr_matrix((weights, rows, start), shape=(len(first), len(self.time))) @ self.baskets
        total.sort_indices()
        return total

    def bought(self) -> sparse.csr_matrix:
        """Visits × products: in how many baskets the customer bought the product before the cut."""
        return self.sums(self.first, self.end)

    def snapshots(self, step: int, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Groups of visits in time order, each with the row up to which all of them know each customer's baskets.

        On a calendar, cuts that differ are rounded down to `step`, which widens to keep to `most` groups.
        Otherwise there is one group, which knows everything but what its own customers' cuts hide.
        """
        if not len(self.visits):
            return
        first, stop = self.customer_start[:-1], self.customer_start[1:]
        if not self.data.clock.has_dates:
            ends = stop.copy()
            np.minimum.at(ends, self.place[self.place >= 0], self.end[self.place >= 0])
            yield np.arange(len(self.visits)), ends
            return
        cut = self.visits.cut
        asked = cut[cut < NO_CUT]
        step *= 1 + (int(np.ptp(asked)) if len(asked) else 0) // (step * most)
        group = cut // step
        for one in np.unique(group):
            rows = np.flatnonzero(group == one)
            moment = one * step if np.ptp(cut) else cut[0]
            yield rows, ragged.search(self.time, first, stop, np.full(len(first), moment))

    def following(self) -> Truth:
        """For each visit, the customer's first basket from the cut on, or nothing."""
        basket = self.sums(self.end, np.minimum(self.end + 1, self.stop))
        return Truth(basket.indptr.astype(np.int64), basket.indices)


def in_order(parts: list[tuple[np.ndarray, Scored]]) -> Scored:
    """Answers for groups of visits, as one answer in the visits' own order."""
    if not parts:
        return Scored(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0, bool))
    rows, answers = zip(*parts, strict=True)
    joined = Scored.join(list(answers))
    return joined.select(*ragged.take(joined.start, np.argsort(np.concatenate(rows))))
