from itertools import product

import lightgbm
import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.compute.pool import Pool
from basketry.ranker.examples import DEEPEST, Examples, label_queries
from basketry.ranker.learner import Learner, Recipe, calibrated, calibration
from basketry.ranker.network import expit, multiply
from basketry.ranker.sets import best_sizes, best_threshold
from basketry.ranker.trees import Trees


def examples(n, seed, thinned=False):
    """Rows with known log odds, and those log odds."""
    random = np.random.default_rng(seed)
    signals = random.exponential(1, (n, 5)).astype(np.float32)
    truth = np.log(signals[:, 0] + 0.1) + (signals[:, 1] > 1) * np.minimum(signals[:, 2], 2) - 2
    label = random.random(n) < expit(truth)
    kept = np.where(thinned & (signals[:, 0] < 1), 0.2, 1).astype(np.float32)
    rows = label | (random.random(n) < kept)
    return Examples(signals, label, kept, np.arange(n) // 10, signals[:, 3] > 1)[rows], truth[rows]


@pytest.mark.parametrize("rows", [1, 5, 6, 13])
def test_multiply_agrees_with_numpy(rows):
    random = np.random.default_rng(rows)
    left, right = random.normal(size=(rows, 7)).astype(np.float32), random.normal(size=(7, 32)).astype(np.float32)
    for one, floor in (left, 0.0), (np.asfortranarray(left), -np.inf):
        result = np.empty((rows, 32), np.float32)
        multiply(one, right, floor, result)
        np.testing.assert_allclose(result, np.maximum(left @ right, floor), atol=1e-5)


@pytest.mark.parametrize("leaves", [{"num_leaves": 20}, {"min_sum_hessian_in_leaf": 1e9}])
def test_the_kernel_walks_trees_as_lightgbm_does(leaves):
    (train, _), (check, _) = examples(4_000, 0), examples(1_001, 1)
    trees = Trees.grow((train, check), (np.zeros(4_000), np.zeros(1_001)), 20, leaves, 1, 0)
    expected = lightgbm.Booster(model_str=trees.text).predict(check.signals, raw_score=True, num_threads=1)
    np.testing.assert_allclose(trees.log_odds(check.signals), expected, atol=1e-5)


def test_a_learner_finds_the_true_chances_from_thinned_rows():
    (test, truth), train, check = examples(5_000, 2), examples(80_000, 0, True)[0], examples(8_000, 1, True)[0]
    learner = Learner.train(train, check, Recipe(0, 1, (32, 16), 8, 30), Pool(1), 0)
    chance = expit(learner.log_odds(test.signals))
    assert np.abs(chance - expit(truth)).mean() < 0.02
    assert chance.mean() == pytest.approx(expit(truth).mean(), rel=0.04)
    again = Learner.from_bundle(learner.to_bundle())
    assert (again.log_odds(test.signals[7:8]) == learner.log_odds(test.signals)[7]).all()


def test_calibration_mends_a_clear_fault_and_leaves_chance_alone():
    many, truth = examples(200_000, 0, True)
    mended = calibrated(truth * 1.2 + 0.5, many.is_repeat, calibration(truth * 1.2 + 0.5, many))
    assert np.abs(mended - expit(truth)).mean() < 0.01
    few, truth = examples(60, 0)
    np.testing.assert_allclose(calibration(truth, few), [[1, 0], [1, 0]], atol=0.06)


@pytest.mark.parametrize("beta", [0.5, 1, 2])
def test_the_threshold_is_as_good_as_any(beta):
    rows, truth = examples(100_000, 0)
    chance = expit(truth)

    def f_beta(threshold):
        offered = chance >= threshold
        return (1 + beta**2) * rows.label[offered].sum() / (beta**2 * rows.label.sum() + offered.sum())

    found = best_threshold(chance, rows.label, rows.weight, beta)
    assert f_beta(found) > max(map(f_beta, np.linspace(0.01, 0.7, 70))) - 0.002


@pytest.mark.parametrize("beta", [1, 2])
def test_the_best_set_agrees_with_brute_force(beta):
    random = np.random.default_rng(0)
    runs = [np.sort(random.random(size) ** power)[::-1] for size in range(8) for power in (1, 3, 9)]

    def expected(chances, k):
        total = 0
        for bought in map(np.array, product([False, True], repeat=len(chances))):
            f = (1 + beta**2) * bought[:k].sum() / (beta**2 * bought.sum() + k) if k or bought.any() else 1
            total += f * np.where(bought, chances, 1 - chances).prod()
        return total

    sizes = best_sizes(np.cumsum([0, *map(len, runs)]), np.concatenate(runs), beta)
    assert sizes.tolist() == [np.argmax([expected(run, k) for k in range(len(run) + 1)]) for run in runs]
    assert 0 in sizes[3:]


def test_one_customer_gives_only_so_many_labels():
    trips = pl.DataFrame({"customer": "till", "product": "a", "visit": range(3 * DEEPEST)})
    data = bk.read(trips, columns={"time": "visit"})
    assert sum(len(one.label) for one in label_queries(data, 10**6, 0)) == DEEPEST
