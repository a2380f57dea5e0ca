"""From predicted ratings to a score for a list.

A predicted rating says how much someone would like a product if they had it. Sorted by that alone, a list is headed
by products that two people loved. So the score is

    ln(fans + ½) + RATING × the predicted rating + KINSHIP × z,

with the rating in standard deviations. z says who chooses the product at all: it is the customer's likings,
projected on the leading singular vectors of everyone's, as a vector of unit length over the products.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from basketry.compute.ballot import CROWD
from basketry.compute.pool import Pool
from basketry.storage.bundle import Bundle

RATING, KINSHIP = 0.5, 40.0
RANK, SPARE, PASSES = 32, 10, 3
FEW = 10
"""Added to a product's raters where its column is scaled, so that rare products do not lead."""


def liking(rating: np.ndarray, low: float, high: float) -> np.ndarray:
    """From −1 at the foot of the scale to 1 at its top."""
    return (2 * rating - low - high) / (high - low) if high > low else np.ones_like(rating)


def learn_appeal(likings: sparse.csr_matrix, fans: np.ndarray, products: np.ndarray, scale: float, seed: int) -> Bundle:
    """The products' factors for a list, and what turns likings into a customer's."""
    rated = np.flatnonzero(raters := np.bincount(likings.indices, minlength=len(products)))
    root = np.sqrt(raters[rated] + FEW).astype(np.float32)[:, None]
    rows = sparse.diags(np.maximum(np.diff(likings.indptr), 1).astype(np.float32) ** -0.5)
    matrix = rows @ likings[:, rated] @ sparse.diags(1 / root[:, 0])
    rank = int(np.clip(min(matrix.shape) // 8, 1, RANK))
    with Pool(1):  # It holds BLAS to one thread, so that the machine cannot change the result.
        axes = _leading_axes(matrix, rank, seed)
        into, out = np.zeros((2, len(products), rank), dtype=np.float32)
        into[rated], out[rated] = axes / root, axes * root
        into[raters < CROWD] = 0  # Rating such a product would draw a portrait of whoever bought it.
        spread = out.T @ out
    bias = np.log(fans + 0.5) + RATING / scale * (products[:, -1] - np.median(products[rated, -1]))
    factors = np.column_stack([products[:, :-2], out, bias]).astype(np.float32)
    factors[raters < CROWD, :-1] = 0
    return {"products": factors, "into": into, "spread": spread, "scale": scale}


def _leading_axes(matrix: sparse.csr_matrix, rank: int, seed: int) -> np.ndarray:
    """Right singular vectors, by subspace iteration. Importing scikit-learn's would slow every update."""
    axes = np.random.default_rng(seed).standard_normal((matrix.shape[1], rank + SPARE), np.float32)
    for _ in range(PASSES):
        axes = matrix.T @ np.linalg.qr(matrix @ axes)[0]
    return np.linalg.svd(axes, full_matrices=False)[0][:, :rank]


def appeal_of(customers: np.ndarray, likings: sparse.csr_matrix, saved: Bundle) -> np.ndarray:
    """Customers' factors for a list, from those for ratings. Lukewarm likings count for less."""
    kin = likings @ saved["into"]
    size = np.sqrt(np.einsum("ij,jk,ik->i", kin, saved["spread"], kin).clip(0))
    strength = KINSHIP * np.minimum(abs(likings).max(axis=1).toarray().ravel(), 1) / np.where(size > 1e-6, size, np.inf)
    columns = RATING / saved["scale"] * customers[:, :-2], kin * strength[:, None], np.ones(len(kin))
    return np.column_stack(columns).astype(np.float32)
