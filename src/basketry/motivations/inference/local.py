"""The local step: move q(α) and q(κ) of one shard, tile by tile, and return only sums."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from basketry.compute import simd
from basketry.compute.device import CPU, Array, Device
from basketry.motivations.inference import trip_kernels, trip_twins
from basketry.motivations.inference.dynamics import LOG_2PI, Dynamics, Spread
from basketry.motivations.inference.moments import Layout, Moments
from basketry.motivations.trips import Trips

TILE = 1 << 16
"""Numbers in one array of a tile, so that a tile's arrays stay in cache together."""
GPU_TILE = 1 << 25
"""The same on a GPU: enough to keep all of it busy."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """q(α) and q(κ) of one shard, in the memory of its device."""

    mu: np.ndarray
    """Padded rows, one for each trip."""
    s: np.ndarray
    kappa: np.ndarray
    """Customers × M."""
    kappa_spread: Spread | None = None


class Step:
    """What every shard is told for one iteration: the global state, in the form that the kernels take."""

    def __init__(self, dynamics: Dynamics, phi: Array, momentum: float = 0.0, damping: float = 1.0) -> None:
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

    def on(self, device: Device) -> Step:
        """With all the kernels' arrays in the device's memory, where Φ is already."""
        step = copy(self)
        vars(step).update({name: device.put(one) for name, one in vars(self).items() if isinstance(one, np.ndarray)})
        return step


class LocalStep:
    """One shard's trips, and what is computed from them once, in a device's memory."""

    def __init__(self, trips: Trips, n_motivations: int, device: Device = CPU) -> None:
        self.trips, self.device, put = trips, device, device.put
        self.layout = Layout(n_motivations, trips.x.shape[1], trips.w.shape[1])
        self.trip_start, self.item, self.weight, self.w = map(
            put, (trips.trip_start, trips.item, trips.weight, trips.w)
        )
        first, last = trips.customer_start[:-1], trips.customer_start[1:] - 1
        self.first, self.last, self.n_later = put(first), put(last), put((last - first)[:, None].astype(np.float64))
        self.size = put(np.add.reduceat(trips.weight, trips.trip_start[:-1]))
        later_x = trips.x.astype(np.float32)
        self.first_x = put(later_x[first].astype(np.float64))
        later_x[first] = 0
        exact_x = later_x.astype(np.float64)
        self.later_x, self.x_sum, self.x_gram = put(later_x), put(np.add.reduceat(exact_x, first)), exact_x.T @ exact_x
        self.plain = device.rows(trips.n_trips, n_motivations)

        tile_starts = np.arange(0, trips.n_trips, (GPU_TILE if device.is_gpu else TILE) // simd.padded(n_motivations))
        edges = np.unique(np.append(np.searchsorted(trips.customer_start, tile_starts), trips.n_customers))
        self.tiles = [
            (slice(low, high), slice(int(starts[0]), int(starts[-1])), put(starts - starts[0]))
            for low, high in pairwise(edges.tolist())
            for starts in [trips.customer_start[low : high + 1]]
        ]
        bounds = trips.customer_start[edges]
        self.tile_trips, self.tile_purchases = int(np.diff(bounds).max()), int(np.diff(trips.trip_start[bounds]).max())

    def start(self) -> Posterior:
        """μ = 0, s = 1 and κ = 0."""
        m, device = self.layout.n_motivations, self.device
        s = device.rows(self.trips.n_trips, m)
        s += 1
        return Posterior(device.rows(self.trips.n_trips, m), s, device.xp.zeros((self.trips.n_customers, m)))

    def run(self, step: Step, old: Posterior, spare: Posterior, demand: Array) -> tuple[Posterior, Moments, np.ndarray]:
        """Step from `old` into the memory of `spare`, and add the purchases' demand for each item to `demand`.

        Returns the new state, its moments, and of the old state the sums (log norm, assigned · μ, N log Σ exp).
        """
        step = step.on(self.device)
        m, n_customers, device, xp = self.layout.n_motivations, self.trips.n_customers, self.device, self.device.xp
        kernels: Any = trip_twins if device.is_gpu else trip_kernels
        dynamics = replace(step.dynamics, coefficients=device.put(step.dynamics.coefficients))
        first_mean, later_mean = map(device.as_rows, dynamics.customer_means(self.first_x, self.w, old.kappa))
        mu_sum, s_sum = device.rows(n_customers, m), device.rows(n_customers, m)
        assigned, surprise, pull, lagged = xp.split(device.rows(4 * self.tile_trips, m), 4)
        work = device.rows(1, 2 * simd.padded(m) + self.tile_purchases)[0]
        lag_gram, lag_cross, x_lag, x_cross = (xp.zeros((n, m)) for n in (m, m, self.layout.n_x, self.layout.n_x))
        sums = xp.zeros(4)

        for customers, trips, starts in self.tiles:
            n = trips.stop - trips.start
            mu, new_mu, x = old.mu[trips], spare.mu[trips], self.later_x[trips]
            purchases = self.trip_start[trips.start : trips.stop + 1], self.item, self.weight
            sums[:2] += kernels.assign(*purchases, mu, step.phi, step.real, assigned, demand, work)

            xp.matmul(x, step.beta_t, out=surprise[:n])
            if dynamics.has_carry_over:
                xp.matmul(mu[:, :m], step.rho_t, out=pull[:n])
            means = first_mean[customers], later_mean[customers]
            kernels.weigh_surprise(starts, mu, pull, *means, step.precisions[0], surprise)
            if dynamics.has_carry_over:
                xp.matmul(surprise[:n, :m], step.rho, out=pull[:n])
            if step.rho_spread is not None:
                pull[1:n] -= mu[:-1, :m] @ step.rho_spread

            sums[2:] += kernels.newton_step(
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
            lag_gram += device.gram(previous, previous)
            x_cross += device.gram(x, current)
            if dynamics.has_carry_over:
                lag_cross += device.gram(previous, current)
                x_lag += device.gram(x, previous)

        sums, *grams = map(device.get, (sums, lag_gram, lag_cross, x_lag, x_cross))
        new, moments = self._close(step.dynamics, spare, mu_sum[:, :m], s_sum[:, :m], grams, sums[3])
        return new, moments, sums[:3]

    def _close(
        self, dynamics: Dynamics, new: Posterior, mu_sum: Array, s_sum: Array, grams: list[np.ndarray], log_s: float
    ) -> tuple[Posterior, Moments]:
        """Update q(κ) for the new μ, and complete the tiles' sums with those over customers.

        What has a row for each customer is in the device's memory.
        """
        m, device, xp, put = self.layout.n_motivations, self.device, self.device.xp, self.device.put
        _, lag, x, _, kappa = self.layout.blocks.values()
        first_mu, last_mu = (new.mu[ends][:, :m].astype(np.float64) for ends in (self.first, self.last))
        later_mu = mu_sum - first_mu
        ones, blank = xp.ones((len(first_mu), 1)), xp.zeros(first_mu.shape)
        first = xp.hstack([ones, blank, self.first_x, self.w, blank])
        later = first * self.n_later
        later[:, lag], later[:, x] = mu_sum - last_mu, self.x_sum

        def gram(left: Array, right: Array) -> np.ndarray:
            return device.get(device.gram(left, right))

        spread, kappa_entropy = None, 0.0
        if dynamics.has_tastes:
            scale, scale_variance = dynamics.scale_means[-1], dynamics.scale_variances[-1]
            left = later_mu - later[:, 1:] @ put(dynamics.coefficients[:, 1:].T)
            left += (first_mu - first @ put(dynamics.first_coefficients.T)) * scale
            values, basis = dynamics.taste_basis
            spread = Spread(basis, 1 / (put(values + scale**2 + scale_variance) + self.n_later))
            target = left * put(dynamics.tau) + put(dynamics.tastes.precision @ dynamics.tastes.mean)
            first[:, kappa] = (target @ put(basis) * spread.variances) @ put(basis.T)
            later[:, kappa] = first[:, kappa] * self.n_later
            kappa_entropy = (
                float(xp.log(spread.variances).sum()) + len(first) * (1 + LOG_2PI - np.log(dynamics.tau)).sum()
            ) / 2

        # 1, w and κ are the same on all of a customer's trips; the tiles summed the products of the rest.
        first_gram, later_gram, later_cross = gram(first, first), gram(first, later), gram(first, later_mu)
        varying = slice(lag.start, x.stop)
        later_gram[varying] = later_gram[:, varying].T
        lag_gram, later_cross[lag], x_lag, later_cross[x] = grams
        s_total, last_s, last_squares = (gram(ones, one)[0] for one in (s_sum, new.s[self.last][:, :m], last_mu**2))
        later_gram[lag, lag] = lag_gram + np.diag(s_total - last_s)
        later_gram[x, lag], later_gram[lag, x], later_gram[x, x] = x_lag, x_lag.T, self.x_gram
        if spread is not None:
            for total, times in (first_gram, ones), (later_gram, self.n_later):
                total[kappa, kappa] += (spread.basis * gram(times, spread.variances)) @ spread.basis.T

        squares = lag_gram.diagonal() + last_squares + s_total
        alpha_entropy = (log_s + self.trips.n_trips * m * (1 + LOG_2PI)) / 2
        moments = Moments(
            first_gram, gram(first, first_mu), later_gram, later_cross, squares, alpha_entropy, kappa_entropy
        )
        return Posterior(new.mu, new.s, first[:, kappa].copy(), spread), moments


def assignments(trips: Trips, mu: np.ndarray, phi: np.ndarray, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Expected purchases by motivation under the best q(z): of each trip, and of each item."""
    assigned, demand = simd.rows(trips.n_trips, m), simd.rows(len(phi), m)
    work = simd.rows(1, simd.padded(m) + len(trips.item))[0]
    real = simd.as_rows(np.ones(m))
    trip_kernels.assign(trips.trip_start, trips.item, trips.weight, mu, phi, real, assigned, demand, work)
    return assigned[:, :m], (demand * phi)[:, :m]
