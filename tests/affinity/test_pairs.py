"""Pair counts, measures and neighbours, against brute force and SciPy."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency

import basketry as bk
from basketry.affinity.pairs import Pairs, measure
from basketry.compute.pool import Pool

N = 40


def purchases(seed, n=1_500):
    random = np.random.default_rng(seed)
    product = np.minimum(random.zipf(1.2, n) - 1, random.integers(N - 2, size=n))
    return random.integers(120, size=n) * 3, random.integers(6, size=n), product


def matrix(pairs):
    return np.array([pairs.row(product) for product in range(pairs.n_products)])


def test_llr_is_the_signed_root_of_the_g_test():
    for count, first, second, total in (30, 50, 100, 1_000), (1, 300, 200, 1_000), (0, 20, 30, 100), (5, 5, 5, 90):
        table = [[count, first - count], [second - count, total - first - second + count]]
        g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        lift = count * total / first / second
        assert measure("lift", count, first, second, total) == pytest.approx(lift)
        assert measure("llr", count, first, second, total) == pytest.approx(np.sign(lift - 1) * g**0.5)
    assert measure("llr", [0, 5], [0, 10], 5, 10).tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_together_counts_groups(seed):
    group, _, product = purchases(seed)
    holds = np.zeros((group.max() + 1, N), dtype=int)
    holds[group, product] = 1
    pairs = Pairs.together(group, product, N)
    assert (matrix(pairs) == holds.T @ holds * (1 - np.eye(N))).all()
    assert (pairs.first == holds.sum(axis=0)).all()
    assert pairs.total == len(set(group))


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("window", [None, 1, 2])
def test_afterwards_counts_ordered_pairs(window, repeats):
    group, time, product = purchases(4)
    expected = np.zeros((N, N), dtype=int)
    for one in set(group):
        visits = np.unique(time[group == one], return_inverse=True)[1]
        own = sorted(zip(visits, product[group == one], strict=True))
        own = own if repeats else [(visit, a) for a, visit in {a: visit for visit, a in reversed(own)}.items()]
        for visit, a in own:
            for later, b in own:
                expected[a, b] += 0 < later - visit <= (window or 99)
    pairs = Pairs.afterwards(group, time, product, N, window=window, repeats=repeats)
    assert (matrix(pairs) == expected * (1 - np.eye(N))).all()
    assert (pairs.first == expected.sum(axis=1)).all()
    assert (pairs.second == expected.sum(axis=0)).all()


@pytest.mark.parametrize("by", ["count", "lift", "llr", "cosine"])
@pytest.mark.parametrize(("k", "min_count"), [(1, 1), (5, 1), (6, 3), (None, 1), (3, 70)])
def test_neighbours_are_the_best_of_each_row_on_any_threads(by, k, min_count, monkeypatch):
    monkeypatch.setattr("basketry.affinity.stretches.LINES_PER_TASK", 100)
    group, time, product = purchases(7)
    allowed = np.arange(N) % 7 != 3
    for pairs, threads in (Pairs.together(group, product, N), 1), (Pairs.afterwards(group, time, product, N), 3):
        with Pool(threads) as pool:
            found = pairs.neighbours(k, by, min_count=min_count, allowed=allowed, pool=pool)
        for row, counts in enumerate(matrix(pairs)):
            scores = measure(by, counts, pairs.first[row], pairs.second, pairs.total).astype(np.float32)
            best = [j for j in np.argsort(-scores, kind="stable") if counts[j] >= min_count and allowed[j]][:k]
            assert found.product[found.run(row)].tolist() == best
            assert (found.count[found.run(row)] == counts[best]).all()
            assert found.score[found.run(row)] == pytest.approx(scores[best], abs=1e-5)


def test_a_dataset_gives_what_its_plain_arrays_do(small_sales):
    data = bk.read(small_sales)
    product, n = data.product_ids.codes(small_sales["product"]), len(data.products)
    basket, customer = (small_sales[name].rank("dense").to_numpy() for name in ("basket", "customer"))
    plain = {
        "basket": Pairs.together(basket, product, n),
        "customer": Pairs.together(customer, product, n),
        "next": Pairs.afterwards(customer, small_sales["time"].to_numpy(), product, n),
    }
    for by, pairs in plain.items():
        assert (matrix(Pairs.of(data, by)) == matrix(pairs)).all()
        assert Pairs.of(data, by).total == pairs.total


def test_no_purchases_and_wrong_codes():
    for pairs in Pairs.together([], [], 3), Pairs.afterwards([], [], [], 3):
        assert pairs.neighbours(5).start.tolist() == [0] * 4
    with pytest.raises(bk.BasketryError, match="from 0 to 2"):
        Pairs.together([0], [3], 3)
