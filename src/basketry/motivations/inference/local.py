"""The local step: move q(α) and q(κ) of one shard, tile by tile, and return only sums."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from basketry.compute import simd
from basketry.motivations.inference import trip_kernels
from basketry.motivations.inference.dynamics import LOG_2PI, Dynamics, Spread
from basketry.motivations.inference.moments import Layout, Moments
from basketry.motivations.trips import Trips

TILE = 1 << 16
"""Numbers in one array of a tile, so that a tile's arrays stay in cache together."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """q(α) and q(κ) of one shard."""

    mu: np.ndarray
    """Padded rows, one for each trip."""
    s: np.ndarray
    kappa: np.ndarray
    """Customers × M."""
    kappa_spread: Spread | None = None


class Step:
    """What every shard is told for one iteration: the global state, in the form that the kernels take."""

    def __init__(self, dynamics: Dynamics, phi: np.ndarray, momentum: float = 0.0, damping: float = 1.0) -> None:
        self.dynamics, self.phi, self.momentum, self.damping = dynamics, phi, momentum, damping
        tau, rho, lag = dynamics.tau, dynamics.mean_of("rho"), dynamics.layout.blocks["rho"]
        self.real = simd.as_rows(np.ones(len(tau)))
        self.precisions = simd.as_rows(np.stack([tau, tau + dynamics.weighted_outer[lag, lag].diagonal()]))
        self.precisions[:, len(tau) :] = 1
        self.beta_t = simd.as_rows(dynamics.mean_of("beta").T)
        self.rho, self.rho_t = simd.as_rows(rho), simd.as_rows(rho.T)
        # The uncertainty in ρ pulls on μ too, by about M / trips of τ's pull. Below 1% of it, that moves the bound
        # by less than its float32 noise, and is not worth a matrix product.
        self.rho_spread = None
        if dynamics.has_carry_over:
            spread = dynamics.spreads["rho"].weighted_sum(tau)
            if (spread.diagonal() > 0.01 * tau).any():
                self.rho_spread = simd.as_rows(spread)
        _ = dynamics.taste_basis, dynamics.first_coefficients  # Once here, and not by every thread.


class LocalStep:
    """One shard's trips, and what is computed from them once."""

    def __init__(self, trips: Trips, n_motivations: int) -> None:
        self.trips = trips
        self.layout = Layout(n_motivations, trips.x.shape[1], trips.w.shape[1])
        self.first, self.last = trips.customer_start[:-1], trips.customer_start[1:] - 1
        self.n_later = (self.last - self.first)[:, None].astype(np.float64)
        self.size = np.add.reduceat(trips.weight, trips.trip_start[:-1])
        self.later_x = trips.x.astype(np.float32)
        self.first_x = self.later_x[self.first].astype(np.float64)
        self.later_x[self.first] = 0
        exact_x = self.later_x.astype(np.float64)
        self.x_sum, self.x_gram = np.add.reduceat(exact_x, self.first), exact_x.T @ exact_x
        self.plain = simd.rows(trips.n_trips, n_motivations)

        tile_starts = np.arange(0, trips.n_trips, TILE // simd.padded(n_motivations))
        edges = np.unique(np.append(np.searchsorted(trips.customer_start, tile_starts), trips.n_customers))
        self.tiles = [
            (slice(low, high), slice(starts[0], starts[-1]), starts - starts[0])
            for low, high in pairwise(edges)
            for starts in [trips.customer_start[low : high + 1]]
        ]
        bounds = trips.customer_start[edges]
        self.tile_trips, self.tile_purchases = np.diff(bounds).max(), np.diff(trips.trip_start[bounds]).max()

    def start(self) -> Posterior:
        """μ = 0, s = 1 and κ = 0."""
        m = self.layout.n_motivations
        s = simd.rows(self.trips.n_trips, m)
        s += 1
        return Posterior(simd.rows(self.trips.n_trips, m), s, np.zeros((self.trips.n_customers, m)))

    def run(
        self, step: Step, old: Posterior, spare: Posterior, demand: np.ndarray
    ) -> tuple[Posterior, Moments, np.ndarray]:
        """Step from `old` into the memory of `spare`, and add the purchases' demand for each item to `demand`.

        Returns the new state, its moments, and of the old state the sums (log norm, assigned · μ, N log Σ exp).
        """
        m, n_customers = self.layout.n_motivations, self.trips.n_customers
        first_mean, later_mean = map(simd.as_rows, step.dynamics.customer_means(self.first_x, self.trips.w, old.kappa))
        mu_sum, s_sum = simd.rows(n_customers, m), simd.rows(n_customers, m)
        assigned, surprise, pull, lagged = np.split(simd.rows(4 * self.tile_trips, m), 4)
        work = simd.rows(1, 2 * simd.padded(m) + self.tile_purchases)[0]
        lag_gram, lag_cross = np.zeros((2, m, m))
        x_lag, x_cross = np.zeros((2, self.layout.n_x, m))
        sums = np.zeros(4)

        for customers, trips, starts in self.tiles:
            n = starts[-1]
            mu, new_mu, x = old.mu[trips], spare.mu[trips], self.later_x[trips]
            purchases = self.trips.trip_start[trips.start : trips.stop + 1], self.trips.item, self.trips.weight
            sums[:2] += trip_kernels.assign(*purchases, mu, step.phi, step.real, assigned, demand, work)

            np.matmul(x, step.beta_t, out=surprise[:n])
            if step.dynamics.has_carry_over:
                np.matmul(mu[:, :m], step.rho_t, out=pull[:n])
            means = first_mean[customers], later_mean[customers]
            trip_kernels.weigh_surprise(starts, mu, pull, *means, step.precisions[0], surprise)
            if step.dynamics.has_carry_over:
                np.matmul(surprise[:n, :m], step.rho, out=pull[:n])
            if step.rho_spread is not None:
                pull[1:n] -= mu[:-1, :m] @ step.rho_spread

            sums[2:] += trip_kernels.newton_step(
                starts,
                self.size[trips],
                (mu, old.s[trips]),
                (assigned, surprise, pull),
                step.precisions,
                step.real,
                step.momentum,
                step.damping,
                self.plain[trips],
                (new_mu, spare.s[trips]),
                lagged,
                (mu_sum[customers], s_sum[customers]),
                work,
            )
            previous, current = lagged[:n, :m], new_mu[:, :m]
            lag_gram += previous.T @ previous
            x_cross += x.T @ current
            if step.dynamics.has_carry_over:
                lag_cross += previous.T @ current
                x_lag += x.T @ previous

        grams = lag_gram, lag_cross, x_lag, x_cross
        new, moments = self._close(step.dynamics, spare, mu_sum[:, :m], s_sum[:, :m], grams, sums[3])
        return new, moments, sums[:3]

    def _close(
        self,
        dynamics: Dynamics,
        new: Posterior,
        mu_sum: np.ndarray,
        s_sum: np.ndarray,
        grams: tuple[np.ndarray, ...],
        log_s: float,
    ) -> tuple[Posterior, Moments]:
        """Update q(κ) for the new μ, and complete the tiles' sums with those over customers."""
        m = self.layout.n_motivations
        _, lag, x, _, kappa = self.layout.blocks.values()
        first_mu, last_mu = new.mu[self.first, :m].astype(np.float64), new.mu[self.last, :m].astype(np.float64)
        later_mu = mu_sum - first_mu
        blank = np.zeros_like(first_mu)
        first = np.hstack([np.ones((len(blank), 1)), blank, self.first_x, self.trips.w, blank])
        later = first * self.n_later
        later[:, lag], later[:, x] = mu_sum - last_mu, self.x_sum

        spread, kappa_entropy = None, 0.0
        if dynamics.has_tastes:
            scale, scale_variance = dynamics.scale_means[-1], dynamics.scale_variances[-1]
            left = later_mu - later[:, 1:] @ dynamics.coefficients[:, 1:].T
            left += scale * (first_mu - first @ dynamics.first_coefficients.T)
            values, basis = dynamics.taste_basis
            spread = Spread(basis, 1 / (values + self.n_later + scale**2 + scale_variance))
            target = left * dynamics.tau + dynamics.tastes.precision @ dynamics.tastes.mean
            first[:, kappa] = (target @ basis * spread.variances) @ basis.T
            later[:, kappa] = first[:, kappa] * self.n_later
            kappa_entropy = (
                np.log(spread.variances).sum() + len(first) * (1 + LOG_2PI - np.log(dynamics.tau)).sum()
            ) / 2

        # 1, w and κ are the same on all of a customer's trips; the tiles summed the products of the rest.
        first_gram, later_gram, later_cross = first.T @ first, first.T @ later, first.T @ later_mu
        varying = slice(lag.start, x.stop)
        later_gram[varying] = later_gram[:, varying].T
        lag_gram, later_cross[lag], x_lag, later_cross[x] = grams
        s_total = s_sum.sum(axis=0, dtype=np.float64)
        later_gram[lag, lag] = lag_gram + np.diag(s_total - new.s[self.last, :m].sum(axis=0, dtype=np.float64))
        later_gram[x, lag], later_gram[lag, x], later_gram[x, x] = x_lag, x_lag.T, self.x_gram
        if spread is not None:
            first_gram[kappa, kappa] += spread.weighted_sum(np.ones(len(first)))
            later_gram[kappa, kappa] += spread.weighted_sum(self.n_later[:, 0])

        squares = lag_gram.diagonal() + (last_mu**2).sum(axis=0) + s_total
        alpha_entropy = (log_s + self.trips.n_trips * m * (1 + LOG_2PI)) / 2
        moments = Moments(
            first_gram, first.T @ first_mu, later_gram, later_cross, squares, alpha_entropy, kappa_entropy
        )
        return Posterior(new.mu, new.s, first[:, kappa].copy(), spread), moments


def assignments(trips: Trips, mu: np.ndarray, phi: np.ndarray, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Expected purchases by motivation under the best q(z): of each trip, and of each item."""
    assigned, demand = simd.rows(trips.n_trips, m), simd.rows(len(phi), m)
    work = simd.rows(1, simd.padded(m) + len(trips.item))[0]
    real = simd.as_rows(np.ones(m))
    trip_kernels.assign(trips.trip_start, trips.item, trips.weight, mu, phi, real, assigned, demand, work)
    return assigned[:, :m], (demand * phi)[:, :m]
