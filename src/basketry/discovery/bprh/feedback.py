"""What BPRH learns from: each customer's classes of products, their α, and the sets of co-selected products."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from basketry.errors import BasketryError

MAX_SET_PAIRS = 300_000_000


@dataclass(frozen=True, eq=False)
class Feedback:
    start: np.ndarray
    touched: np.ndarray
    """A run for each customer: what they bought, viewed, liked or carted."""
    weight: np.ndarray
    """uint8: 0 for a purchase, and otherwise that of the weightiest kind of event."""
    alpha: np.ndarray

    @classmethod
    def of(
        cls,
        bought: sparse.csr_matrix,
        events: Mapping[str, sparse.csr_matrix],
        weights: Mapping[str, int],
        omega: float,
    ) -> Feedback:
        """α is ω times the harmonic mean of |B ∩ E|/|B| and |B ∩ E|/|E|, or 1 where that is 0.

        B is what the customer bought, and E what they had events of one kind on. Their kinds are averaged by weight.
        """
        bought = bought.sign()
        classes, n_bought = bought * 255, np.diff(bought.indptr)
        overlap, mass = np.zeros((2, bought.shape[0]))
        for kind, pairs in events.items():
            sizes, both = np.diff(pairs.indptr), np.diff(bought.multiply(pairs).indptr)
            overlap += weights[kind] * 2 * both / np.maximum(n_bought + sizes, 1)
            mass += weights[kind] * (sizes > 0)
            classes = classes.maximum(pairs.sign() * weights[kind])
        alpha = np.where(overlap > 0, omega * overlap / np.maximum(mass, 1), 1).astype(np.float32)
        weight = np.where(classes.data == 255, 0, classes.data).astype(np.uint8)
        return cls(classes.indptr.astype(np.int64), classes.indices.astype(np.int32), weight, alpha)


def co_selected(bought: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """A run for each product: itself, and those with which it shares two buyers or more."""
    if (n_pairs := int(np.square(np.diff(bought.indptr), dtype=np.int64).sum())) > MAX_SET_PAIRS:
        raise BasketryError(
            f"Sets need {n_pairs:,} pairs of purchases counted, and the limit is {MAX_SET_PAIRS:,}: use sets=False."
        )
    bought = bought.sign()
    buyers, step = bought.T.tocsr(), 2**24 // bought.shape[1] + 1
    shared = sparse.vstack([buyers[at : at + step] @ bought >= 2 for at in range(0, buyers.shape[0], step)], "csr")
    shared = shared + sparse.identity(shared.shape[0], dtype=bool, format="csr")
    return shared.indptr.astype(np.int64), shared.indices.astype(np.int32)
