"""The simulated store, and what the model recovers of it."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from tests.simulate.recovery import recover


@pytest.fixture(scope="module")
def figures():
    return pl.DataFrame([recover(seed=seed).figures for seed in range(3)])


def test_motivations_and_effects_are_recovered_on_every_seed(figures):
    assert figures["cosine"].min() >= 0.95
    assert figures["effects correlation"].min() >= 0.9
    assert figures["coefficients correlation"].min() >= 0.8
    assert figures["tastes correlation"].min() >= 0.8
    assert figures["carry-over correlation"].min() >= 0.7


def test_intervals_cover_the_truth_and_noise_is_rarely_flagged(figures):
    assert 0.9 <= figures["coverage, trip covariates"].mean() <= 0.99
    assert 0.9 <= figures["coverage, customer covariates"].mean() <= 0.99
    assert figures["noise flagged"].mean() <= 0.1


def test_a_seed_fixes_the_store_and_its_size_is_as_asked():
    store = bk.simulate_store(n_customers=500, trips=6, basket_size=4, days=90)
    assert_frame_equal(store.sales, bk.simulate_store(n_customers=500, trips=6, basket_size=4, days=90).sales)
    baskets = store.sales.group_by("basket").agg(pl.col("quantity").sum())
    assert (len(baskets) / 500, baskets["quantity"].mean()) == pytest.approx((6, 4), rel=0.08)
    assert "2024-01-01" < store.sales["time"].min() < store.sales["time"].max() < "2024-03-31"
    np.testing.assert_allclose(
        store.truth["products"].group_by("motivation").agg(pl.sum("probability"))["probability"], 1
    )


def test_the_smallest_store():
    store = bk.simulate_store(n_customers=1, n_products=1, n_motivations=1, trips=1, basket_size=1, days=1)
    assert store.sales.select("customer", "product", "quantity").rows() == [("c1", "p1", 1)]


def test_the_command_writes_an_export_that_its_own_advice_fits(basketry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = basketry("simulate", "store", "--customers", 60, "--products", 40, "--motivations", 3)
    assert basketry(*done.out.splitlines()[-1].split()[1:], "--only", "motivations").status == 0
    assert "promotion" in bk.load("shop").motivations.effects()["covariate"]
    again = basketry("simulate", "store")
    assert (again.status, "holds other files" in again.err) == (2, True)
    assert basketry("simulate", "store", "--out", "big", "--customers", 10**9).status == 2
