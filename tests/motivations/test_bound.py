"""The plain twin gives the published bounds, and the engine agrees with the twin."""

import copy

import numpy as np
import polars as pl
import pytest

from basketry.compute import gpu
from basketry.compute.device import on_device
from basketry.compute.pool import Pool
from basketry.motivations.inference import local
from basketry.motivations.inference.ascent import Ascent
from basketry.motivations.inference.history import Histories
from tests.gpu.devices import ON_ALL, ON_GPUS, on
from tests.motivations import twin
from tests.shared import shared

PUBLISHED = {"FULL": -249_927.866, "NO_VAR": -249_569.562, "LDA_X": -252_986.875}
PRIOR = 0.25


def as_seen(trips, variant):
    return trips.pooled() if variant == "LDA_X" else trips


def climb(trips, variant, m, iterations, shards=2, threads=1):
    counts = np.random.default_rng(1).gamma(1, 3, (trips.item.max() + 1, m))
    with Pool(threads) as pool:
        ascent = Ascent(pool, twin.split(trips, shards), variant, counts, np.full(len(counts), PRIOR))
        return ascent, ascent.run(iterations, tolerance=0)


@pytest.mark.parametrize("variant", PUBLISHED)
def test_the_published_bounds_follow_from_the_published_states(variant):
    folder = shared("ulsdpb/synthetic")
    output = folder / "output" / "M10" / variant
    trips = as_seen(twin.published_trips(folder), variant)
    terms = twin.terms(trips, twin.from_published(output / "state_0000000099.npz", variant))
    if variant == "LDA_X":  # The original counts a constant for a κ that this variant does not have.
        terms["ev_q_log_p_kappa"] = -trips.n_customers * 10 * twin.LOG_2PI / 2
    published = pl.read_csv(output / "elbo.csv").row(-1, named=True)
    assert terms == pytest.approx({name: published[name] for name in terms}, abs=1e-3)
    assert sum(terms.values()) == pytest.approx(PUBLISHED[variant], abs=1e-3)


@ON_ALL
@pytest.mark.parametrize("variant", PUBLISHED)
@pytest.mark.parametrize(("m", "n_x", "n_w", "most_trips"), [(3, 2, 1, 6), (17, 0, 0, 6), (1, 1, 2, 3), (4, 1, 1, 1)])
def test_each_term_agrees_with_the_twin(variant, m, n_x, n_w, most_trips, device, monkeypatch):
    monkeypatch.setattr(local, "GPU_TILE" if device.is_gpu else "TILE", 128)
    trips = as_seen(twin.random_trips(m, n_x=n_x, n_w=n_w, most_trips=most_trips), variant)
    _, best = climb(trips, variant, m, 12)
    assert best.terms == pytest.approx(twin.terms(trips, twin.from_engine(best, PRIOR)), abs=2e-3)


@on("cpu", "cuda")
@pytest.mark.parametrize("variant", PUBLISHED)
def test_no_nudge_improves_the_converged_state(variant, device):
    trips = as_seen(twin.random_trips(5, n_customers=20), variant)
    q = twin.from_engine(climb(trips, variant, 3, 600)[1], PRIOR)
    bound = sum(twin.terms(trips, q).values())
    random = np.random.default_rng(0)
    free = {"FULL": "kappa mu_kappa beta rho delta", "NO_VAR": "kappa mu_kappa beta", "LDA_X": "delta"}[variant]
    for name in ["mu", "s", "phi", "tau", "gamma", *free.split()]:
        value = getattr(q, name)
        direction = random.normal(size=np.shape(value[0] if isinstance(value, tuple) else value))
        for size in -0.02, 0.02:
            nudged = copy.copy(q)
            moved = (
                (value[0] + size * direction, value[1]) if isinstance(value, tuple) else value * (1 + size * direction)
            )
            setattr(nudged, name, moved)
            assert sum(twin.terms(trips, nudged).values()) < bound + 1e-4, name


def test_shards_and_tiles_change_only_the_rounding(monkeypatch):
    trips = twin.random_trips(2, n_customers=40)
    whole = climb(trips, "FULL", 4, 15, shards=1)[0].history
    monkeypatch.setattr(local, "TILE", 64)
    assert climb(trips, "FULL", 4, 15, shards=5, threads=2)[0].history == pytest.approx(whole, abs=0.01)


@ON_GPUS
def test_a_gpu_climbs_as_the_cpu_does(device, monkeypatch):
    trips = twin.random_trips(2, n_customers=40)
    monkeypatch.setattr(gpu, "RUN", 16)
    ascent, best = climb(trips, "FULL", 100, 15, shards=3, threads=2)
    with on_device("cpu"):
        wanted, its_best = climb(trips, "FULL", 100, 15, shards=3)
    assert ascent.history == pytest.approx(wanted.history, rel=1e-5)
    for one, other in zip(best.posteriors, its_best.posteriors, strict=True):
        np.testing.assert_allclose(one.mu, other.mu, atol=1e-3)
        np.testing.assert_allclose(one.kappa, other.kappa, atol=1e-3)


def test_the_best_state_outlives_worse_ones():
    trips = twin.random_trips(3, n_customers=30)
    ascent, _ = climb(trips, "FULL", 3, 30)
    for _ in range(8):
        ascent._damping = 30.0
        ascent.advance()
    assert ascent.history[-1] < ascent.best.bound - 1
    kept = sum(twin.terms(trips, twin.from_engine(ascent.best, PRIOR)).values())
    assert kept == pytest.approx(max(ascent.history), abs=5e-3)


def test_reordering_motivations_keeps_the_bound():
    trips = twin.random_trips(4)
    _, best = climb(trips, "FULL", 4, 12)
    q, order = twin.from_engine(best, PRIOR), np.array([2, 0, 3, 1])
    object.__setattr__(best, "dynamics", best.dynamics.reordered(order))
    moved = twin.from_engine(best, PRIOR)
    moved.phi, moved.mu, moved.s = q.phi[:, order], q.mu[:, order], q.s[:, order]
    moved.kappa = q.kappa[0][:, order], q.kappa[1][:, order][:, :, order]
    assert twin.terms(trips, moved) == pytest.approx(twin.terms(trips, q))


@on("cpu", "cuda")
def test_the_grocery_sample_passes_the_original_bound_in_a_third_of_its_iterations(device):
    folder = shared("ulsdpb/grocery-250")
    counts = np.loadtxt(folder / "output" / "M30" / "initial_c_jm.csv", delimiter=",")
    with Pool() as pool:
        shards = twin.split(twin.published_trips(folder), 2)
        best = Ascent(pool, shards, "FULL", counts, np.full(len(counts), 1 / len(counts))).run(33, 0)
    assert best.bound > -741_964.4
    exact = sum(twin.terms(twin.published_trips(folder), twin.from_engine(best, 1 / len(counts))).values())
    assert best.bound == pytest.approx(exact, abs=0.5)


@pytest.mark.parametrize("variant", PUBLISHED)
def test_reading_the_fitted_histories_afresh_finds_the_fitted_posterior(variant):
    trips = as_seen(twin.random_trips(6, n_customers=400, most_trips=12), variant)
    _, best = climb(trips, variant, 3, 300, shards=1)
    histories = Histories(best.dynamics, best.products.phi[:, :3])
    read, assigned = histories.read(trips, iterations=300)
    for name in "mu", "s", "kappa":
        np.testing.assert_allclose(getattr(read, name)[:, :3], getattr(best.posteriors[0], name)[:, :3], atol=0.02)
    np.testing.assert_allclose(assigned.sum(axis=1), np.add.reduceat(trips.weight, trips.trip_start[:-1]), rtol=1e-5)
    alone, _ = histories.read(trips.of_customers(np.array([399])), iterations=300)
    np.testing.assert_allclose(alone.mu, read.mu[trips.customer_start[-2] :], atol=1e-5)
