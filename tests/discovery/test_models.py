"""What BPRH, Ratings and Neural all promise."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.data.visits import Visits
from basketry.discovery.factors import blocks
from tests.discovery.tastes import sales, share_in_own_aisle, shop
from tests.gpu.devices import available

KINDS = "BPRH", "Ratings", "Neural"


@pytest.fixture(scope="module")
def data():
    return shop()


@pytest.fixture(scope="module", params=[*KINDS, "BPRH on cuda"])
def model(request, data):
    kind, _, device = request.param.partition(" on ")
    with available(device or "cpu") as setting:
        yield getattr(bk, kind)(device=setting).fit(data)


def test_lists_hold_new_products_to_the_customers_taste(model, data):
    lists = model.recommend()
    assert lists.columns == ["customer", "rank", "product", "name", "score", "reason"]
    assert len(lists.unique(["customer", "product"])) == 2_400
    assert lists.join(data.to_frame(), on=["customer", "product"]).is_empty()
    assert share_in_own_aisle(lists) > 0.9
    # A matrix product rounds one row differently alone and among others.
    assert_frame_equal(model.recommend("c7"), lists.filter(customer="c7"), check_exact=model.device == "cpu")
    scores = model.customer_factors @ model.product_factors.T
    places = data.customer_ids.codes(lists["customer"]), data.product_ids.codes(lists["product"])
    np.testing.assert_allclose(lists["score"], scores[places], atol=1e-3)


def test_strangers_get_popular_products_and_filters_hold(model, data):
    lists = model.recommend(["c1", "nobody", "c0"], 1_000, category="Dog", exclude="p050")
    sizes = dict(lists.group_by("customer", maintain_order=True).len().iter_rows())
    assert list(sizes.items()) == [
        ("c1", 37 + ("p050" in sales().filter(customer="c1")["product"])),
        ("nobody", 49),
        ("c0", 49),
    ]
    stranger = lists.filter(customer="nobody")
    assert stranger["reason"].str.starts_with("Popular").all()
    assert stranger["score"][0] == pytest.approx(data.baskets_per_product[51:100].max() / data.n_baskets)
    assert model.recommend([]).is_empty()


def test_a_visit_knows_only_what_came_before_its_cut(model, data):
    cut = data.clock.read("2025-01-04")
    visits = Visits.at(data, np.array([3, -1, 3]), np.array([cut, cut, 0]))
    whole, early = model(data, visits), model(data.before(cut), visits)
    assert np.diff(whole.start).tolist() == [103, 100, 100]
    assert whole.is_repeat.sum() == 3
    assert np.array_equal(whole.product, early.product)
    assert np.array_equal(whole.score, early.score)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_threads_do_not_change_the_factors(kind, monkeypatch):
    monkeypatch.setattr(blocks, "PAIRS_PER_BLOCK", 100)
    data = shop(n_viewed=5)
    assert blocks.group_count(data.n_purchases, data.n_products) == 4
    one, two, other = (getattr(bk, kind)(threads=n, seed=seed).fit(data) for n, seed in ((1, 0), (2, 0), (2, 1)))
    assert np.array_equal(one.customer_factors, two.customer_factors)
    assert np.array_equal(one.product_factors, two.product_factors)
    assert not np.array_equal(one.product_factors, other.product_factors)
    assert share_in_own_aisle(two.recommend()) > 0.9


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_smallest_shop_and_one_without_customers(kind):
    rows = pl.DataFrame({"customer": ["a", "b"], "basket": ["1", "2"], "product": ["x", "y"]})
    model = getattr(bk, kind)().fit(bk.read(rows))
    assert model.recommend()["product"].to_list() == ["y", "x"]
    with pytest.raises(bk.BasketryError, match="No basket has a customer"):
        model.fit(bk.read(rows.drop("customer")))
    with pytest.raises(bk.BasketryError, match="not been fitted"):
        replace(model).recommend()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("BPRH", {"step": float("nan")}),
        ("BPRH", {"events": ["view"]}),
        ("BPRH", {"events": {"view": 0.5}}),
        ("Ratings", {"cap": 1}),
        ("Ratings", {"search": {"cap": [2]}}),
        ("Ratings", {"search": {"penalty": [-1]}}),
        ("Neural", {"profile": 3}),
        ("Neural", {"n_factors": 0}),
    ],
)
def test_bad_settings_are_refused_at_once(kind, settings):
    with pytest.raises(bk.BasketryError, match="give"):
        getattr(bk, kind)(**settings)


def test_the_command_tests_several_models(basketry, tmp_path):
    sales().write_csv(path := tmp_path / "sales.csv")
    done = basketry("evaluate", path, "--task", "discover", "--model", "BPRH", "--model", "ratings")
    assert "Yes, bprh beats counting" in done.out
    assert "Yes, ratings beats counting" in done.out
    assert basketry("evaluate", path, "--model", "svd").status == 2
