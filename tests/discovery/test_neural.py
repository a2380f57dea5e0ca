import sys

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.discovery.neural.inputs import EARLIER, Examples, traits_of
from tests.discovery.tastes import AISLES, sales, share_in_own_aisle, shop


def test_a_profile_places_a_new_customer_and_words_a_new_product(monkeypatch):
    rows = sales()
    customers = pl.DataFrame({"customer": [f"c{n}" for n in range(248)], "club": list(AISLES) * 62})
    unsold = pl.DataFrame({"product": ["new tea", "new dog"], "name": ["Smoky tea", "Dog bed"]})
    products = pl.concat([rows.select("product", "name").unique(), unsold])
    data = bk.read(rows.drop("name", "category"), products=products, customers=customers)
    model = bk.Neural().fit(data)
    assert np.array_equal(bk.Neural(threads=1).fit(data).product_factors, model.product_factors)

    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "basketry.discovery.neural.training")
    model = bk.Neural.from_bundle(model.to_bundle(), lambda _: data)
    assert share_in_own_aisle(model.recommend([f"c{n}" for n in range(240, 248)])) > 0.9
    for customer, wanted in ("c0", "new tea"), ("c1", "new dog"):
        assert model.recommend(customer, exclude=rows["product"].unique())["product"][0] == wanted
    with pytest.raises(bk.BasketryError, match=r"pip install \"basketry\[neural\]\""):
        model.fit(data)


def test_an_example_sees_only_earlier_trips():
    data, random = shop(n_customers=6), np.random.default_rng(0)
    examples = Examples(data, random)
    day = {(c, p): time for c, p, time in data.to_frame().select("customer", "product", pl.col("time").dt.day()).rows()}
    assert (examples.targets >= 0).sum() == data.n_purchases
    for row, history in enumerate(examples.history(np.arange(len(examples)), random)):
        codes = np.append(examples.targets[row, 0], history[history >= 0])
        now, *before = (day[data.customers[int(examples.customer[row]), 0], data.products[int(n), 0]] for n in codes)
        assert len(before) == (now > 1) * len(history)
        assert all(one < now for one in before)
        assert all(one == now - 1 for one in before[EARLIER:])


def test_traits_band_numbers_and_leave_out_what_identifies():
    ids = [f"c{n}" for n in range(100)]
    customers = pl.DataFrame({"customer": ids, "email": ids, "age": range(100), "tier": ["A", None] * 49 + ["B"] * 2})
    traits = traits_of(customers, True)
    assert traits.tolist() == [[1 + n // 10, 11 * (n % 2 == 0 and n < 98)] for n in range(100)]
    assert traits_of(customers, False).shape == (100, 0)
    with pytest.raises(bk.BasketryError, match="no column 'size'"):
        traits_of(customers, ["size"])


def test_a_common_first_name_is_no_trait():
    people = pl.DataFrame({"customer": range(200), "first_name": ["x", "y"] * 100, "tier": ["gold", "basic"] * 100})
    assert traits_of(people, True).shape == (200, 1)
