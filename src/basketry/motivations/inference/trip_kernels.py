"""The kernels that walk one tile of trips. Rows have one lane for each motivation; `real` is 0 in the padding."""

import numpy as np

from basketry.compute import simd
from basketry.compute.jit import kernel
from basketry.compute.simd import LANES, load, splat, store

MAX_STEP = 1.0
MAX_MEAN = 30.0
_AHEAD = 6


@kernel
def assign(
    trip_start: np.ndarray,
    item: np.ndarray,
    weight: np.ndarray,
    mu: np.ndarray,
    phi: np.ndarray,
    real: np.ndarray,
    assigned: np.ndarray,
    demand: np.ndarray,
    norms: np.ndarray,
) -> tuple[float, float]:
    """Share each purchase among the motivations: q(z) = E ∘ Φ_j / norm, with E = exp μ.

    Writes each trip's expected purchases by motivation to `assigned`, and adds weight · E / norm to the item's row
    of `demand`, so that Φ ∘ demand is the item's. Returns Σ weight · log norm and Σ assigned · μ.
    `norms` is scratch: one row for the current trip's E, then each purchase's norm.
    """
    width = mu.shape[1]
    n_trips = len(trip_start) - 1
    first, end = trip_start[0], trip_start[n_trips]
    mean_term = 0.0
    for trip in range(n_trips):
        row = trip * width
        for k in range(0, width, LANES):
            store(norms, k, simd.exp(load(mu, row + k)) * load(real, k))
            store(assigned, row + k, splat(0))
        for n in range(trip_start[trip], trip_start[trip + 1]):
            at, soon = item[n] * width, item[min(n + _AHEAD, end - 1)] * width
            dot = splat(0)
            for k in range(0, width, LANES):
                simd.prefetch(phi, soon + k)
                simd.prefetch(demand, soon + k)
                dot += load(norms, k) * load(phi, at + k)
            norm = simd.total(dot)
            norms[width + n - first] = norm
            scale = weight[n] / norm
            for k in range(0, width, LANES):
                store(assigned, row + k, load(assigned, row + k) + load(phi, at + k) * scale)
                store(demand, at + k, load(demand, at + k) + load(norms, k) * scale)
        dot = splat(0)
        for k in range(0, width, LANES):
            counts = load(assigned, row + k) * load(norms, k)
            store(assigned, row + k, counts)
            dot += counts * load(mu, row + k)
        mean_term += simd.total(dot)

    log_norm = 0.0
    whole = first + (end - first) // LANES * LANES
    for n in range(first, whole, LANES):
        log_norm += simd.total(simd.log(load(norms, width + n - first)) * load(weight, n))
    for n in range(whole, end):
        log_norm += weight[n] * np.log(norms[width + n - first])
    return log_norm, mean_term


@kernel
def weigh_surprise(
    customer_start: np.ndarray,
    mu: np.ndarray,
    carried: np.ndarray,
    first_mean: np.ndarray,
    later_mean: np.ndarray,
    tau: np.ndarray,
    surprise: np.ndarray,
) -> None:
    """Turn `surprise` from β x into τ ∘ (μ − E[mean]). `carried` holds ρ μ of the same row's trip."""
    width = mu.shape[1]
    for customer in range(len(customer_start) - 1):
        own = customer * width
        first = customer_start[customer] * width
        for k in range(0, width, LANES):
            store(surprise, first + k, (load(mu, first + k) - load(first_mean, own + k)) * load(tau, k))
        for row in range(first + width, customer_start[customer + 1] * width, width):
            for k in range(0, width, LANES):
                mean = load(carried, row - width + k) + load(surprise, row + k) + load(later_mean, own + k)
                store(surprise, row + k, (load(mu, row + k) - mean) * load(tau, k))


@kernel
def newton_step(
    customer_start: np.ndarray,
    size: np.ndarray,
    state: tuple[np.ndarray, np.ndarray],
    forces: tuple[np.ndarray, np.ndarray, np.ndarray],
    precisions: np.ndarray,
    real: np.ndarray,
    momentum: float,
    damping: float,
    plain: np.ndarray,
    new_state: tuple[np.ndarray, np.ndarray],
    lagged: np.ndarray,
    sums: tuple[np.ndarray, np.ndarray],
    work: np.ndarray,
) -> tuple[float, float]:
    """Move every trip's (μ, s) one step, from `state` to `new_state`.

    With N = size and θ = softmax(μ + s/2), the gradient in μ is assigned − N θ − surprise + pull, where `pull` is in
    the next trip's row. Minus the Hessian is diag(D + N θ) − N θ θᵀ, which Sherman–Morrison inverts; D is
    `precisions[0]` on a last trip and `precisions[1]` on others. The step ends at `plain`, and Nesterov's momentum
    goes on from there. s moves halfway to 1/(D + N θ).

    Writes each trip's previous new μ to `lagged` (zero on a first trip), and each customer's Σ μ and Σ s to `sums`.
    Returns Σ N log Σ exp(μ + s/2) of the old state, and Σ log s of the new.
    """
    mu, s = state
    assigned, surprise, pull = forces
    new_mu, new_s = new_state
    mu_sum, s_sum = sums
    width = mu.shape[1]
    log_sum = log_s = 0.0
    for customer in range(len(customer_start) - 1):
        own = customer * width
        first, last = customer_start[customer], customer_start[customer + 1] - 1
        for k in range(0, width, LANES):
            store(mu_sum, own + k, splat(0))
            store(s_sum, own + k, splat(0))
            store(lagged, first * width + k, splat(0))
        for trip in range(first, last + 1):
            row = trip * width
            follows = np.int64(trip < last)
            onward = follows * width
            mass = splat(0)
            for k in range(0, width, LANES):
                e = simd.exp(load(mu, row + k) + load(s, row + k) * 0.5) * load(real, k)
                store(work, k, e)
                mass += e
            normaliser = simd.total(mass)
            log_sum += size[trip] * np.log(normaliser)
            scale = size[trip] / normaliser

            along, slack, logs = splat(0), splat(0), splat(0)
            for k in range(0, width, LANES):
                expected = load(work, k) * scale
                precision = load(precisions, onward + k)
                inverse = 1 / (precision + expected)
                gradient = load(assigned, row + k) - expected - load(surprise, row + k)
                gradient += load(pull, row + onward + k) * follows
                store(work, k, expected * inverse)
                store(work, width + k, gradient * inverse)
                along += expected * inverse * gradient
                slack += expected * inverse * precision
                variance = (load(s, row + k) + inverse) * 0.5
                store(new_s, row + k, variance)
                store(s_sum, own + k, load(s_sum, own + k) + variance)
                logs += simd.log(variance) * load(real, k)
            log_s += simd.total(logs)
            rank_one = simd.total(along) / simd.total(slack)

            for k in range(0, width, LANES):
                step = load(work, width + k) + load(work, k) * rank_one
                end = load(mu, row + k) + simd.minimum(simd.maximum(step, -MAX_STEP), MAX_STEP) * damping
                moved = end + (end - load(plain, row + k)) * momentum
                moved = simd.minimum(simd.maximum(moved, -MAX_MEAN), MAX_MEAN)
                store(plain, row + k, end)
                store(new_mu, row + k, moved)
                store(mu_sum, own + k, load(mu_sum, own + k) + moved)
                if follows:
                    store(lagged, row + width + k, moved)
    return log_sum, log_s
