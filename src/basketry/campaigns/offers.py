"""Offers as the model sees them: sets of products, each with a window of days."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basketry.data import ragged


@dataclass(frozen=True, eq=False)
class Offers:
    start: np.ndarray
    product: np.ndarray
    """A run of distinct codes for each offer."""
    lead: np.ndarray
    """The days from the cut until each offer opens."""
    days: np.ndarray
    """How long each stays open."""

    @classmethod
    def of(cls, sets: Sequence[np.ndarray], days: float | np.ndarray, lead: float | np.ndarray = 0) -> Offers:
        start, product = ragged.starts_of(np.array([len(one) for one in sets])), np.concatenate(sets).astype(np.int32)
        return cls(start, product, *(np.broadcast_to(one, len(sets)).astype(np.float64) for one in (lead, days)))

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, rows: np.ndarray) -> Offers:
        start, at = ragged.take(self.start, rows)
        return Offers(start, self.product[at], self.lead[rows], self.days[rows])

    def bits(self, n_products: int) -> np.ndarray:
        """For each product, a bit for each offer that covers it. There may be 64 offers."""
        bits = np.zeros(n_products, dtype=np.uint64)
        np.bitwise_or.at(bits, self.product, np.uint64(1) << ragged.owners(self.start).astype(np.uint64))
        return bits
