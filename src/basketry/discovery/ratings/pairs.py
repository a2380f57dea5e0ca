"""The ratings of a dataset, and how well a fit predicts those that are held out of it."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy import sparse

from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.discovery.factors.model import dots
from basketry.discovery.factors.pairs import events_of, purchases
from basketry.errors import BasketryError

ENOUGH_RATED = 0.1
"""Real ratings are used unasked if there are this many for each pair of a customer and a product that they bought."""
HELD_OUT = 0.1
MAX_LEVELS = 10


def ratings_of(data: Dataset, source: str, cap: int) -> tuple[sparse.csr_matrix, bool]:
    """Customers × products, and whether the ratings are real. A rating of 0 is stored. Of several, the last counts."""
    counts = purchases(data)
    rows = events_of(data, "rating").filter(pl.col("rating").is_finite()) if source != "counts" else data.events[:0]
    rows = rows.unique(["customer", "product"], keep="last").sort("customer", "product")
    if source == "ratings" and rows.is_empty():
        raise BasketryError("The data has no ratings: read it with --column rating=NAME, or use source='counts'.")
    if source == "ratings" or len(rows) >= ENOUGH_RATED * counts.nnz:
        start = np.searchsorted(rows["customer"].to_numpy(), np.arange(counts.shape[0] + 1))
        columns = (rows[name].to_numpy(writable=True) for name in ("rating", "product"))
        return sparse.csr_matrix((*columns, start), shape=counts.shape), True
    counts.data = np.minimum(counts.data, cap)
    return counts, False


class HeldOut:
    """A random tenth of the ratings, and the `rest` to fit on."""

    def __init__(self, ratings: sparse.csr_matrix, seed: int) -> None:
        kept = np.random.default_rng([seed, 2]).permutation(ratings.nnz) >= int(HELD_OUT * ratings.nnz)
        start = ragged.starts_of(kept)[ratings.indptr]
        self.rest = sparse.csr_matrix((ratings.data[kept], ratings.indices[kept], start), shape=ratings.shape)
        self.customer, self.product = ragged.owners(ratings.indptr)[~kept], ratings.indices[~kept]
        self.rating, self.limits = ratings.data[~kept].astype(np.float64), (ratings.data.min(), ratings.data.max())

    def predicted(self, customers: np.ndarray, products: np.ndarray) -> np.ndarray:
        return dots(customers, self.customer, products, self.product).clip(*self.limits).astype(np.float64)

    def rmse(self, customers: np.ndarray, products: np.ndarray) -> float:
        return float(
            np.sqrt(np.square(self.predicted(customers, products) - self.rating).sum() / (len(self.rating) or 1))
        )

    def errors(self, customers: np.ndarray, products: np.ndarray) -> pl.DataFrame:
        level = self.rating
        if len(np.unique(level)) > MAX_LEVELS:
            edges = np.linspace(*self.limits, MAX_LEVELS + 1, dtype=np.float64)
            level = (edges[:-1] + np.diff(edges) / 2)[np.searchsorted(edges[1:-1], level)]
        rows = pl.DataFrame({"rating": level, "true": self.rating, "predicted": self.predicted(customers, products)})
        error = pl.col("predicted") - pl.col("true")
        figures = {"predicted": pl.mean("predicted"), "rmse": error.pow(2).mean().sqrt(), "mae": error.abs().mean()}
        return rows.group_by("rating").agg(ratings=pl.len().cast(pl.Int64), **figures).sort("rating")
