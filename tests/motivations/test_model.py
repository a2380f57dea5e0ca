"""The model through its public face, on shops whose truth is known and on awkward ones."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.data.privacy import is_personal
from basketry.motivations.covariates import Covariate
from tests.conftest import AISLES


def covariates(model):
    design = model._fit.design
    return [one.name for one in design.trip_encoding.covariates + design.customer_encoding.covariates]


def table(rows):
    """Sales from (customer, day, product) rows."""
    dated = [(who, datetime(2024, 1, 1) + timedelta(days=day), what) for who, day, what in rows]
    return pl.DataFrame(dated, {"customer": pl.String, "time": pl.Datetime, "product": pl.String}, orient="row")


@pytest.mark.parametrize("variant", ["FULL", "NO_VAR"])
def test_it_finds_the_planted_motivations_and_their_season(small_sales, variant):
    model = bk.Motivations(n_motivations=4, variant=variant).fit(bk.read(small_sales))
    assert model.names == list(AISLES)
    true = small_sales["category"].value_counts(sort=True, normalize=True)["proportion"]
    np.testing.assert_allclose(model.summary()["share"], true, atol=0.01)
    christmas = model.timeline().filter(motivation=4)
    assert christmas.filter(pl.col("period") < datetime(2025, 11, 20))["share"].max() < 0.01
    assert christmas.filter(pl.col("period") >= datetime(2025, 12, 1))["share"].min() > 0.4
    assert model.converged
    assert model.bound == model.history["bound"].max()


def test_lda_x_finds_kinds_of_customer():
    random = np.random.default_rng(0)
    rows = [(f"c{i}", day, f"{'ab'[i % 2]}{random.integers(6)}") for i in range(60) for day in range(15)]
    model = bk.Motivations(n_motivations=2, variant="LDA_X").fit(bk.read(table(rows)))
    kinds = model.typical_products(6).group_by("motivation").agg(pl.col("product").str.head(1).unique().str.join())
    assert sorted(kinds["product"]) == ["a", "b"]


def test_threads_row_order_and_a_second_fit_change_nothing(small_sales):
    sales = pl.concat([small_sales.with_columns(pl.col("customer", "basket") + f"-{copy}") for copy in range(5)])
    one = bk.Motivations(threads=1, sweeps=30).fit(bk.read(sales))
    two = bk.Motivations(threads=2, sweeps=30).fit(bk.read(small_sales))
    two.fit(bk.read(sales.sample(fraction=1, shuffle=True, seed=0)))
    np.testing.assert_array_equal(one.counts, two.counts)
    assert_frame_equal(one.history, two.history, check_exact=True)
    assert bk.Motivations(seed=1, sweeps=30).fit(bk.read(sales)).bound != one.bound


AWKWARD = {
    "one line": [("c", 0, "a")],
    "one basket": [("c", 0, name) for name in "abcdef"],
    "one product": [(f"c{i}", day, "a") for i in range(30) for day in range(3)],
    "one trip each": [(f"c{i}", i, f"p{(i + k) % 9}") for i in range(200) for k in range(3)],
    "thousands of trips": [("c", day, f"p{(day + k) % 12}") for day in range(5_000) for k in range(2)],
    "identical baskets": [(f"c{i}", day, name) for i in range(20) for day in range(9) for name in "abc"],
    "nobody known": [(None, day, f"p{day % 7}") for day in range(90)],
    "a huge basket": [("c", 0, f"p{k}") for k in range(10_000)] + [("d", day, "p1") for day in range(30)],
}


@pytest.mark.parametrize("variant", ["FULL", "LDA_X"])
@pytest.mark.parametrize("rows", AWKWARD.values(), ids=AWKWARD)
def test_awkward_shops_fit(rows, variant):
    model = bk.Motivations(variant=variant, sweeps=20).fit(bk.read(table(rows)))
    assert np.isfinite(model.history["bound"].to_numpy()).all()
    assert model.counts.sum() == pytest.approx(len(rows), rel=1e-4)
    assert model.timeline()["purchases"].sum() == pytest.approx(len(rows), rel=1e-3)
    assert len(set(model.names)) == len(model.names) <= 10


def test_a_product_counts_once_unless_quantities_are_asked_for(small_sales):
    data = bk.read(small_sales.with_columns(quantity=pl.when(name="Milk").then(5_000).otherwise(1)))
    assert bk.Motivations(sweeps=20).fit(data).counts.sum() == pytest.approx(len(small_sales))
    counted = bk.Motivations(sweeps=20, count_quantities=True).fit(data)
    assert counted.counts.sum(dtype=float) == pytest.approx(data.to_frame()["quantity"].sum(), rel=1e-4)


def test_rare_products_are_pooled_or_set_aside_and_counted(small_sales):
    rare = small_sales.unique("basket", maintain_order=True).head(30).with_row_index()
    rare = rare.with_columns(
        product=pl.format("r{}", "index"),
        name=pl.lit("Toy"),
        category=pl.when(pl.col("index") < 26).then(pl.lit("Toys")),
    )
    postage = small_sales.head(1).with_columns(product=pl.lit("POST"), name=pl.lit("Postage"), category=None)
    anonymous = small_sales.head(4).with_columns(customer=None, basket=pl.lit("x"))
    sales = pl.concat([small_sales, rare.drop("index"), postage, anonymous], how="vertical_relaxed")
    model = bk.Motivations(min_baskets=5, sweeps=20).fit(bk.read(sales))
    purchases = {name[10:]: count for name, count in model.coverage.items() if name.startswith("purchases")}
    assert purchases == {"modelled": 4_800, "pooled": 26, "set_aside": 4, "not_merchandise": 1, "anonymous": 4}
    assert model.items.filter("pooled")["name"].to_list() == ["Other Toys"]
    assert model.counts[-1].sum() == pytest.approx(26)


def test_covariates_of_any_kind_are_used_but_never_personal_ones(small_sales):
    n = np.arange(80)
    customers = pl.DataFrame(
        {
            "customer": [f"c{i}" for i in n],
            "Last Name": np.where(n % 2, "A", "B"),
            "contact": np.where(n % 2, "a@example.com", "b@example.com"),
            "postcode": n % 2 + 1000,
            "income": pl.Series(np.where(n % 5, n * 1e12, np.nan), nan_to_null=True),
            "twice income": n * 2e-9,
            "tier": [None if i % 4 == 0 else "gold" if i % 2 else "basic" for i in n],
            "constant": 1,
            "empty": None,
            "remark": [f"text {i}" for i in n],
        }
    )
    sales = small_sales.with_columns(store_id=pl.col("basket").str.tail(1).cast(int) % 3)
    model = bk.Motivations(n_motivations=4).fit(bk.read(sales, customers=customers, trip_columns=["store_id"]))
    from_time = ["month", "day", "time of day", "days since last trip (log)"]
    assert covariates(model) == [*from_time, "store_id", "income", "twice income", "tier"]
    assert model.names == list(AISLES)


@pytest.mark.parametrize(
    "name", ["name", "firstName", "Billing Name", "E-Mail", "Shipping Zip", "Vorname", "city", "tel"]
)
def test_personal_columns_are_known_by_name(name):
    assert is_personal(pl.Series(name, ["a", "b"]))


@pytest.mark.parametrize("name", ["ethnicity", "store_name", "Country", "hotel", "household_size", "membership"])
def test_other_columns_are_not_taken_for_personal(name):
    assert not is_personal(pl.Series(name, ["a", "b"]))


def test_one_wild_value_does_not_flatten_a_covariate():
    values = np.append(np.linspace(0, 1, 99), 1e15)
    features = np.zeros((100, 1))
    Covariate.learn("age", values).encode(values, features)
    assert features[98, 0] - features[0, 0] > 2.5
    assert features.mean() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_motivations": 25}, "only 24 products"),
        ({"n_motivations": 0}, "from 1 to 500"),
        ({"n_motivations": 2.5}, "whole number"),
        ({"variant": "VAR"}, "choose from FULL"),
        ({"min_baskets": 10_000}, "lower --min-baskets"),
        ({"product_prior": 0}, "product_prior"),
    ],
)
def test_bad_settings_get_a_sentence(small_sales, settings, message):
    with pytest.raises(bk.BasketryError, match=message):
        bk.Motivations(**settings).fit(bk.read(small_sales))
