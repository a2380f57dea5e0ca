"""q(α) and q(κ) of histories that the fit has not seen, with the global factors held still.

Customers are then independent, so one kernel takes each through all its iterations while its trips are in cache.
A customer's result does not depend on who else is in the call.
"""

from __future__ import annotations

import numpy as np

from basketry.compute import simd
from basketry.compute.jit import inline, kernel
from basketry.compute.simd import LANES, load, splat, store
from basketry.motivations.inference.dynamics import Dynamics
from basketry.motivations.inference.local import Posterior, Step, assignments
from basketry.motivations.inference.trip_kernels import assign, newton_step, weigh_surprise
from basketry.motivations.trips import Trips

ITERATIONS = 24
"""Held-out likelihood gains no more after about twenty."""
MOMENTUM = 0.8
DAMPING = 0.8


class Histories:
    """Reads new histories under one fitted model. `phi` is items × M: each motivation's product probabilities."""

    def __init__(self, dynamics: Dynamics, phi: np.ndarray) -> None:
        self.dynamics = dynamics
        self.step = step = Step(dynamics, simd.as_rows(phi / phi.max(axis=1, keepdims=True)))
        values, basis = dynamics.taste_basis
        scale, scale_variance = dynamics.scale_means[-1], dynamics.scale_variances[-1]
        precision = dynamics.tastes.precision
        self._lags = step.rho_t, step.rho, step.precisions
        self._tastes = (
            simd.as_rows(precision + scale_variance * np.diag(dynamics.tau)),
            simd.as_rows(basis * dynamics.has_tastes),
            simd.as_rows(basis.T),
            simd.as_rows(np.stack([precision @ dynamics.tastes.mean, values + scale**2 + scale_variance])),
        )

    def read(self, trips: Trips, iterations: int = ITERATIONS) -> tuple[Posterior, np.ndarray]:
        """The posterior, and each trip's expected purchases by motivation."""
        dynamics, m = self.dynamics, len(self.dynamics.tau)
        visits = np.diff(trips.customer_start)
        kappa = np.zeros((trips.n_customers, m)) + dynamics.tastes.mean
        first, later = dynamics.customer_means(trips.x[trips.customer_start[:-1]], trips.w, kappa)
        mu, s, assigned = simd.rows(3 * trips.n_trips, m).reshape(3, trips.n_trips, -1)
        customers = simd.as_rows(first), simd.as_rows(later), simd.as_rows(kappa)
        most_trips, most_purchases = visits.max(), np.diff(trips.trip_start[trips.customer_start]).max()
        by_trip = simd.rows(5 * most_trips, m).reshape(5, most_trips, -1)
        by_purchase = simd.rows(2 * most_purchases + 2, m).reshape(2, most_purchases + 1, -1)
        read_histories(
            (trips.customer_start, trips.trip_start, trips.item, trips.weight),
            (np.add.reduceat(trips.weight, trips.trip_start[:-1]), np.arange(most_purchases, dtype=np.int32)),
            (self.step.phi, trips.x @ self.step.beta_t, self.step.real),
            self._lags,
            self._tastes,
            float(dynamics.scale_means[-1]),
            iterations,
            customers,
            (mu, s, assigned),
            (by_trip, by_purchase, simd.rows(6, m), simd.rows(1, 2 * mu.shape[1] + most_purchases)[0]),
        )
        return Posterior(mu, s, customers[2][:, :m]), assigned[:, :m]

    def assign(self, trips: Trips, mu: np.ndarray) -> np.ndarray:
        """Each trip's expected purchases by motivation, at these means."""
        return assignments(trips, mu, self.step.phi, len(self.dynamics.tau))[0]


@inline
def _times(rows: np.ndarray, first: int, count: int, matrix: np.ndarray, out: np.ndarray, at: int) -> None:
    """out[at + r] = rows[first + r] @ matrix, for r below count."""
    width = matrix.shape[1]
    for r in range(count):
        for k in range(0, width, LANES):
            total = splat(0)
            for m in range(len(matrix)):
                total += load(matrix, m * width + k) * rows[first + r, m]
            store(out, (at + r) * width + k, total)


@kernel
def read_histories(
    purchases: tuple[np.ndarray, ...],
    helpers: tuple[np.ndarray, np.ndarray],
    model: tuple[np.ndarray, ...],
    lags: tuple[np.ndarray, ...],
    tastes: tuple[np.ndarray, ...],
    kappa_scale: float,
    iterations: int,
    customers: tuple[np.ndarray, ...],
    results: tuple[np.ndarray, ...],
    scratch: tuple[np.ndarray, ...],
) -> None:
    """The steps of `LocalStep.run`, for one customer at a time. κ takes a Newton step, which is exact."""
    customer_start, trip_start, item, weight = purchases
    size, positions = helpers
    phi, from_x, real = model
    rho_t, rho, precisions = lags
    taste_precision, basis, basis_t, taste_terms = tastes
    first_mean, later_mean, kappa = customers
    by_trip, by_purchase, small, work = scratch
    surprise, carried, pull, plain, lagged = by_trip[0], by_trip[1], by_trip[2], by_trip[3], by_trip[4]
    own_phi, demand, sums = by_purchase[0], by_purchase[1], (small[4:5], small[5:6])
    width = phi.shape[1]
    starts = np.zeros(2, np.int64)

    for i in range(len(customer_start) - 1):
        low, high = customer_start[i], customer_start[i + 1]
        n, own, offset = high - low, i * width, trip_start[low]
        starts[1] = n
        mu, s, assigned = results[0][low:high], results[1][low:high], results[2][low:high]
        local_start = np.empty(n + 1, np.int64)
        for trip in range(n + 1):
            local_start[trip] = trip_start[low + trip] - offset
        for p in range(local_start[n]):
            for k in range(0, width, LANES):
                store(own_phi, p * width + k, load(phi, item[offset + p] * width + k))
        for row in range(0, n * width, width):
            for k in range(0, width, LANES):
                store(mu, row + k, load(later_mean if row else first_mean, own + k))
                store(plain, row + k, load(mu, row + k))
                store(s, row + k, 0.5 / load(precisions, k))

        for iteration in range(iterations + 1):
            _times(mu, 0, n - 1, rho_t, carried, 0)
            for kappa_moved in range(2):
                for at in range(0, n * width, LANES):
                    store(surprise, at, load(from_x, low * width + at))
                weigh_surprise(
                    starts, mu, carried, first_mean[i : i + 1], later_mean[i : i + 1], precisions[0], surprise
                )
                if kappa_moved:
                    break
                _times(kappa, i, 1, taste_precision, small, 0)
                for k in range(0, width, LANES):
                    gradient = load(taste_terms, k) - load(small, k) + load(surprise, k) * kappa_scale
                    for row in range(width, n * width, width):
                        gradient += load(surprise, row + k)
                    store(small, k, gradient)
                _times(small, 0, 1, basis, small, 1)
                for m in range(len(basis)):
                    small[1, m] /= taste_terms[1, m] + n - 1
                _times(small, 1, 1, basis_t, small, 2)
                for k in range(0, width, LANES):
                    move = load(small, 2 * width + k)
                    store(kappa, own + k, load(kappa, own + k) + move)
                    store(later_mean, own + k, load(later_mean, own + k) + move)
                    store(first_mean, own + k, load(first_mean, own + k) + move * kappa_scale)

            assign(local_start, positions, weight[offset:], mu, own_phi, real, assigned, demand, work)
            if iteration < iterations:
                _times(surprise, 1, n - 1, rho, pull, 1)
                momentum, forces = min(MOMENTUM, iteration / (iteration + 1)), (assigned, surprise, pull)
                state = mu, s
                newton_step(
                    starts,
                    size[low:high],
                    state,
                    forces,
                    precisions,
                    real,
                    momentum,
                    DAMPING,
                    plain,
                    state,
                    lagged,
                    sums,
                    work,
                )
