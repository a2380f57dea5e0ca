import os
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import eye_array, kron, vstack

from basketry.campaigns.assignment import assign
from basketry.cli.terminal import muted_stdout
from basketry.compute.pool import Pool


def case(seed, customers, coupons):
    random = np.random.default_rng(seed)
    chance = random.random((customers, coupons)) ** 2 * random.random(coupons) * random.random((customers, 1)) ** 0.5
    stock = np.where(random.random(coupons) < 0.2, np.inf, random.integers(0, customers // 3 + 2, coupons))
    value = random.uniform(0.5, 3, coupons) * (random.random(coupons) < 0.9)
    budget = np.inf if seed % 3 == 0 else (chance * value).sum() * random.uniform(0, 0.3)
    return chance.astype(np.float32), chance.mean(axis=0) * (seed % 2), int(random.integers(1, 4)), stock, value, budget


def solved(problem, threads=1, **options):
    """The gain, once every cap has been checked."""
    chance, floor, cap, stock, value, budget = problem
    with Pool(threads, calls_blas=False) as pool:
        found = assign(*problem, pool, **options)
    x = np.zeros(chance.shape, int)
    np.add.at(x, (found.customer, found.coupon), 1)
    assert x.max() <= 1 and (x.sum(axis=1) <= cap).all() and (x.sum(axis=0) <= stock).all()
    assert (x * chance * value).sum() <= budget
    assert found.gain == pytest.approx((x * (chance - floor)).sum())
    return found


@pytest.mark.parametrize("seed", range(24))
def test_a_small_case_gets_the_optimum(seed):
    chance, floor, cap, stock, value, budget = problem = case(seed, 4, 3)
    x = np.array(list(product((0, 1), repeat=12))).reshape(-1, 4, 3)
    fits = (x.sum(2) <= cap).all(1) & (x.sum(1) <= stock).all(1) & ((x * chance * value).sum((1, 2)) <= budget)
    assert solved(problem).gain == pytest.approx((x[fits] * (chance - floor)).sum((1, 2)).max(), abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_prices_and_repair_come_near_the_relaxed_optimum(seed):
    chance, floor, cap, stock, value, budget = problem = case(seed, 500, 12)
    rows = vstack([kron(eye_array(500), np.ones((1, 12))), kron(np.ones((1, 500)), eye_array(12))])
    limits = np.minimum(np.concatenate([np.full(500, cap), stock, [budget]]), 1e6)
    best = -linprog(
        (floor - chance).ravel(), vstack([rows, (chance * value).reshape(1, -1)]), limits, bounds=(0, 1)
    ).fun
    found = solved(problem, core=1)
    assert 0.995 * best <= found.gain <= best + 1e-6 and best * (1 - 1e-6) <= found.bound <= 1.005 * best
    assert solved(problem, core=60).gain >= max(found.gain, 0.999 * best)


def test_a_command_can_keep_the_solver_quiet(capfd):
    with muted_stdout():
        found = solved(case(2, 200, 10))
    os.write(1, b"the list")
    assert capfd.readouterr().out == "the list" and found.gain > 0.9999 * found.bound


def test_customers_who_are_all_alike_do_not_crowd_one_coupon():
    chance = np.tile(np.linspace(0.1, 0.5, 5, dtype=np.float32), (3_000, 1))
    problem = chance, np.zeros(5), 1, np.full(5, 700.0), np.ones(5), np.inf
    assert solved(problem, core=1).gain == pytest.approx(700 * (0.5 + 0.4 + 0.3 + 0.2) + 200 * 0.1, rel=1e-3)


def test_threads_change_nothing_and_the_barred_get_nothing():
    problem = case(1, 2_000, 10)
    problem[0][::2] = -np.inf
    one, three = solved_barred(problem, 1), solved_barred(problem, 3)
    assert (one.customer % 2).all() and len(one.customer) > 100
    np.testing.assert_array_equal([one.customer, one.coupon], [three.customer, three.coupon])


def solved_barred(problem, threads):
    with Pool(threads, calls_blas=False) as pool:
        return assign(*problem, pool, core=100)


@pytest.mark.parametrize("stock, budget", [(0, np.inf), (5, 0)])
def test_nothing_to_give(stock, budget):
    chance = case(0, 3_000, 4)[0] + 0.01
    assert not len(solved((chance, np.zeros(4), 2, np.full(4, stock, float), np.ones(4), budget)).customer)
