from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.motivations.inference import gibbs, start
from basketry.motivations.inference.gibbs import Gibbs
from basketry.motivations.inference.merging import merge
from tests.motivations import twin


def log_joint(trip, item, z, shape, priors):
    """log p(y, z), by drawing one purchase after another from the urns."""
    (n_trips, n_items, m), (alpha, beta) = shape, priors
    in_trip, of_item, total = np.zeros((n_trips, m)), np.zeros((n_items, m)), 0.0
    for b, j, k in zip(trip, item, z, strict=True):
        total += np.log((in_trip[b, k] + alpha) / (in_trip[b].sum() + m * alpha))
        total += np.log((of_item[j, k] + beta) / (of_item[:, k].sum() + n_items * beta))
        in_trip[b, k] += 1
        of_item[j, k] += 1
    return total


@pytest.mark.parametrize(("m", "item", "starts"), [(2, [0, 1, 0, 2, 1], [0, 3, 5]), (19, [0, 0], [0, 2])])
def test_the_chain_visits_states_as_often_as_their_posterior_says(m, item, starts):
    item, starts, priors = np.array(item), np.array(starts), (0.4, 0.7)
    states = list(product(range(m), repeat=len(item)))
    exact = softmax([log_joint(ragged.owners(starts), item, z, (2, 3, m), priors) for z in states])
    chain, visits, pool, sweeps = Gibbs(starts, item, 3, m, 0, priors), Counter(), Pool(1), 20_000
    for _ in range(sweeps):
        chain.sweep(pool)
        visits[tuple(chain.motivations)] += 1
    seen = np.array([visits[z] for z in states]) / sweeps
    assert seen.sum() == pytest.approx(1)
    assert ((seen - exact) ** 2 / exact).sum() * sweeps < 2 * len(states) + 30


@pytest.mark.parametrize("groups", [1, 4])
def test_counts_and_likelihood_stay_true_and_threads_change_nothing(groups, monkeypatch):
    monkeypatch.setattr(gibbs, "GROUPS", {0: groups})
    trips = twin.random_trips(0, n_customers=600, n_items=50)
    chains = [Gibbs(trips.trip_start, trips.item, 50, 21, 7) for _ in range(2)]
    for threads, chain in enumerate(chains, 1):
        with Pool(threads) as pool:
            start.run_chain(pool, chain, 5)
    z, counts = chain.motivations, np.zeros((50, 21))
    np.add.at(counts, (trips.item, z), 1)
    assert chain.wave > 1
    np.testing.assert_array_equal(chains[0].motivations, z)
    np.testing.assert_array_equal(chain.counts, counts)
    np.testing.assert_array_equal(chain.sizes, counts.sum(axis=0))
    exact = log_joint(ragged.owners(trips.trip_start), trips.item, z, (trips.n_trips, 50, 21), (1 / 21, 1 / 50))
    assert chain.log_likelihood() == pytest.approx(exact)


def test_waves_and_blocks_reach_the_likelihood_of_the_exact_chain(monkeypatch):
    random = np.random.default_rng(0)
    item = (random.integers(6, size=8_000).repeat(8) * 20 + random.integers(30, size=64_000)) % 120

    def final():
        chain = Gibbs(np.arange(0, 64_001, 8), item, 120, 6, 0, (0.1, 0.1))
        start.run_chain(Pool(1), chain, 150)
        return chain.log_likelihood()

    fast = final()
    monkeypatch.setattr(gibbs, "GROUPS", {0: 1})
    monkeypatch.setattr(gibbs, "MAX_WAVE", 1)
    assert fast == pytest.approx(final(), rel=0.005)


def test_an_item_outside_the_sample_is_not_frozen_at_zero(monkeypatch):
    monkeypatch.setattr(start, "SAMPLE_PURCHASES", 60)
    trips = twin.random_trips(1, n_customers=200, n_items=150)
    counts = start.gibbs_start(Pool(1), [trips], np.arange(150), 3, 9, seed=0)
    np.testing.assert_allclose(counts.sum(axis=1), trips.item_totals(150))
    assert (counts > 0).all(axis=1).sum() > 75


def test_merging_rejoins_a_motivation_cut_by_items_or_by_trips():
    random = np.random.default_rng(0)
    trip = np.arange(900).repeat(6)
    true = trip % 3
    item = true * 10 + random.integers(10, size=len(trip))
    z = np.select([(true == 0) & (item % 2 == 0), (true == 1) & (trip % 2 == 0)], [3, 4], true)
    assert merge(trip, item, z, 3, 5).tolist() == [0, 1, 2, 0, 1]


def test_leanings_add_to_the_prior_of_their_own_trips():
    chain = Gibbs(np.arange(6_001), np.arange(6_000) % 5, 5, 2, 0, (1, 1e6))
    chain.lean(np.array([[0, 0], [8, 0]]), np.arange(6_000) % 2)
    start.run_chain(Pool(1), chain, 2)
    np.testing.assert_allclose(chain.motivations.reshape(-1, 2).mean(axis=0), [0.5, 0.1], atol=0.03)
