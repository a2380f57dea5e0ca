"""TIFU-KNN (Hu, He, Gao and Zhang, 2020): a customer's decayed frequencies, blended with their neighbours'."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import sparse

from basketry.compute.jit import kernel
from basketry.compute.pool import Pool
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.visits import Scored, Visits
from basketry.evaluate.counting import DEPTH
from basketry.evaluate.marking import Key
from basketry.evaluate.past import Past, in_order

CROWD = 30_000
"""Neighbours are sought among this many customers at most, evenly picked, so that time grows with the visits only."""
SNAPSHOTS = 24
CELLS_AT_ONCE = 1 << 21
DECAYS = tuple(product((0.9, 0.8, 0.95, 0.98, 1.0), (0.7, 0.9)))
"""The basket and group decays that `fit` tries, the paper's first."""
TRIALS = 2_000


@dataclass(frozen=True, kw_only=True)
class TifuKnn:
    """A `Scorer`. The paper's symbols are k, α, m, r_b and r_g, in the order of the fields."""

    neighbours: int = 300
    own_share: float = 0.7
    groups: int = 7
    basket_decay: float = 0.9
    group_decay: float = 0.7
    depth: int = DEPTH
    threads: int | None = None

    def fit(self, data: Dataset) -> TifuKnn:
        """The same, with the decays whose profiles best predict some customers' last baskets in this data.

        The paper's forget too fast for long histories, where they lose to plain frequency and so flatter any rival.
        """
        back = [(s.customer, s.time[s.customer_start[1:] - 1], s.time[s.customer_start[:-1]]) for s in data.shards]
        customer, last, first = (np.concatenate(arrays) for arrays in zip(*back, strict=True))
        rows = np.flatnonzero((customer >= 0) & (last > first))
        if not len(rows):
            return self
        rows = rows[np.argsort(customer[rows])][:: 1 + (len(rows) - 1) // TRIALS]
        past = Past(data, Visits.at(data, customer[rows], last[rows]))
        key = Key(data, past.visits, past.following())

        def merit(model: TifuKnn) -> float:
            own = model.profiles(past, past.first, past.end)
            scored = Scored(own.indptr, own.indices, own.data, np.ones(own.nnz, dtype=bool))
            return float(np.nansum(key.mark(scored).lists(10)["ndcg"]))

        return max((replace(self, basket_decay=one, group_decay=other) for one, other in DECAYS), key=merit)

    def __call__(self, data: Dataset, visits: Visits) -> Scored:
        past = Past(data, visits)
        parts: list[tuple[np.ndarray, Scored]] = []
        own = self.profiles(past, past.first, past.end)
        hidden = ~data.products["merchandise"].to_numpy()
        with Pool(self.threads) as pool:
            for rows, ends in past.snapshots(7 * DAY, SNAPSHOTS):
                crowd = np.flatnonzero((past.customer >= 0) & (ends > past.customer_start[:-1]))
                crowd = crowd[:: 1 + len(crowd) // (CROWD + 1)]
                profiles = self.profiles(past, past.customer_start[crowd], ends[crowd])
                seat = np.full(len(past.customer) + 1, -1)
                seat[crowd] = np.arange(len(crowd))
                halves = np.asarray(profiles.multiply(profiles).sum(axis=1)).ravel() / 2
                size = max(CELLS_AT_ONCE // max(*profiles.shape, 1), 1)
                blocks = [rows[low : low + size] for low in range(0, len(rows), size)]
                tasks = [(own[block], seat[past.place[block]]) for block in blocks]
                answers = pool.map(self._blend, tasks, profiles, profiles.T.tocsr(), halves, hidden)
                parts += zip(blocks, answers, strict=True)
        return in_order(parts)

    def profiles(self, past: Past, first: np.ndarray, end: np.ndarray) -> sparse.csr_matrix:
        """For each stretch of baskets, the decayed mean of its groups' decayed means.

        As in the authors' code, a basket decays with its distance from the last one, and the later groups take the
        baskets that are left over.
        """
        start = ragged.starts_of(end - first)
        owner = ragged.owners(start)
        count, back = (end - first)[owner], start[owner + 1] - 1 - np.arange(start[-1])
        groups = np.minimum(count, self.groups)
        size, larger = np.divmod(count, groups)
        is_late = back < larger * (size + 1)
        group = np.where(is_late, back // (size + 1), (back - larger) // size)
        weights = self.basket_decay**back * self.group_decay**group / ((size + is_late) * groups)
        return past.sums(first, end, np.maximum(weights, 1e-30))

    def _blend(
        self,
        task: tuple[sparse.csr_matrix, np.ndarray],
        profiles: sparse.csr_matrix,
        buyers: sparse.csr_matrix,
        halves: np.ndarray,
        hidden: np.ndarray,
    ) -> Scored:
        (own, seat), (n_crowd, n_products) = task, profiles.shape
        visit, k = np.arange(len(seat)), min(self.neighbours, n_crowd - 1)
        scores = np.zeros((len(seat), n_products), dtype=np.float32)
        if k > 0:
            # Half the squared distance, less a constant for each visit.
            distance = np.tile(halves, (len(seat), 1))
            _add_product(distance, own.indptr, own.indices, -own.data, buyers.indptr, buyers.indices, buyers.data)
            distance[visit[seat >= 0], seat[seat >= 0]] = np.inf
            nearest = np.argpartition(distance, k - 1)[:, :k].ravel().astype(own.indices.dtype)
            start = np.arange(0, len(nearest) + 1, k, dtype=own.indptr.dtype)
            weights = np.full(len(nearest), (1 - self.own_share) / k, dtype=np.float32)
            _add_product(scores, start, nearest, weights, profiles.indptr, profiles.indices, profiles.data)
        scores[:, hidden] = 0
        repeats, scores = ragged.owners(own.indptr).astype(np.int64) * n_products + own.indices, scores.ravel()
        again = scores[repeats] + np.float32(self.own_share) * own.data
        scores[repeats] = 0
        edges = np.arange(len(seat) + 1) * n_products
        new = top_k(scores, edges, self.depth)[1]
        new = new[scores[new] > 0]
        cells = np.append(repeats, new)
        order = np.argsort(cells)
        cells, score = cells[order], np.append(again, scores[new])[order]
        return Scored(np.searchsorted(cells, edges), (cells % n_products).astype(np.int32), score, order < len(repeats))


@kernel
def _add_product(
    out: np.ndarray,
    start: np.ndarray,
    row: np.ndarray,
    weight: np.ndarray,
    row_start: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
) -> None:
    """Add the product of two CSR matrices to a dense one."""
    for line in range(len(start) - 1):
        total = out[line]
        for at in range(start[line], start[line + 1]):
            factor = weight[at]
            for entry in range(np.uint64(row_start[row[at]]), np.uint64(row_start[row[at] + 1])):
                total[np.uint32(column[entry])] += factor * value[entry]
