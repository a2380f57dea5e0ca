"""The kernels that walk a block of the rows of q(φ)."""

from typing import Any

import numpy as np

from basketry.compute import simd
from basketry.compute.jit import inline, kernel
from basketry.compute.simd import LANES, load, splat, store


@kernel
def drain(source: np.ndarray, target: np.ndarray) -> None:
    """Move everything in `source` to `target`."""
    for at in range(0, source.size, LANES):
        store(target, at, load(target, at) + load(source, at))
        store(source, at, splat(0))


@kernel
def extrapolate(
    phi: np.ndarray, demand: np.ndarray, momentum: float, plain: np.ndarray, counts: np.ndarray, sums: np.ndarray
) -> None:
    """Put Φ ∘ demand in `plain`, and in `counts` the same with momentum, and zero `demand`.

    Adds up the columns of `counts` in `sums`, and after them Σ plain · log Φ.
    """
    n_items, width = phi.shape
    for item in range(n_items):
        dot = splat(0)
        for at in range(item * width, (item + 1) * width, LANES):
            new = load(phi, at) * load(demand, at)
            dot += new * simd.log(load(phi, at))
            # A count that reaches zero never recovers, so momentum may at most halve it.
            store(counts, at, simd.maximum(new + (new - load(plain, at)) * momentum, new * 0.5))
            store(plain, at, new)
            store(demand, at, splat(0))
        sums[width] += simd.total(dot)
        for m in range(width):
            sums[m] += counts[item, m]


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
