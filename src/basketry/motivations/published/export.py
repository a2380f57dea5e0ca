"""An engine state as the arrays of a state file, with its bound. The engine's sums are float32; these are float64."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from basketry.compute.jit import kernel
from basketry.data import ragged
from basketry.motivations.inference.ascent import State
from basketry.motivations.inference.dynamics import LOG_2PI, Dynamics, Spread
from basketry.motivations.published import Arrays
from basketry.motivations.published.factors import global_arrays, outer
from basketry.motivations.trips import Trips

CHUNK = 1 << 20
"""Numbers of `kappa_outer` that are in memory at a time."""


@dataclass(frozen=True, eq=False)
class Outers:
    """E[κ_i κ_iᵀ] of all customers. At customers × M × M it dwarfs the rest of a state, so it comes in chunks."""

    means: np.ndarray
    spread: Spread

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.means.shape, self.means.shape[1]

    def __iter__(self) -> Iterator[np.ndarray]:
        step = CHUNK // self.means.shape[1] ** 2
        for low in range(0, len(self.means), step):
            rows = slice(low, low + step)
            yield outer(self.means[rows]) + Spread(self.spread.basis, self.spread.variances[rows]).covariances()


@dataclass(frozen=True, eq=False)
class Export:
    arrays: dict[str, np.ndarray | Outers]
    terms: dict[str, float]
    """The terms of these arrays' bound."""


def export(state: State, trips: Trips) -> Export:
    """`trips` holds the customers of all the state's shards, in their order."""
    dynamics, m = state.dynamics, state.dynamics.layout.n_motivations
    mu, s, kappa = (
        np.concatenate([getattr(one, name)[:, :m] for one in state.posteriors], dtype=np.float64)
        for name in ("mu", "s", "kappa")
    )
    spread, kappa_entropy = _kappa_spread(state, trips)
    kappa_variances = spread.variances @ (spread.basis**2).T
    kappa_sums = len(kappa), kappa.sum(axis=0), kappa.T @ kappa + spread.weighted_sum(np.ones(len(kappa)))
    q = global_arrays(dynamics, state.products.counts[:, :m].astype(np.float64), kappa_sums)
    q |= _assignments(trips, mu, q["log_phi"])
    q |= _residuals(dynamics, trips, (mu, s), (kappa, kappa_variances))
    q |= {
        "mu_q_alpha": mu,
        "sigma_sq_q_alpha": s,
        "alpha_sq": mu**2 + s,
        "log_theta_denom_approx": logsumexp(mu + s / 2, axis=1),
        "entropy_q_alpha": (np.log(s).sum(axis=1) + m * (1 + LOG_2PI)) / 2,
        "kappa": kappa,
        "kappa_sq": kappa**2 + kappa_variances,
        "entropy_q_kappa": kappa_entropy,
        # Newton's step has no size to adapt: every trip starts from a whole step.
        "ss_mu_q_alpha": np.ones(len(mu)),
        "ss_log_sigma_q_alpha": np.ones(len(mu)),
    }
    terms = _terms(q, np.diff(trips.trip_start))
    if dynamics.has_tastes:
        terms |= dynamics.tastes.terms(*kappa_sums)
    return Export({**q, "kappa_outer": Outers(kappa, spread)}, terms)


def _terms(q: Arrays, sizes: np.ndarray) -> dict[str, float]:
    alpha = len(sizes) * (q["log_tau_alpha"] - LOG_2PI) - q["tau_alpha"] * q["sum_ib_eps_alpha_sq"]
    sums = {key.replace("negative", "neg"): q[key].sum() for key in q if key.startswith(("entropy", "negative"))}
    return sums | {
        "ev_q_log_p_y": (q["counts_phi"] * q["log_phi"]).sum(),
        "ev_q_log_p_z": np.vdot(q["counts_basket"], q["mu_q_alpha"]) - sizes @ q["log_theta_denom_approx"],
        "ev_q_log_p_alpha": alpha.sum() / 2,
    }


def _kappa_spread(state: State, trips: Trips) -> tuple[Spread, np.ndarray]:
    """Each customer's covariance of κ, and entropy. A state that has taken no step gets those that suit it best."""
    dynamics, m = state.dynamics, state.dynamics.layout.n_motivations
    if not dynamics.has_tastes:
        return Spread(np.eye(m), np.zeros((trips.n_customers, m))), np.zeros(trips.n_customers)
    if spreads := [one.kappa_spread for one in state.posteriors if one.kappa_spread]:
        spread = Spread(spreads[0].basis, np.concatenate([one.variances for one in spreads]))
    else:
        values, basis = dynamics.taste_basis
        evidence = np.diff(trips.customer_start) - 1 + dynamics.scale_means[-1] ** 2 + dynamics.scale_variances[-1]
        spread = Spread(basis, 1 / (values + evidence[:, None]))
    return spread, (np.log(spread.variances).sum(axis=1) + m * (1 + LOG_2PI)) / 2 + np.linalg.slogdet(spread.basis)[1]


def _residuals(
    dynamics: Dynamics, trips: Trips, alpha: tuple[np.ndarray, np.ndarray], tastes: tuple[np.ndarray, np.ndarray]
) -> Arrays:
    """E[ε] of each trip, and Σ E[ε²] over trips, where ε is α less its mean under the model."""
    (mu, s), (kappa, kappa_variances) = alpha, tastes
    first, n_later = trips.customer_start[:-1], np.diff(trips.customer_start) - 1
    before = np.delete(np.arange(trips.n_trips), trips.customer_start[1:] - 1)
    lag, lag_variance, later_x, first_x = mu[before], s[before].sum(axis=0), trips.x[before + 1], trips.x[first]
    rho, beta, gamma = map(dynamics.mean_of, ("rho", "beta", "gamma"))

    first_mean, later_mean = dynamics.customer_means(first_x, trips.w, kappa)
    eps = mu - later_mean[ragged.owners(trips.customer_start)]
    eps[before + 1] -= lag @ rho.T + later_x @ beta.T
    eps[first] = mu[first] - first_mean

    # A first trip multiplies each part by an independent scale: Var(a b) = E[a²] Var(b) + Var(a) E[b]².
    scale_variances = dynamics.scale_variances[2:]
    x_square, w_square, kappa_square = dynamics.scale_means[2:] ** 2 + scale_variances
    variance = s.sum(axis=0) + rho**2 @ lag_variance + (n_later + kappa_square) @ kappa_variances
    variance += scale_variances @ [(part**2).sum(axis=0) for part in (first_x @ beta.T, trips.w @ gamma.T, kappa)]
    grams = {
        "delta": np.array([[len(first)]]),
        "rho": lag.T @ lag + np.diag(lag_variance),
        "beta": later_x.T @ later_x + x_square * first_x.T @ first_x,
        "gamma": (trips.w.T * (n_later + w_square)) @ trips.w,
    }
    for name, spread in dynamics.spreads.items():
        variance += spread.variances @ (grams[name] @ spread.basis * spread.basis).sum(axis=0)
    return {"eps_alpha": eps, "sum_ib_eps_alpha_sq": np.einsum("bm,bm->m", eps, eps) + variance}


def _assignments(trips: Trips, mu: np.ndarray, log_phi: np.ndarray) -> Arrays:
    """The best q(z)."""
    by_trip, by_item, entropy = np.zeros(mu.shape), np.zeros(log_phi.shape), np.zeros(len(trips.item))
    scaled = log_phi - log_phi.max(axis=1, keepdims=True)
    share(trips.trip_start, trips.item, (mu, np.exp(mu)), (scaled, np.exp(scaled)), by_trip, by_item, entropy)
    return {"counts_basket": by_trip, "counts_phi": by_item, "entropy_q_z": entropy}


@kernel
def share(
    trip_start: np.ndarray,
    item: np.ndarray,
    of_trips: tuple[np.ndarray, np.ndarray],
    of_items: tuple[np.ndarray, np.ndarray],
    by_trip: np.ndarray,
    by_item: np.ndarray,
    entropy: np.ndarray,
) -> None:
    """Add up q(z) ∝ exp μ ∘ Φ by trip and by item, and write each purchase's entropy."""
    (mu, e), (log_phi, phi) = of_trips, of_items
    for trip in range(len(mu)):
        for n in range(trip_start[trip], trip_start[trip + 1]):
            j, norm, mean_log = item[n], 0.0, 0.0
            for m in range(mu.shape[1]):
                weight = e[trip, m] * phi[j, m]
                norm += weight
                mean_log += weight * (mu[trip, m] + log_phi[j, m])
            entropy[n] = max(np.log(norm) - mean_log / norm, 0.0)
            for m in range(mu.shape[1]):
                z = e[trip, m] * phi[j, m] / norm
                by_trip[trip, m] += z
                by_item[j, m] += z
