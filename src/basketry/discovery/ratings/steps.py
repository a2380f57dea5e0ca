"""Biased matrix factorisation by gradient steps (Koren, Bell and Volinsky, 2009).

A rating, in standard deviations from the mean, is p·q + b + c. A customer's row is (p, b, 1) and a product's is
(q, 1, c), so that is one dot product. A step descends half the squared error plus half of λ‖·‖² for both rows.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from basketry.compute import simd
from basketry.compute.jit import kernel
from basketry.compute.pool import Pool
from basketry.compute.simd import LANES, load, prefetch, splat, store, total
from basketry.data import ragged
from basketry.discovery.factors import blocks

AHEAD = 8
SPREAD = 0.05
DIVERGED = 100.0
"""In standard deviations of the ratings."""


def rates(n_factors: int, step: float, penalty: float, bias_penalty: float) -> np.ndarray:
    """For each entry of a row: a customer's step and the share that they keep, then the same for a product."""
    own, other = (step * np.append(np.ones(n_factors), moves) for moves in ((1, 0), (0, 1)))
    penalties = np.append(np.full(n_factors, penalty), [bias_penalty] * 2)
    return simd.as_rows(np.array([own, 1 - own * penalties, other, 1 - other * penalties]))


@kernel
def take_steps(
    who: np.ndarray, what: np.ndarray, rating: np.ndarray, customers: np.ndarray, products: np.ndarray, rate: np.ndarray
) -> None:
    width = products.shape[1]
    for n in range(len(rating)):
        u, i, soon, guess = who[n] * width, what[n] * width, min(n + AHEAD, len(rating) - 1), splat(0)
        for at in range(0, width, LANES):
            prefetch(customers, who[soon] * width + at)
            prefetch(products, what[soon] * width + at)
            guess += load(customers, u + at) * load(products, i + at)
        error = rating[n] - total(guess)
        for at in range(0, width, LANES):
            own, other = load(customers, u + at), load(products, i + at)
            store(customers, u + at, own * load(rate, width + at) + error * (other * load(rate, at)))
            store(products, i + at, other * load(rate, 3 * width + at) + error * (own * load(rate, 2 * width + at)))


class Descent:
    """Ratings, shuffled and dealt into blocks once, for any number of fits."""

    def __init__(self, ratings: sparse.csr_matrix, seed: int) -> None:
        random, self.seed, self.shape = np.random.default_rng(seed), seed, ratings.shape
        self.mean, self.scale = float(ratings.data.mean(dtype=np.float64)), float(ratings.data.std()) or 1.0
        self.n_groups = n = blocks.group_count(ratings.nnz, ratings.shape[1])
        sizes = np.diff(ratings.indptr[blocks.even_edges(ratings.indptr, n)])
        block = (n * np.arange(n)).astype(np.uint8).repeat(sizes)
        block += random.integers(n, size=ratings.shape[1], dtype=np.uint8)[ratings.indices]
        start, order = ragged.starts_of(np.bincount(block, minlength=n * n)), np.argsort(block, kind="stable")
        columns = (
            ragged.owners(ratings.indptr),
            ratings.indices.astype(np.int32),
            (ratings.data - self.mean) / self.scale,
        )
        self.blocks = [
            [column[rows] for column in columns] for rows in map(random.permutation, np.split(order, start[1:-1]))
        ]
        self.rated = np.diff(ratings.indptr) > 0, np.bincount(ratings.indices, minlength=ratings.shape[1]) > 0

    def fit(
        self, pool: Pool, step: float, n_factors: int, epochs: int, penalty: float, bias_penalty: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The customers' and the products' rows on the ratings' own scale, with the mean in c. None if they diverge."""
        random, n = np.random.default_rng([self.seed, 1]), self.n_groups
        customers, products = (simd.rows(size, n_factors + 2) for size in self.shape)
        for rows, rated in zip((customers, products), self.rated, strict=True):
            rows[rated, :n_factors] = SPREAD * random.standard_normal((rated.sum(), n_factors), dtype=np.float32)
        customers[:, n_factors + 1] = products[:, n_factors] = 1

        def work(block: tuple[int, int], rate: np.ndarray) -> None:
            who, what, rating = self.blocks[block[0] * n + block[1]]
            take_steps(who, what, rating, customers, products, rate)

        for epoch in range(epochs):
            rate = rates(n_factors, step * (1 - epoch / epochs), penalty, bias_penalty)
            for one in blocks.rounds(n, random):
                pool.map(work, one, rate)
        if not all(np.abs(rows).max() < DIVERGED for rows in (customers, products)):
            return None
        customers, products = customers[:, : n_factors + 2].copy(), products[:, : n_factors + 2].copy()
        customers[:, :-1] *= self.scale
        products[:, -1] = self.mean + self.scale * products[:, -1]
        return customers, products
