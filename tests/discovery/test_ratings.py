import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.compute import simd
from basketry.discovery.ratings.pairs import ratings_of
from basketry.discovery.ratings.steps import rates, take_steps
from tests.discovery.tastes import aisle_of, sales, shop


@pytest.fixture(scope="module")
def stars():
    """Ratings of rank two with biases, their truth for all pairs, and a model of all but the first customer."""
    random = np.random.default_rng(0)
    taste = random.normal(size=(300, 2)) @ random.normal(size=(2, 100))
    truth = 50 + 8 * taste + random.normal(0, 4, (300, 1)) + random.normal(0, 4, 100)
    customer, product = np.nonzero(random.random(truth.shape) < 0.4)
    rating = (truth[customer, product] + random.normal(0, 2, len(product))).round(1)
    rows = pl.DataFrame({"customer": customer, "product": [f"{one:02d}" for one in product], "rating": rating})
    data = bk.read(rows.filter(customer > 0))
    return truth, data, bk.Ratings().fit(data)


def test_a_step_agrees_with_the_textbook():
    p, q = np.random.default_rng(0).normal(0, 0.3, (2, 20))
    rows = simd.as_rows(np.array([[*p, 0.2, 1]])), simd.as_rows(np.array([[*q, 1, -0.4]]))
    take_steps(np.int32([0]), np.int32([0]), np.float32([1.5]), *rows, rates(20, 0.1, 0.3, 0.5))
    error = 1.5 - p @ q - 0.2 + 0.4
    wanted = [*p + 0.1 * (error * q - 0.3 * p), 0.2 + 0.1 * (error - 0.1), 1]
    np.testing.assert_allclose(rows[0][0, :22], wanted, atol=1e-6)
    wanted = [*q + 0.1 * (error * p - 0.3 * q), 1, -0.4 + 0.1 * (error + 0.2)]
    np.testing.assert_allclose(rows[1][0, :22], wanted, atol=1e-6)


def test_it_recovers_known_ratings_and_reports_its_error(stars):
    truth, data, model = stars
    customer, product = np.indices(truth.shape)[:, 1:].reshape(2, -1)
    predicted = model.predict(customer, [f"{one:02d}" for one in product])
    assert model.real
    assert np.std(predicted - truth[1:].ravel()) < 0.25 * truth.std()
    errors = model.errors()
    assert errors.columns == ["rating", "ratings", "predicted", "rmse", "mae"]
    assert errors["ratings"].sum() == len(data.events) // 10
    assert len(errors) <= 10
    assert errors["predicted"].is_sorted()
    assert 2 < np.average(errors["rmse"], weights=errors["ratings"]) < 4


def test_a_visitor_is_folded_in(stars):
    truth, _, model = stars
    given = {one: truth[0, int(one)] for one in model.sample(20)["product"]}
    assert np.std(model.predict_for(given) - truth[0]) < 0.4 * np.std(model.predict_for({}) - truth[0])
    for wrong, complaint in ({"00": 1e4}, "give a number from"), ({"x": 50}, "no product"), ([1], "give a dict"):
        with pytest.raises(bk.BasketryError, match=complaint):
            model.scores_for(wrong)


def test_the_search_mends_a_bad_setting_and_a_huge_step_is_halved(stars):
    _, data, _ = stars
    model = bk.Ratings(penalty=5, search={"penalty": [0.03, 1]}).fit(data)
    assert len(model.trials) == 3
    assert model.trials["penalty"][0] == 0.03
    assert model.errors()["rmse"].median() < 4
    assert np.isfinite(bk.Ratings(step=10).fit(data).product_factors).all()


def test_counts_are_capped_and_the_last_rating_counts():
    days = [f"2025-01-{day:02d}" for day in range(1, 9)]
    rows = pl.DataFrame({"customer": "a", "time": days, "product": [*"xxxxxxxy"], "rating": [5, 4, 3, 2, 1, 1, 0, 2]})
    data = bk.read(rows)
    assert ratings_of(data, "counts", 5)[0].data.tolist() == [5, 1]
    assert ratings_of(data, "auto", 5)[0].data.tolist() == [0, 2]
    with pytest.raises(bk.BasketryError, match="no ratings"):
        bk.Ratings(source="ratings").fit(shop(n_customers=4))


def test_a_visitor_gets_known_products_near_what_they_like():
    rows = sales()
    lucky = rows.filter(pl.col("customer").is_in(["c2", "c3"])).with_columns(product=pl.lit("p999"), category=None)
    data = bk.read(pl.concat([rows, lucky], how="vertical_relaxed"))
    model = bk.Ratings().fit(data)
    assert {aisle_of(one) for one in model.sample(4)["product"]} == {0, 1, 2, 3}
    assert {aisle_of(one) for one in model.sample(5, category="baby")["product"]} == {2}
    given = {"p051": 5, "p052": 5, "p053": 4, "p054": 5, "p001": 1, "p002": 1}
    assert model.predict_for({}).argmax() == 200
    listed = model.recommend_for(given)["product"]
    assert {aisle_of(one) for one in listed} == {1}
    assert "p100" not in model.recommend_for({"p100": 3}, 1_000)["product"]
    scores = model.scores_for(given)
    scores[data.product_ids.codes(given)] = -np.inf
    assert data.product_ids.spellings(np.argsort(-scores)[:10]).to_list() == listed.to_list()
    assert scores[3:50].mean() < scores[100:200].mean()
