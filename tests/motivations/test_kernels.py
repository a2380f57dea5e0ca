"""Each kernel of the fit against a plain float64 twin."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from basketry.compute import simd
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.motivations.inference import trip_kernels
from basketry.motivations.inference.local import assignments
from basketry.motivations.inference.products import ProductStep
from tests.gpu.devices import ON_ALL
from tests.motivations import twin

pytestmark = pytest.mark.parametrize("m", [1, 5, 16, 37])
TRIPS = twin.random_trips(0)
FIRST, LAST = TRIPS.customer_start[:-1], TRIPS.customer_start[1:] - 1


def draws(m, count, n_rows=TRIPS.n_trips):
    return np.random.default_rng(m).normal(size=(count, n_rows, m)).astype(np.float32).astype(float)


def test_assign(m):
    (mu,), log_phi = draws(m, 1), -np.abs(draws(m, 1, 9)[0]) * 5
    by_trip, by_item = assignments(TRIPS, simd.as_rows(mu), simd.as_rows(np.exp(log_phi)), m)
    exact_by_trip, exact_by_item, _ = twin.best_z(TRIPS, mu, log_phi)
    np.testing.assert_allclose(by_trip, exact_by_trip, rtol=1e-5)
    np.testing.assert_allclose(by_item, exact_by_item, rtol=1e-5)


def test_weigh_surprise(m):
    (mu, carried, from_x), (first, later), tau = draws(m, 3), draws(m, 2, TRIPS.n_customers), np.arange(1.0, m + 1)
    surprise = simd.as_rows(from_x)
    trip_kernels.weigh_surprise(TRIPS.customer_start, *map(simd.as_rows, (mu, carried, first, later, tau)), surprise)
    mean = np.roll(carried, 1, axis=0) + from_x + later[ragged.owners(TRIPS.customer_start)]
    mean[FIRST] = first
    np.testing.assert_allclose(surprise[:, :m], tau * (mu - mean), atol=1e-4)


def test_newton_step(m):
    mu, log_s, assigned, surprise, pull, plain = draws(m, 6)
    s, size = np.exp(log_s / 2), np.arange(1, TRIPS.n_trips + 1, dtype=np.float32)
    precisions = np.linspace(1, 2, m) * np.array([[1], [1.5]])
    padded = simd.as_rows(precisions)
    padded[:, m:] = 1
    new_mu, new_s, lagged = (simd.rows(TRIPS.n_trips, m) for _ in range(3))
    sums, stepped = (simd.rows(TRIPS.n_customers, m), simd.rows(TRIPS.n_customers, m)), simd.as_rows(plain)
    state, forces = tuple(map(simd.as_rows, (mu, s))), tuple(map(simd.as_rows, (assigned, surprise, pull)))
    settings = padded, simd.as_rows(np.ones(m)), 0.8, 0.9
    outputs = stepped, (new_mu, new_s), lagged, sums, simd.rows(1, 2 * simd.padded(m))[0]
    totals = trip_kernels.newton_step(TRIPS.customer_start, size, state, forces, *settings, *outputs)

    for trip in range(TRIPS.n_trips):
        follows, theta = trip not in LAST, softmax(mu[trip] + s[trip] / 2)
        diagonal = precisions[int(follows)] + size[trip] * theta
        gradient = assigned[trip] - size[trip] * theta - surprise[trip] + (pull[trip + 1] if follows else 0)
        step = np.linalg.solve(np.diag(diagonal) - size[trip] * np.outer(theta, theta), gradient)
        end = mu[trip] + 0.9 * step.clip(-1, 1)
        np.testing.assert_allclose(stepped[trip, :m], end, atol=1e-4)
        np.testing.assert_allclose(new_mu[trip, :m], end + 0.8 * (end - plain[trip]), atol=2e-4)
        np.testing.assert_allclose(new_s[trip, :m], (s[trip] + 1 / diagonal) / 2, rtol=1e-5)
        np.testing.assert_array_equal(lagged[trip], 0 if trip in FIRST else new_mu[trip - 1])
    np.testing.assert_allclose(sums, [np.add.reduceat(new_mu, FIRST), np.add.reduceat(new_s, FIRST)], atol=1e-5)
    assert totals == pytest.approx((size @ logsumexp(mu + s / 2, axis=1), np.log(new_s[:, :m]).sum()), rel=1e-5)


@ON_ALL
@pytest.mark.parametrize("prior", [1e-5, 0.3, 20.0])
def test_product_step(m, prior, device):
    random = np.random.default_rng(0)
    counts = (10 ** random.uniform(-6, 6, (40, m)) * (random.random((40, m)) < 0.6)).astype(np.float32).astype(float)
    counts[0] = 0  # Without its scaling, this whole row of Φ would underflow.
    priors = np.linspace(prior, 2 * prior, 40).astype(np.float32).astype(float)
    totals = np.append(0, np.ones(39) * counts[1:].any(axis=1))
    step = ProductStep(Pool(1), priors, totals, m, device)
    state = (old := step.from_counts(counts)).fetched(device)
    log_phi = twin.expected_log_phi(counts + priors[:, None])
    top = log_phi.max(axis=1)
    np.testing.assert_allclose(
        state.phi[:, :m], np.exp(log_phi - top[:, None]), rtol=1e-4, atol=1e-2 if prior < 1e-3 else 1e-9
    )
    assert state.log_scale == pytest.approx(totals @ top, rel=1e-5)
    assert state.negative_kl == pytest.approx(twin.dirichlet_negative_kl(counts + priors[:, None], priors), rel=1e-5)

    demands = random.random((1 if device.is_gpu else 2, 40, m))
    plain = state.phi[:, :m] * demands.sum(axis=0)
    step.plain[:, :m] = device.put(counts)
    padded = [device.put(simd.as_rows(demand)) for demand in demands]
    new, likelihood = step.update(old, padded, momentum=0.5)
    new = new.fetched(device)
    np.testing.assert_allclose(new.counts[:, :m], np.maximum(plain + (plain - counts) / 2, plain / 2), rtol=1e-4)
    assert likelihood - state.log_scale == pytest.approx((plain * np.log(state.phi[:, :m])).sum(), rel=1e-4, abs=1e-4)
    assert not np.any(list(map(device.get, padded)))
