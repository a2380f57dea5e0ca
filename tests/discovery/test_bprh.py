import numpy as np
import polars as pl
import pytest
from scipy import sparse

import basketry as bk
from basketry.compute import simd
from basketry.discovery.bprh.feedback import Feedback, co_selected
from basketry.discovery.bprh.steps import NONE, draw_steps, rates, take_set_steps, take_steps
from basketry.discovery.factors.blocks import without_divergence
from tests.discovery.tastes import aisle_of, sales, share_in_own_aisle, shop

FACTORS, STEP, PENALTY, BIAS_PENALTY, ALPHA = 18, 0.5, 0.03, 0.1, 2.5


def objective(own, products, sets):
    means = [products[members].mean(axis=0) for members in sets]
    r = [own @ mean[:-1] + mean[-1] for mean in means]
    gaps = [(r[0] - r[1]) / ALPHA, r[1] - r[2]] if len(sets) == 3 else [r[0] - r[1]]
    penalty = PENALTY * own @ own + sum(PENALTY * m[:-1] @ m[:-1] + BIAS_PENALTY * m[-1] ** 2 for m in means)
    return -np.logaddexp(0, -np.array(gaps)).sum() - penalty


def slope(function, at):
    shifts = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(function(at + shift) - function(at - shift)) / 2e-6 for shift in shifts], at.shape)


@pytest.mark.parametrize(
    ("drawn", "sets"),
    [
        ((0, 3, 5), [[0], [3], [5]]),
        ((0, NONE, 5), [[0], [5]]),
        ((0, 3, 5), [[0, 1], [3, 4], [5, 6, 7]]),
        ((0, NONE, 5), [[0, 1], [5, 6, 7]]),
        ((3, NONE, 8), [[3, 4], [8]]),
    ],
)
def test_a_step_follows_the_numerical_gradient(drawn, sets):
    random = np.random.default_rng(0)
    own, products = random.normal(0, 0.5, FACTORS), random.normal(0, 0.5, (9, FACTORS + 1))
    rows = simd.as_rows(np.append(own, 1)[None]), simd.as_rows(products)
    arguments = np.int32([[0, *drawn]]), *rows, np.float32([ALPHA]), rates(FACTORS, STEP, PENALTY, BIAS_PENALTY)
    if len(sets[0]) == 1:
        take_steps(*arguments)
    else:
        # 0 to 2 are bought and 3 and 4 viewed. All but 2 and 8 have two buyers in common.
        buyers = sparse.csr_matrix(np.float32([[1, 1, 1, 1, 1, 1, 1, 1, 0], [1, 1, 0, 1, 1, 1, 1, 1, 1]]))
        classes = np.array([0, 5]), np.arange(5, dtype=np.int32), np.uint8([0, 0, 0, 1, 4])
        take_set_steps(*arguments, *classes, *co_selected(buyers))
    wanted = own + STEP * slope(lambda x: objective(x, products, sets), own)
    np.testing.assert_allclose(rows[0][0, : FACTORS + 1], [*wanted, 1], atol=1e-5)
    wanted = products + STEP * slope(lambda x: objective(own, x, sets), products)
    np.testing.assert_allclose(rows[1][:, : FACTORS + 1], wanted, atol=1e-5)


def test_alpha_and_the_classes():
    bought = sparse.csr_matrix(np.float32([[3, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0]]))
    views = sparse.csr_matrix(np.float32([[2, 0, 1, 1], [0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 1, 1]]))
    carts = sparse.csr_matrix(np.float32([[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, 0]]))
    feedback = Feedback.of(bought, {"view": views, "cart": carts}, {"view": 1, "cart": 3}, 10)
    by_view, by_cart = 2 / (2 + 3), 2 / (1 + 3 / 2)
    np.testing.assert_allclose(feedback.alpha, [10 * by_view, 1, 1, 10 * (by_view + 3 * by_cart) / 4], rtol=1e-6)
    assert feedback.weight.tolist() == [0, 0, 1, 1, 0, 1, 1, 0, 0, 3, 1]


def test_draws_keep_to_their_classes_their_weights_and_their_group():
    # One customer of three classes, one who only bought, one who only viewed, and one who has everything.
    start, touched = np.array([0, 4, 5, 6, 12]), np.int32([0, 1, 2, 6, 0, 1, 0, 1, 2, 3, 4, 5])
    weight = np.uint8([0, 1, 3, 1, 0, 1, 0, 0, 0, 0, 0, 0])
    steps = np.vstack([draw_steps(0, 4, start, touched, weight, np.arange(6), 7, np.uint64(n)) for n in range(500)])
    seen = [[set(column) for column in steps[steps[:, 0] == u, 1:].T.tolist()] for u in range(4)]
    assert seen[0] == [{0}, {1, 2}, {3, 4, 5}]
    assert seen[1:] == [[{0}, {NONE}, {1, 2, 3, 4, 5}], [{1}, {NONE}, {0, 2, 3, 4, 5}], [set()] * 3]
    assert (steps[steps[:, 0] == 0, 2] == 2).mean() == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("sets", [False, True])
def test_it_learns_tastes_from_views(sets):
    data = shop(n_bought=1, n_viewed=12)
    assert share_in_own_aisle(bk.BPRH(sets=sets).fit(data).recommend(k=5)) > 0.95
    assert share_in_own_aisle(bk.BPRH(sets=sets, events={}).fit(data).recommend(k=5)) < 0.5


def test_a_small_omega_puts_purchases_above_views():
    rows = sales(n_bought=6, n_viewed=6)
    data = bk.read(pl.concat([rows, rows.with_columns(event=pl.lit("view"))]))
    model = bk.BPRH(omega=2).fit(data)
    scores = model.customer_factors @ model.product_factors.T
    mean = {
        event: scores[data.customer_ids.codes(some["customer"]), data.product_ids.codes(some["product"])].mean()
        for (event,), some in rows.group_by("event")
    }
    assert mean["buy"] > mean["view"] + 0.5 > scores.mean() + 1


def test_a_fit_that_diverges_is_made_again():
    model = bk.BPRH(step=10).fit(shop())
    assert "diverged" in model.note
    assert np.abs(model.product_factors).max() < 30
    with pytest.raises(bk.BasketryError, match="diverges"):
        without_divergence(lambda step: None, 1)


def test_an_update_changes_one_customer():
    data = shop()
    model = bk.BPRH().fit(data)
    customers, products = model.customer_factors.copy(), model.product_factors.copy()
    dogs = [f"p{item:03d}" for item in range(50, 90)]
    model.update("new", dogs[:5], viewed=dogs[5:8]).update("c0", dogs)
    model = bk.BPRH.from_bundle(model.to_bundle(), lambda _: data)
    listed = model.recommend("new", 45)["product"]
    assert np.mean([aisle_of(product) == 1 for product in listed]) > 0.9
    assert not set(listed) & set(dogs[:5])
    assert 1 in map(aisle_of, model.recommend("c0")["product"])
    assert not set(model.recommend("c0", 200)["product"]) & set(dogs)
    assert np.flatnonzero((model.customer_factors != customers).any(axis=1)) == data.customer_ids.codes(["c0"])
    assert np.array_equal(model.product_factors, products)
    with pytest.raises(bk.BasketryError, match="no product 'zzz'"):
        model.update("c0", "zzz")


def test_the_learning_curve_climbs_from_chance():
    curve = bk.BPRH(epochs=30, step=0.03).fit(shop()).history
    assert curve["epoch"].to_list() == list(range(1, 31))
    assert curve["auc"][0] < 0.65 and curve["auc"][-1] > 0.85 and curve["loss"][-1] < 0.8 * curve["loss"][0]
