"""Updates on a simulated store, in which some products come on sale late."""

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.readers.merge.sales import merge
from basketry.simulate.store.simulator import simulate_store


@pytest.fixture(scope="module")
def store():
    """The early sales, all the sales, and the products × true motivations."""
    drawn = simulate_store(n_customers=500, n_products=300, n_motivations=6, trips=12, seed=1)
    truth = drawn.truth["products"].pivot("motivation", index="product", values="probability").fill_null(0)
    sales = drawn.sales.select("customer", "basket", "time", "product")
    launched = sales["product"].value_counts().sort("count", "product", descending=True)["product"][5:100:4]
    is_early = pl.col("time") < "2024-12"
    early = bk.read(sales.filter(is_early, ~pl.col("product").is_in(launched.implode())))
    return early, merge(early, bk.read(sales.filter(~is_early))).data, truth


def shares(model):
    return model.counts / model.counts.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("method", ["update", "relearn"])
def test_new_products_join_their_true_motivations_and_the_rest_stay(store, method):
    early, later, truth = store
    old = bk.Motivations(n_motivations=6, sweeps=90).fit(early)
    counts, new = old.counts, getattr(old, method)(later)
    np.testing.assert_array_equal(old.counts, counts)
    assert new.names == old.names

    def true(model):
        return model.items.select("product").join(truth, on="product", maintain_order="left").drop("product").to_numpy()

    stands_for = (old.counts.T @ true(old)).argmax(axis=1)
    assert sorted(stands_for) == list(range(6))
    is_new = ~new.items["product"].is_in(early.products["product"].implode()).to_numpy()
    is_right = stands_for[shares(new).argmax(axis=1)] == true(new).argmax(axis=1)
    assert is_new.sum() == 24
    if method == "update":  # A whole ascent needs more than these twenty baskets of each.
        assert is_right[is_new & ((true(new) > 0).sum(axis=1) == 1)].mean() >= 0.9
    assert (
        is_right[~is_new].mean() >= (stands_for[shares(old).argmax(axis=1)] == true(old).argmax(axis=1)).mean() - 0.02
    )
    assert new.timeline()["period"].max() > old.timeline()["period"].max()


@pytest.mark.parametrize("variant", ["FULL", "LDA_X"])
def test_many_updates_do_not_make_them_drift(store, variant):
    data = store[1]
    first = model = bk.Motivations(n_motivations=6, sweeps=90, variant=variant).fit(data)
    for _ in range(20):
        model = model.update(data)
    one, other = (counts / np.linalg.norm(counts, axis=0) for counts in (first.counts, model.counts))
    assert (one * other).sum(axis=0).min() > 0.98
