"""Journeys, forecasts, effects and diagnoses, on a small simulated store."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from tests.simulate.recovery import read

SIZE = {"n_customers": 600, "n_products": 200, "n_motivations": 4, "trips": 10}


@pytest.fixture(scope="module")
def store():
    return bk.simulate_store(**SIZE)


@pytest.fixture(scope="module")
def model(store):
    return bk.Motivations(n_motivations=4).fit(read(store))


def baskets_of(store, customer):
    return store.sales.filter(customer=customer).group_by("time", maintain_order=True).agg("product").rows()


def typical(model, motivation, k=6):
    return model.typical_products(k).filter(motivation=motivation)["product"].to_list()


def test_a_basket_of_one_motivations_products_is_read_as_that_motivation(model):
    for motivation in range(1, 5):
        found = model.of_basket([*typical(model, motivation, 12), "no such product"]).sort("share").row(-1, named=True)
        assert (found["motivation"], found["share"] > 0.6, found["purchases"] > 11) == (motivation, True, True)


def test_a_journey_accounts_for_each_trip(model, store):
    trips = model.journey("c007").group_by("trip", "time", maintain_order=True).agg(pl.sum("share", "purchases"))
    baskets = baskets_of(store, "c007")
    assert trips["time"].cast(pl.String).str.head(19).to_list() == [time for time, _ in baskets]
    np.testing.assert_allclose(trips["share"], 1, rtol=1e-5)
    np.testing.assert_allclose(trips["purchases"], [len(products) for _, products in baskets], rtol=1e-5)


@pytest.mark.parametrize("variant", ["FULL", "NO_VAR", "LDA_X"])
def test_a_passed_history_gives_the_same_as_the_known_customer(store, variant):
    data = bk.read(store.sales, customers=store.customers)
    model = bk.Motivations(n_motivations=4, variant=variant, sweeps=60).fit(data)
    profile = store.customers.filter(customer="c007").drop("customer").row(0, named=True)
    new = {"history": baskets_of(store, "c007")[::-1], "profile": profile}
    np.testing.assert_allclose(model.journey(**new)["share"], model.journey("c007")["share"], atol=1e-5)
    everyone = model.forecast(at="2024-10-01").filter(customer="c007")["share"]
    np.testing.assert_allclose(model.forecast(at=date(2024, 10, 1), **new)["share"], everyone, atol=1e-5)
    assert everyone.sum() == pytest.approx(1)


def test_a_forecast_uses_nothing_from_its_date_on(model, store):
    late = pl.col("time") >= "2024-07-01"
    scrambled = store.sales.with_columns(product=pl.when(late).then(pl.col("product").reverse()).otherwise("product"))
    newer = bk.read(scrambled, customers=store.customers, trip_columns=["promotion", "trip_noise"])
    assert_frame_equal(model.forecast(at="2024-07-01", history=newer), model.forecast(at="2024-07-01"))
    assert not np.allclose(model.forecast(history=newer)["share"], model.forecast()["share"], atol=0.01)


def test_forecasts_beat_the_shops_shares_and_follow_a_new_basket(model, store):
    last = store.sales.filter(pl.col("time") >= "2024-12-01").select("customer", "product")
    chances = model.forecast_products(at="2024-12-01", k=1_000)
    np.testing.assert_allclose(chances.group_by("customer").agg(pl.sum("probability"))["probability"], 1, rtol=1e-4)
    popularity = store.sales["product"].value_counts(normalize=True)
    scored = last.join(chances, on=["customer", "product"]).join(popularity, on="product")
    assert (scored["probability"] / scored["proportion"]).log().mean() > 0.05
    assert_frame_equal(model.forecast_products(at="2024-12-01", k=3), chances.filter(pl.col("rank") <= 3))
    before, after = model.forecast("c007"), model.forecast("c007", history=[typical(model, 4)] * 3)
    assert after["share"][3] > before["share"][3] + 0.02


def test_strangers_and_repeats_get_their_own_rows_in_order(model):
    table = model.forecast(["nobody", "c002", "nobody", 5])
    assert table["customer"].gather_every(4).to_list() == ["nobody", "c002", "nobody", "5"]
    np.testing.assert_allclose(table["share"][:4], model.forecast(history=[])["share"])
    assert model.forecast([]).is_empty()
    assert model.forecast_products([]).is_empty()


def test_a_loaded_model_answers_the_same(store, tmp_path):
    shop = bk.fit(read(store), "motivations", n_motivations=4, sweeps=30, diagnose=True)
    shop.save(tmp_path / "shop")
    loaded = bk.load(tmp_path / "shop").motivations
    assert loaded.diagnosed
    for table in "effects", "coefficients", "correlations", "carry_over", "forecast", "comparison", "stability":
        assert_frame_equal(getattr(loaded, table)(), getattr(shop.motivations, table)())


def test_auto_finds_the_true_number(store):
    model = bk.Motivations(n_motivations="auto").fit(read(store))
    assert model.selection().filter("chosen")["n_motivations"].to_list() == [len(model.names)] == [4]
    assert len(model.selection()) >= 5


def test_the_comparison_favours_the_model_that_drew_the_data(model):
    verdicts = dict(model.comparison().select("model", "verdict").rows())
    assert verdicts["FULL"] != "clearly worse"
    assert {verdicts[name] for name in ("LDA_X", "LDA", "popularity")} == {"clearly worse"}


def test_true_motivations_are_stable_and_spare_ones_are_not(model, store):
    assert model.stability()["lowest"].min() > 0.98
    assert bk.Motivations(n_motivations=9, sweeps=90).fit(read(store)).stability()["stability"].min() < 0.9


def test_tied_covariates_and_shared_gaps_still_get_their_effects(store):
    customers = store.customers.with_columns(months=pl.col("age") * 12).head(400).drop("household")
    sales = store.sales.join(store.customers.select("customer", region="household"), on="customer")
    data = bk.read(sales, customers=customers, trip_columns=["region"])
    effects = bk.Motivations(n_motivations=4, sweeps=30).fit(data).effects()
    assert set(effects.filter(pl.col("effect").is_null())["level"]) == {"unknown"}
    age, months = (effects.filter(pl.col("level").is_null(), covariate=name) for name in ("age", "months"))
    np.testing.assert_allclose(age["effect"], months["effect"], atol=1e-3)
    assert age["clear"].any()
    assert effects.filter(covariate="region")["clear"].any()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.journey("nobody"), "no purchases here"),
        (lambda model: model.journey(), "give an id"),
        (lambda model: model.journey(history=["p001"]), "in place of a basket"),
        (lambda model: model.of_basket(["x"]), "check the ids"),
        (lambda model: model.forecast(at="soon"), "not a date"),
        (lambda model: model.forecast(profile={"height": 2}), "not among the customer covariates"),
        (lambda model: model.forecast(profile={"age": "old"}), "give a number"),
    ],
)
def test_bad_questions_get_a_sentence(model, ask, message):
    with pytest.raises(bk.BasketryError, match=message):
        ask(model)
