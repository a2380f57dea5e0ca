"""EASE (Steck, 2019): each product regressed on all the others, in closed form, and cut to its strongest weights."""

from __future__ import annotations

import numpy as np

from basketry.compute.jit import kernel
from basketry.data import ragged

MOST_PRODUCTS = 4_000
"""The work grows with the cube of this. Rarer products are left to their neighbours."""
RIDGE = 0.04
"""Of the mean row sum of the Gram matrix, so that it suits long histories and short ones."""


def ease(start: np.ndarray, product: np.ndarray, n_products: int, k: int) -> tuple[np.ndarray, ...]:
    """From each customer's run of distinct products, a run of up to k products and weights for each product."""
    from scipy.linalg import lapack

    counts = np.bincount(product, minlength=n_products)
    chosen = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_PRODUCTS, np.count_nonzero(counts > 1))])
    sizes, n = np.zeros(n_products, dtype=np.int64), len(chosen)
    if n < 2:
        return ragged.starts_of(sizes), np.zeros(0, np.int32), np.zeros(0, np.float32)
    place = np.full(n_products, -1, dtype=np.int32)
    place[chosen] = np.arange(n)
    member = place[product]
    gram = np.zeros((n, n), dtype=np.float32)
    _count(ragged.starts_of(member >= 0)[start], member[member >= 0], gram)
    gram.flat[:: n + 1] += 1 + RIDGE * 2 * gram.sum(dtype=np.float64) / n
    factor, _ = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
    inverse = lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
    diagonal = inverse.diagonal().copy()
    sizes[chosen] = k = min(k, n - 1)
    parts = []
    for low in range(0, n, 256):
        rows = slice(low, low + 256)
        weights = (inverse[rows] + inverse[:, rows].T) / -diagonal
        np.fill_diagonal(weights[:, low:], 0)
        best = np.sort(np.argpartition(-np.abs(weights), k - 1)[:, :k])
        parts.append((chosen[best].astype(np.int32).ravel(), np.take_along_axis(weights, best, 1).ravel()))
    return ragged.starts_of(sizes), *(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


@kernel
def _count(start: np.ndarray, member: np.ndarray, gram: np.ndarray) -> None:
    """The upper half only: each run rises."""
    for run in range(len(start) - 1):
        own = member[start[run] : start[run + 1]]
        for at in range(len(own)):
            row = gram[own[at]]
            for other in own[at:]:
                row[np.uint32(other)] += 1
