"""The metrics, against cases worked by hand and against scikit-learn and SciPy."""

from math import log2

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

import basketry as bk
from basketry.evaluate.metrics import METRICS, list_metrics, mean_interval
from basketry.evaluate.pairs import Pairs


def of_list(hits, wanted, choices, k, beta=2.0):
    values = list_metrics(
        np.array([0, len(hits)]), np.array(hits, bool), np.array([wanted]), np.array([choices]), k, beta
    )
    return {name: value[0] for name, value in values.items()}


def test_a_list_worked_by_hand():
    gain, ideal = 1 + 1 / log2(4), 1 + 1 / log2(3) + 1 / log2(4)
    assert of_list([1, 0, 1], wanted=4, choices=10, k=3) == pytest.approx(
        {
            "precision": 2 / 3,
            "recall": 2 / 4,
            "ndcg": gain / ideal,
            "ndcg_whole": gain / (ideal + 1 / log2(5)),
            "hit_rate": 1,
            "map": (1 + 2 / 3) / 3,
            "auc": (6 + 5 + 2 * 5 / 2) / (4 * 6),
            "f_beta": 5 * (2 / 3) * (1 / 2) / (4 * (2 / 3) + 1 / 2),
        }
    )


def test_a_short_list_gains_no_precision():
    assert of_list([1], wanted=1, choices=9, k=5)["precision"] == 0.2


def test_no_list_scores_zero_and_nothing_wanted_does_not_count():
    assert of_list([], wanted=2, choices=9, k=5) == dict.fromkeys(METRICS, 0)
    assert np.isnan(list(of_list([0], wanted=0, choices=9, k=5).values())).all()


@pytest.mark.parametrize("k, beta", [(1, 1.0), (5, 2.0), (30, 0.5)])
def test_lists_agree_with_scikit_learn(k, beta):
    random, n = np.random.default_rng(k), 30
    bought = random.permuted(np.arange(n) < random.integers(1, 12, (12, 1)), axis=1)
    ours = list_metrics(np.arange(13) * k, bought[:, :k].ravel(), bought.sum(axis=1), np.full(12, n), k, beta)
    score, listed = np.maximum(k - np.arange(n), 0), np.arange(n) < k
    for visit, truth in enumerate(bought):
        theirs = {
            "precision": metrics.precision_score(truth, listed),
            "recall": metrics.recall_score(truth, listed),
            "f_beta": metrics.fbeta_score(truth, listed, beta=beta),
            "ndcg": metrics.ndcg_score([truth], [-np.arange(n)], k=k),
            "auc": metrics.roc_auc_score(truth, score),
        }
        if k == n:
            theirs["map"] = metrics.average_precision_score(truth, score)
        assert {name: ours[name][visit] for name in theirs} == pytest.approx(theirs)


@pytest.fixture(scope="module")
def pairs():
    random = np.random.default_rng(0)
    score = random.beta(1, 3, 2_000).round(2)
    return Pairs(score, random.random(2_000) < score**1.3)


def test_pairs_agree_with_scikit_learn(pairs):
    truth, offered = pairs.bought, pairs.score >= 0.3
    assert pairs.auc() == pytest.approx(metrics.roc_auc_score(truth, pairs.score))
    assert list(pairs.confusion(0.3).values()) == metrics.confusion_matrix(offered, truth).ravel()[::-1].tolist()
    theirs = metrics.precision_recall_fscore_support(truth, offered, beta=2, average="binary")[:3]
    assert tuple(pairs.at(0.3, 2).values()) == pytest.approx(theirs)
    precision, recall, threshold = metrics.precision_recall_curve(truth, pairs.score)
    curve = pairs.curve(2).reverse().select("threshold", "precision", "recall")
    assert curve.to_numpy() == pytest.approx(np.column_stack([threshold, precision[:-1], recall[:-1]]))
    observed, predicted = calibration_curve(truth, pairs.score, n_bins=20)
    assert pairs.calibration().to_numpy()[:, :2] == pytest.approx(np.column_stack([predicted, observed]))


def test_a_thinned_curve_keeps_true_points_and_its_end(pairs):
    whole, thin = pairs.curve(2), pairs.curve(2, points=10)
    assert len(thin) == 10 and set(thin.rows()) <= set(whole.rows()) and thin["recall"][-1] == 1


def test_the_best_threshold_is_that_of_brute_force(pairs):
    merits = {one: pairs.at(one, 2)["f_beta"] for one in np.unique(pairs.score)}
    assert pairs.best(2) == pytest.approx(max(merits.items(), key=lambda item: item[1]))


def test_calibration_error_by_hand_with_a_pair_left_out():
    pairs = Pairs(np.array([0.22, 0.22, 0.92, -np.inf]), np.array([True, False, True, True]))
    assert pairs.calibration_error() == pytest.approx((2 * 0.28 + 0.08 + 1) / 4)
    assert pairs.at(-np.inf, 1)["recall"] == pytest.approx(2 / 3)


def test_an_interval_is_over_customers_not_visits():
    values, customer = np.array([0, 1, 1, 0, 0.2, np.nan, 0.9]), np.array([4, 4, 4, 4, 7, 8, 9])
    means = [0.5, 0.2, 0.9]
    expected = np.mean(means), *stats.ttest_1samp(means, 0).confidence_interval()
    assert mean_interval(values, customer) == pytest.approx(expected)


def test_the_long_tail_is_what_follows_four_fifths_of_purchases():
    sales = pl.DataFrame({"product": np.repeat(list("abcde"), [10, 50, 5, 30, 5]), "basket": range(100)})
    assert bk.read(sales).long_tail.tolist() == [True, False, True, False, True]
