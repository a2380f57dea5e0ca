"""q(φ): which items each motivation leads to. It is Dirichlet(prior + counts), with counts of items × M."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from basketry.compute import simd
from basketry.compute.jit import inline, kernel
from basketry.compute.pool import Pool
from basketry.compute.simd import LANES, load, splat, store

BLOCK = 1 << 17
"""Numbers in the block of rows that one thread updates at a time."""


@dataclass(frozen=True, eq=False)
class Products:
    """One state of q(φ)."""

    counts: np.ndarray
    """Padded rows: the concentrations less the prior."""
    phi: np.ndarray
    """Padded rows: Φ = exp E[log φ], each scaled to a largest entry of 1, since a rare item's row can underflow."""
    log_scale: float
    """What that scaling takes out of the log-likelihood of all purchases."""
    negative_kl: float
    """−KL(q(φ) ‖ p(φ))."""


class ProductStep:
    """Updates q(φ) from the shards' demand, in blocks of rows on the pool."""

    def __init__(self, pool: Pool, prior: np.ndarray, totals: np.ndarray, n_motivations: int) -> None:
        self.pool = pool
        self.prior = prior.astype(np.float32)
        self.totals = totals
        self.n_motivations = n_motivations
        self.real = simd.as_rows(np.ones(n_motivations))
        self.plain = simd.rows(len(prior), n_motivations)
        edges = np.linspace(0, len(prior), -(-self.plain.size // BLOCK) + 1).astype(int)
        self.blocks = [slice(low, high) for low, high in pairwise(edges)]

    def from_counts(self, counts: np.ndarray) -> Products:
        """The state with these counts."""
        return self._expect(simd.as_rows(counts), counts.astype(np.float32).sum(axis=0, dtype=np.float64))

    def update(self, old: Products, demands: list[np.ndarray], momentum: float) -> tuple[Products, float]:
        """The next state, and E[log p(y | z, φ)] of the old one. Leaves `demands` zeroed."""
        counts = simd.rows(len(self.prior), self.n_motivations)

        def gather(rows: slice) -> np.ndarray:
            sums = np.zeros(counts.shape[1] + 1)
            for demand in demands[1:]:
                drain(demand[rows], demands[0][rows])
            sums[-1] = extrapolate(old.phi[rows], demands[0][rows], momentum, self.plain[rows], counts[rows], sums)
            return sums

        sums = self.pool.sum(gather, self.blocks)
        return self._expect(counts, sums[: self.n_motivations]), sums[-1] + old.log_scale

    def _expect(self, counts: np.ndarray, sizes: np.ndarray) -> Products:
        prior_size = self.prior.sum(dtype=np.float64)
        normaliser = digamma(prior_size + sizes)
        offsets = simd.as_rows(normaliser)
        offsets[self.n_motivations :] = 1e30
        phi = simd.rows(len(counts), self.n_motivations)

        def block(rows: slice) -> np.ndarray:
            return np.array(expect(counts[rows], self.prior[rows], self.totals[rows], offsets, phi[rows]))

        log_scale, entries = self.pool.sum(block, self.blocks)
        columns = gammaln(prior_size) - gammaln(prior_size + sizes) + sizes * (normaliser - 1)
        return Products(counts, phi, log_scale, entries + columns.sum())


@kernel
def drain(source: np.ndarray, target: np.ndarray) -> None:
    """Move everything in `source` to `target`."""
    for at in range(0, source.size, LANES):
        store(target, at, load(target, at) + load(source, at))
        store(source, at, splat(0))


@kernel
def extrapolate(
    phi: np.ndarray, demand: np.ndarray, momentum: float, plain: np.ndarray, counts: np.ndarray, sizes: np.ndarray
) -> float:
    """Put Φ ∘ demand in `plain`, and in `counts` the same with momentum; add up its columns in `sizes`.

    Returns Σ plain · log Φ, and zeroes `demand`.
    """
    n_items, width = phi.shape
    likelihood = 0.0
    for item in range(n_items):
        dot = splat(0)
        for at in range(item * width, (item + 1) * width, LANES):
            new = load(phi, at) * load(demand, at)
            dot += new * simd.log(load(phi, at))
            # A count that reaches zero never recovers, so momentum may at most halve it.
            store(counts, at, simd.maximum(new + (new - load(plain, at)) * momentum, new * 0.5))
            store(plain, at, new)
            store(demand, at, splat(0))
        likelihood += simd.total(dot)
        for m in range(width):
            sizes[m] += counts[item, m]
    return likelihood


@inline
def _gamma_terms(count: Any, prior: Any) -> tuple[Any, Any]:
    """With η = prior + count: ψ(η), and log Γ(η) − count · (ψ(η) − 1) up to a term in the prior alone.

    Stirling's series at η + 4, arranged so that the terms which grow like η cancel on paper, not in float32.
    """
    eta = count + prior
    outer, inner = eta * (eta + 3), (eta + 1) * (eta + 2)
    rising = outer * inner
    r = 1 / (eta + 4)
    r2 = r * r
    log_y = simd.log(eta + 4)
    below = (eta * 2 + 3) * (outer + inner) / rising
    below += r * 0.5 + r2 * (1 / 12 - r2 * (1 / 120 - r2 * (1 / 252 - r2 * (1 / 240))))
    series = r * (1 / 12 - r2 * (1 / 360 - r2 * (1 / 1260 - r2 * (1 / 1680))))
    return log_y - below, log_y * (prior + 3.5) + series - simd.log(rising) + count * below


@kernel
def expect(
    counts: np.ndarray, prior: np.ndarray, totals: np.ndarray, normaliser: np.ndarray, phi: np.ndarray
) -> tuple[float, float]:
    """Write the scaled Φ. Returns Σ totals · log scale, and the entries' part of −KL."""
    n_items, width = counts.shape
    log_scale = entries = 0.0
    unused = _gamma_terms(splat(0), prior[0])[1]
    for item in range(n_items):
        if item and prior[item] != prior[item - 1]:
            unused = _gamma_terms(splat(0), prior[item])[1]
        row = item * width
        top, gain = splat(-np.inf), splat(0)
        for k in range(0, width, LANES):
            psi, term = _gamma_terms(load(counts, row + k), prior[item])
            psi -= load(normaliser, k)
            store(phi, row + k, psi)
            top = simd.maximum(top, psi)
            gain += term - unused
        shift = simd.largest(top)
        for k in range(0, width, LANES):
            store(phi, row + k, simd.exp(load(phi, row + k) - shift))
        log_scale += totals[item] * shift
        entries += simd.total(gain)
    return log_scale, entries
