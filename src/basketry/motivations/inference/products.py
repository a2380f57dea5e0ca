"""q(φ): which items each motivation leads to. It is Dirichlet(prior + counts), with counts of items × M."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from basketry.compute import simd
from basketry.compute.device import CPU, Array, Device
from basketry.compute.held import pairings
from basketry.compute.pool import Pool
from basketry.motivations.inference import product_kernels, product_twins

BLOCK = 1 << 17
"""Numbers in the block of rows that one thread updates at a time."""


@dataclass(frozen=True, eq=False)
class Products:
    """One state of q(φ), in the memory of its device."""

    counts: np.ndarray
    """Padded rows: the concentrations less the prior."""
    phi: np.ndarray
    """Padded rows: Φ = exp E[log φ], each scaled to a largest entry of 1, since a rare item's row can underflow."""
    log_scale: float
    """What that scaling takes out of the log-likelihood of all purchases."""
    negative_kl: float
    """−KL(q(φ) ‖ p(φ))."""

    def fetched(self, device: Device) -> Products:
        return Products(device.get(self.counts), device.get(self.phi), self.log_scale, self.negative_kl)


class ProductStep:
    """Updates q(φ) from the shards' demand, in blocks of rows on the pool, or all at once on a GPU."""

    def __init__(
        self, pool: Pool, prior: np.ndarray, totals: np.ndarray, n_motivations: int, device: Device = CPU
    ) -> None:
        self.pool, self.n_motivations, self.device = pool, n_motivations, device
        self.kernels: Any = product_twins if device.is_gpu else product_kernels
        self.prior, self.totals = device.put(prior.astype(np.float32)), device.put(np.asarray(totals, np.float64))
        self.prior_size = prior.astype(np.float32).sum(dtype=np.float64)
        self.plain = device.rows(len(prior), n_motivations)
        edges = np.linspace(0, len(prior), 1 + (1 if device.is_gpu else -(-self.plain.size // BLOCK))).astype(int)
        self.blocks = [slice(low, high) for low, high in pairwise(edges.tolist())]

    def from_counts(self, counts: np.ndarray) -> Products:
        """The state with these counts."""
        sizes = counts.astype(np.float32).sum(axis=0, dtype=np.float64)
        return self._expect(self.device.put(simd.as_rows(counts)), sizes)

    def update(self, old: Products, demands: list[Array], momentum: float) -> tuple[Products, float]:
        """The next state, and E[log p(y | z, φ)] of the old one. Leaves `demands` zeroed."""
        counts = self.device.rows(len(self.prior), self.n_motivations)

        def gather(rows: slice) -> np.ndarray:
            sums = self.device.xp.zeros(counts.shape[1] + 1)
            for low, high in pairings(len(demands)):
                self.kernels.drain(demands[high][rows], demands[low][rows])
            self.kernels.extrapolate(old.phi[rows], demands[0][rows], momentum, self.plain[rows], counts[rows], sums)
            return self.device.get(sums)

        sums = self.pool.sum(gather, self.blocks)
        return self._expect(counts, sums[: self.n_motivations]), sums[-1] + old.log_scale

    def _expect(self, counts: Array, sizes: np.ndarray) -> Products:
        prior_size, device = self.prior_size, self.device
        normaliser = scipy.special.digamma(prior_size + sizes)
        offsets = simd.as_rows(normaliser)
        offsets[self.n_motivations :] = 1e30
        phi, offsets = device.rows(len(counts), self.n_motivations), device.put(offsets)

        def block(rows: slice) -> np.ndarray:
            sums = self.kernels.expect(counts[rows], self.prior[rows], self.totals[rows], offsets, phi[rows])
            return np.array(device.get(sums))

        log_scale, entries = self.pool.sum(block, self.blocks)
        log_gamma = scipy.special.gammaln
        columns = log_gamma(prior_size) - log_gamma(prior_size + sizes) + sizes * (normaliser - 1)
        return Products(counts, phi, log_scale, entries + columns.sum())
