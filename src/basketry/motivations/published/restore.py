"""The arrays of a state file, ours or the original package's, as a state for the engine to go on from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from basketry.compute import simd
from basketry.errors import BasketryError
from basketry.motivations.inference.dynamics import SCALED, Dynamics, Spread, Tastes
from basketry.motivations.inference.local import Posterior
from basketry.motivations.inference.trip_kernels import MAX_MEAN
from basketry.motivations.published.expfam import gamma_v, mvn, normal_v, precision_in, wishart
from basketry.motivations.trips import Trips

Saved = Callable[[str], np.ndarray]
"""Key → array. Only the keys of free factors are asked for, so the original's pickles are never touched."""


class Mismatch(BasketryError):
    """A state that belongs to another run. The message continues a sentence about the file."""


def restore(
    saved: Saved, prior: Dynamics, shards: Sequence[Trips], n_items: int
) -> tuple[np.ndarray, Dynamics, list[Posterior]]:
    """The counts of q(φ), the other global factors, and each shard's q(α) and q(κ)."""
    m = prior.layout.n_motivations

    def take(key: str, *shape: int) -> np.ndarray:
        values = np.asarray(saved(key), dtype=np.float64)
        if values.shape != shape:
            raise Mismatch(f"has a {key} of shape {values.shape}, where these data and this M need {shape}")
        if not np.isfinite(values).all():
            raise Mismatch(f"has a {key} that is not finite")
        return values

    variant = "FULL" if saved("rho_outer").any() else "NO_VAR" if saved("lambda_kappa").any() else "LDA_X"
    if variant != prior.variant:
        raise Mismatch(f"is a state of {variant}, not of {prior.variant}")
    trip_ends, customer_ends = np.cumsum([(trips.n_trips, trips.n_customers) for trips in shards], axis=0).T
    mu, s, by_trip = (take(key, trip_ends[-1], m) for key in ("mu_q_alpha", "sigma_sq_q_alpha", "counts_basket"))
    sizes = np.concatenate([np.diff(trips.trip_start) for trips in shards])
    totals = sum(trips.item_totals(n_items) for trips in shards)
    if not (
        np.allclose(by_trip.sum(axis=1), sizes) and np.allclose(take("counts_phi", n_items, m).sum(axis=1), totals)
    ):
        raise Mismatch("was estimated on other purchases")
    if (s <= 0).any():
        raise Mismatch("has a sigma_sq_q_alpha that is not positive")

    padded_s = simd.as_rows(s)
    padded_s[:, m:] = 1
    parts = (
        np.split(simd.as_rows(mu.clip(-MAX_MEAN, MAX_MEAN)), trip_ends[:-1]),
        np.split(padded_s, trip_ends[:-1]),
        np.split(take("kappa", customer_ends[-1], m), customer_ends[:-1]),
    )
    posteriors = [Posterior(*part) for part in zip(*parts, strict=True)]
    return np.maximum(take("eta_q_phi", n_items, m) - 1 / n_items, 0), _dynamics(take, prior), posteriors


def _dynamics(take: Callable[..., np.ndarray], prior: Dynamics) -> Dynamics:
    m = prior.layout.n_motivations
    shapes, rates = gamma_v.map_from_eta_to_alpha_beta(take("eta_q_tau_alpha", 2 * m))
    if min(shapes.min(), rates.min()) <= 0:
        raise Mismatch("has an eta_q_tau_alpha of no Gamma distribution")
    dynamics = replace(prior, coefficients=prior.coefficients.copy(), spreads={}, tau_shape=shapes[0], tau_rates=rates)
    for name in prior.spreads:
        means = dynamics.mean_of(name)
        if name == "delta":
            means[:, 0], variances = normal_v.map_from_eta_to_mu_sigma_sq(take("eta_q_delta", 2 * m))
            dynamics.spreads[name] = Spread(np.eye(1), variances[:, None])
        else:
            size = means.shape[1]
            means[:] = take(name, m, size)
            dynamics.spreads[name] = _spread(precision_in(take(f"eta_q_{name}", m, size + size**2), size))
    if prior.has_carry_over:
        etas = [take(f"eta_q_delta_{name}", 2) for name in SCALED]
        means, variances = normal_v.map_from_eta_to_mu_sigma_sq(etas)
        dynamics = replace(
            dynamics,
            scale_means=np.append(prior.scale_means[:2], means),
            scale_variances=np.append(prior.scale_variances[:2], variances),
        )
    if prior.has_tastes:
        mean, covariance = mvn.map_from_eta_to_mu_cov(take("eta_q_mu_kappa", m + m**2))
        degrees, scale = wishart.map_from_eta_to_n_v(take("eta_q_lambda_kappa", 1 + m**2))
        dynamics = replace(dynamics, tastes=Tastes(mean, covariance, float(degrees), scale))
    return dynamics


def _spread(precisions: np.ndarray) -> Spread:
    """Row m's precision is τ_m · gram + I, so the rows share their eigenvectors, and no eigenvalue is below 1."""
    basis = np.linalg.eigh(precisions.sum(axis=0))[1]
    return Spread(basis, 1 / np.maximum((precisions @ basis * basis).sum(axis=1), 1))
