"""Segments against known truth, and on shops that give them little to go on."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import basketry as bk
from basketry.segments import kmeans
from tests.segments.planted import planted


@pytest.fixture(scope="module")
def blended():
    """A store without groups: tastes shade into each other."""
    store = bk.simulate_store(n_customers=600, n_products=300)
    return bk.read(store.sales, products=store.products)


def segments(model):
    return model.members()["segment"].to_numpy()


def by_volume(model):
    volume = pl.col("products").log()
    return model.members().select(volume.mean().over("segment").var() / volume.var()).item()


@pytest.mark.parametrize(("k", "n", "columns"), [(3, 300, []), (7, 600, []), (7, 600, ["category"]), (22, 800, [])])
def test_planted_segments_and_their_number_are_found(k, n, columns):
    sales, truth = planted(k, n)
    model = bk.Segments().fit(bk.read(sales.drop(columns)))
    assert len(model.names) == k and adjusted_rand_score(truth, segments(model)) > 0.9
    first = np.bincount(truth[segments(model) == 1]).argmax()
    assert columns or set(model.names[0].split(" & ")) == {f"Aisle {first}", f"Aisle {first + k}"}


def test_the_recipe_on_counts_sorts_by_volume_instead():
    sales, truth = planted(7)
    model = bk.Segments(segment_recipe="counts", n_segments=7).fit(data := bk.read(sales))
    assert adjusted_rand_score(truth, segments(model)) < 0.1 and by_volume(model) > 0.7
    assert model.place(data).equals(model.members())


def test_seeds_threads_and_halves_agree_where_tastes_blend(blended):
    model, other = bk.Segments(threads=1).fit(blended), bk.Segments(seed=5, threads=3).fit(blended)
    assert model.members().equals(other.members())
    assert len(model.names) >= 6 and model.summary()["customer_share"].max() <= 0.35
    halves = (blended.select(lambda s, side=side: s.with_customers(s.customer % 2 == side)) for side in (0, 1))
    assert adjusted_rand_score(*(bk.Segments().fit(half).place(blended)["segment"] for half in halves)) > 0.4


def test_habits_bring_in_the_volume_that_is_otherwise_left_out(blended):
    without, with_habits = (bk.Segments(n_segments=6, segment_habits=one).fit(blended) for one in (False, True))
    assert by_volume(without) < 0.05 and by_volume(with_habits) > 0.2


@pytest.mark.parametrize("k", [1, 2, 25])
def test_the_number_can_be_set(blended, k):
    model = bk.Segments(n_segments=k).fit(blended)
    assert len(set(model.names)) == k and set(segments(model)) == set(range(1, k + 1))
    assert model.summary()["customers"].is_sorted(descending=True)


def test_new_customers_and_baskets_are_placed_whatever_their_catalogue():
    sales, truth = planted(7)
    is_old = pl.col("customer") < "c00400"
    model = bk.Segments().fit(bk.read(sales.filter(is_old)))
    new = sales.filter(~is_old)
    placed = model.place(new.drop("category").filter(pl.col("product") != "p0-0"))["segment"]
    assert adjusted_rand_score(truth, np.append(segments(model), placed)) > 0.9
    unseen = model.place(new.with_columns(product="new " + pl.col("product")))
    assert unseen["segment"].equals(model.place(new)["segment"])
    for basket in ["p2-1", "p9-3", "p2-5", "unknown"], [["p2-1", "p2-2"], ("2025-06-01", ["p9-3"])]:
        assert set(model.place(basket)["segment_name"][0].split(" & ")) == {"Aisle 2", "Aisle 9"}
    for strange in [], ["unknown"], new.drop("category").with_columns(product=pl.lit("x")):
        with pytest.raises(bk.BasketryError, match="none of these products"):
            model.place(strange)


def test_members_and_buying_power_by_hand():
    visits = {"weekly": range(0, 71, 7), "lapsed": range(0, 43, 7), "erratic": [0, 2, 40, 42], "once": [5], None: [3]}
    rows = [
        (who, f"{who}{day}", date(2025, 1, 1) + timedelta(day), product, 2, price)
        for who, days in visits.items()
        for day in days
        for product, price in (("Tea", 1.5), ("Postage", 9.0))
    ]
    sales = pl.DataFrame(rows, ["customer", "basket", "time", "product", "quantity", "price"], orient="row")
    model = bk.Segments().fit(bk.read(sales, not_merchandise=["Postage"]))
    assert model.members().drop("segment", "segment_name").rows() == [
        ("erratic", 28, 4, 4, 12.0, 14.0, False),
        ("lapsed", 28, 7, 7, 21.0, 7.0, True),
        ("once", 65, 1, 1, 3.0, None, None),
        ("weekly", 0, 11, 11, 33.0, 7.0, False),
    ]
    power = model.summary().row(0)[1:11]
    assert power == pytest.approx(("All customers", 4, 1, 1, 1, 1, 23 / 4, 23 / 4, 69 / 4, 1 / 3))


def test_shares_and_lifts_match_a_recount(blended):
    model = bk.Segments(n_segments=3).fit(blended)
    lines = blended.to_frame().join(blended.products, on="product").join(model.members(), on="customer")
    own = lines.filter(segment=2)
    assert model.summary()["spend_share"][1] == pytest.approx(own["amount"].sum() / lines["amount"].sum(), 1e-4)
    for table, column, once in (model.typical_categories(), "category", None), (model.typical_products(), "product", 1):
        best = table.filter(segment=2).row(0, named=True)
        share, usual = (
            ((one.unique(["customer", "product"]) if once else one)[column] == best[column]).mean()
            for one in (own, lines)
        )
        assert (best["share"], best["lift"]) == pytest.approx((share, share / usual), 1e-4) and share > usual


@pytest.mark.parametrize("seed", range(24))
def test_any_small_shop_gets_whole_segments(seed):
    random = np.random.default_rng(seed)
    n, products = [1, 2, 3, 7, 12, 45][seed % 6], random.choice([1, 2, 3, 30])
    customer = np.append(np.arange(n), random.integers(n, size=random.choice([0, 4 * n])))
    product = random.integers(products, size=len(customer))
    sales = pl.DataFrame({"customer": customer, "basket": np.arange(len(customer)), "product": product})
    sales = (
        sales.with_columns(category=pl.when(pl.col("product") > 0).then(pl.col("product") % 3)) if seed % 5 else sales
    )
    settings = [{}, {"segment_habits": True}, {"segment_recipe": "counts"}, {"n_segments": min(n, 8)}][seed // 6]
    model = bk.Segments(**settings).fit(
        data := bk.read(sales, not_merchandise=[str(product[0])] if seed % 4 == 3 else [])
    )
    assert set(segments(model)) == set(range(1, len(set(model.names)) + 1)) and len(segments(model)) == n
    assert model.place(data).equals(model.members()) and model.summary()["customers"].sum() == n
    assert (model.note is not None) == (settings.get("n_segments", 0) > len(model.names))
    assert np.isfinite(model.map().drop("customer").to_numpy()).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_segments": 0}, "whole number"),
        ({"n_segments": 31}, "more than the 30 customers"),
        ({"segment_recipe": "rfm"}, "choose from shares, counts"),
        ({"segment_recipe": "counts", "segment_habits": True}, "is fixed"),
        ({"segment_motivations": True}, "needs fitted motivations"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(bk.BasketryError, match=message):
        bk.Segments(**settings).fit(bk.read(planted(2, 30)[0]))


def test_the_index_and_the_handicaps():
    random = np.random.default_rng(0)
    one, other = random.integers(4, size=(2, 200))
    other[:120] = one[:120] + 2
    assert kmeans.rand_index(one, other) == pytest.approx(adjusted_rand_score(one, other))
    points, centres = random.normal(size=(900, 2)), np.array([[0, 0], [0.5, 0], [3, 0], [0, 3], [-3, 0], [0, -3.0]])
    assert np.bincount(kmeans.nearest(points, centres)).max() > 300
    assert np.bincount(kmeans.nearest(points, centres, kmeans.handicaps(points, centres, 1 / 3))).max() <= 300


@pytest.mark.parametrize("method", ["update", "relearn"])
def test_newer_customers_join_their_true_segments_under_the_same_names(method):
    sales, truth = planted(6)
    old = bk.Segments(n_segments=6).fit(bk.read(sales.filter(pl.col("customer") < "c00400")))
    drawn, new = old.map(), getattr(old, method)(bk.read(sales))
    assert new.names == old.names
    assert (new.numbers[:400] == old.numbers).mean() > 0.97
    stands_for = np.array([np.bincount(truth[:400][old.numbers == number]).argmax() for number in range(1, 7)])
    assert (stands_for[new.numbers[400:] - 1] == truth[400:]).mean() > 0.9
    assert method == "relearn" or new.map().equals(drawn)


def test_a_segment_that_loses_all_its_members_keeps_its_number(tmp_path):
    data = bk.read(planted(6, n=300)[0])
    shop = bk.Shop({"data": data, "segments": bk.Segments(n_segments=6).fit(data)})
    names, members = shop.segments.names, shop.segments.members()
    shop.forget(members.filter(pl.col("segment").is_in([2, 6]))["customer"]).save(tmp_path / "shop")
    assert shop.segments.summary().select("segment", "name").rows() == [(n, names[n - 1]) for n in (1, 3, 4, 5)]
