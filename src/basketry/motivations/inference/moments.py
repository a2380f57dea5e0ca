"""All that the global step needs to know of the trips: sums, which add up over shards."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Layout:
    """The order of the features (1, previous α, x, w, κ) on which α is regressed."""

    n_motivations: int
    n_x: int
    n_w: int

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Each block of features, under the name of its coefficients."""
        sizes = {"delta": 1, "rho": self.n_motivations, "beta": self.n_x, "gamma": self.n_w}
        sizes["kappa"] = self.n_motivations
        ends = np.cumsum(list(sizes.values())).tolist()
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    @cached_property
    def membership(self) -> np.ndarray:
        """Features × blocks: 1 where the feature is in the block."""
        return np.repeat(np.eye(len(self.blocks)), [block.stop - block.start for block in self.blocks.values()], axis=0)

    @property
    def size(self) -> int:
        return self.blocks["kappa"].stop


@dataclass(frozen=True, eq=False)
class Moments:
    """Expectations under q, summed over trips. f is a trip's features, with zero for a first trip's previous α."""

    first_gram: np.ndarray
    """Σ E[f fᵀ] over first trips; its corner is the number of customers."""
    first_cross: np.ndarray
    """Σ E[f αᵀ] over first trips."""
    later_gram: np.ndarray
    later_cross: np.ndarray
    squares: np.ndarray
    """Σ E[α²] over all trips."""
    alpha_entropy: float
    kappa_entropy: float

    def __add__(self, other: Moments) -> Moments:
        return Moments(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    @property
    def n_customers(self) -> float:
        return self.first_gram[0, 0]

    @property
    def n_trips(self) -> float:
        return self.first_gram[0, 0] + self.later_gram[0, 0]
