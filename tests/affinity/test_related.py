"""Related products: known truth, true reasons, the contract of a list, and the command."""

import re
import subprocess
import sys
from typing import get_args

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.shop.kinds import RelatedBy
from tests.affinity.stores import grocer
from tests.shared import shared

WAYS = get_args(RelatedBy)
SALES, PRODUCTS, CUSTOMERS = grocer()


@pytest.fixture(scope="module")
def shop():
    return bk.fit(SALES, only="affinity", products=PRODUCTS, customers=CUSTOMERS, threads=3)


@pytest.fixture(scope="module")
def folder(shop, tmp_path_factory):
    shop.save(path := tmp_path_factory.mktemp("related") / "shop")
    return path


def names(shop, *arguments, **options):
    return shop.related(*arguments, **options)["name"].to_list()


@pytest.mark.parametrize("by", ["cart", "lift", "llr"])
def test_complements_come_before_best_sellers(shop, by):
    assert set(names(shop, "Salsa", by, 2)) == {"Chips", "Crackers"}


def test_a_cart_gets_complements_and_similar_gets_substitutes(shop):
    assert all("Yoghurt" in name for name in names(shop, "Fig Yoghurt", "similar", 5))
    assert "Granola" in names(shop, "Fig Yoghurt", k=2)


def test_a_product_that_never_sold_has_lists(shop):
    assert all("Yoghurt" in name for name in names(shop, "Mango Yoghurt", "similar", 6))
    assert "Granola" in names(shop, "Mango Yoghurt")
    assert shop.related("Mango Yoghurt", "lift")["reason"].str.starts_with("no clear link").all()


def test_a_series_leads_forward(shop):
    table = shop.related("Saga 2", "next", 200)
    assert table["name"][0] == "Saga 3"
    second, third = (len(SALES.filter(name=f"Saga {number}")) for number in (2, 3))
    assert table["reason"][0].startswith(f"first bought later by {third / second:.0%} of buyers of Saga 2")
    assert table.filter(name="Saga 1")["score"][0] == 0


@pytest.mark.parametrize("by", ["cart", "lift", "llr"])
def test_a_segment_gets_its_own_complement(shop, by):
    assert names(shop, "Salsa", by, 1, segment="region=south") == ["Crackers"]
    assert names(shop, "Salsa", by, 1, segment="region=north") == ["Chips"]


def test_a_customer_gets_their_favourites(shop):
    own = SALES.filter(pl.col("name").str.starts_with("Thing"), customer="c7")["name"].value_counts(sort=True)
    table = shop.related("Bananas", k=4, customer="c7").filter(name=own["name"][0])
    assert table["reason"][0].startswith(f"bought in {own['count'][0]} of 8 orders")
    stranger = shop.related("Bananas", customer="nobody")
    assert_frame_equal(stranger.drop("reason"), shop.related("Bananas").drop("reason"))
    assert stranger["reason"].str.ends_with("no earlier order of this customer is known").all()


@pytest.mark.parametrize("by", ["cart", "lift", "llr"])
def test_the_figures_in_reasons_are_counts_of_the_sales(shop, by):
    holders = {name: set(rows["basket"]) for (name,), rows in SALES.group_by("name")}
    checked, n = 0, SALES["basket"].n_unique()
    for cart in ["Salsa"], ["Thing 3", "Granola"], ["Saga 1", "Thing 50", "Chips"]:
        for name, reason in shop.related(cart, by, 30).select("name", "reason").rows():
            if found := re.match(r"in (?:(\d+) of \d+|(\S+)% of) baskets with (.+), (\S+) times", reason):
                both, given = len(holders[name] & holders[found[3]]), len(holders[found[3]])
                assert found[3] in cart
                assert int(found[1]) == both if found[1] else abs(float(found[2]) - 100 * both / given) <= 0.5
                assert float(found[4]) == pytest.approx(both * n / given / len(holders[name]), rel=0.1)
                checked += 1
            elif found := re.search(r"in (\S+)% of all baskets", reason):
                assert abs(float(found[1]) - 100 * len(holders[name]) / n) <= 0.5
    assert checked >= 5


@pytest.mark.parametrize("by", WAYS)
@pytest.mark.parametrize("cart", [["Salsa"], ["Mango Yoghurt"], ["Saga 1", "Bananas", "Thing 9", "Chips", "Salsa"]])
def test_a_list_is_distinct_sorted_eligible_and_full(shop, by, cart):
    everything = shop.related(cart, by, 1_000)
    assert sorted(everything["name"]) == sorted(set(PRODUCTS["name"]) - {*cart, "Eggnog"})
    assert everything["score"].is_finite().all() and everything["score"].is_sorted(descending=True)
    assert everything["reason"].str.len_chars().min() > 10
    assert_frame_equal(shop.related(cart[::-1] * 2, by, 7), everything.head(7))
    assert "Eggnog" in names(shop, cart, by, 1_000, include_stopped=True)
    fig = PRODUCTS.filter(name="Fig Yoghurt")["product"][0]
    yoghurts = {name for name in PRODUCTS["name"] if "Yoghurt" in name} - {*cart, "Fig Yoghurt"}
    assert set(names(shop, cart, by, category="yoghurt", exclude=fig)) == yoghurts


def test_products_are_found_by_id_or_name(shop):
    salsa = PRODUCTS.filter(name="Salsa")["product"][0]
    for spelling in salsa, f" {salsa.upper()}", " SALSA ":
        assert names(shop, spelling) == names(shop, "Salsa")
    for text, cure in ("grnola", "try 'Granola'"), ("yoghurt fig", "try 'Fig Yoghurt'"), ("(*" * 999, "its whole name"):
        with pytest.raises(bk.UnknownProduct, match=cure):
            shop.related(["Salsa", text])


@pytest.mark.parametrize(
    "options, words",
    [
        ({"products": []}, "0 products"),
        ({"by": "magic"}, "choose from cart"),
        ({"k": 0}, "whole number"),
        ({"by": "llr", "customer": "c1"}, "no effect"),
        ({"by": "similar", "segment": "region=north"}, "no effect"),
        ({"customer": ["c1", "c2"]}, "one customer"),
        ({"segment": "region=east"}, "north"),
    ],
)
def test_mistakes_are_named(shop, options, words):
    with pytest.raises(bk.BasketryError, match=words):
        shop.related(**{"products": "Salsa"} | options)


@pytest.mark.parametrize(
    "sales",
    [
        SALES.head(1),
        SALES.head(60),
        SALES.unique("basket"),
        SALES.head(4_000).drop("customer", "time"),
        SALES.head(4_000).drop("time", "name"),
    ],
)
def test_thin_data_gives_full_lists(sales):
    model, product = bk.Affinity().fit(bk.read(sales)), sales["product"][0]
    for by in WAYS:
        if by == "next" and "time" not in sales:
            with pytest.raises(bk.BasketryError, match="--by next needs"):
                model.related(product, by)
        else:
            assert len(model.related(product, by, include_stopped=True)) == min(10, sales["product"].n_unique() - 1)


def test_groceries():
    model = bk.Affinity().fit(bk.read(shared("groceries/groceries.csv")))
    assert "sugar" in names(model, "flour", k=3)
    assert names(model, "liquor", "llr", 1) == ["bottled beer"]


def test_the_command(basketry, folder, shop, tmp_path):
    assert basketry("related", folder, "salsa", "Bananas", "-k", 3, "--out", tmp_path / "out.parquet").status == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), shop.related(["Salsa", "Bananas"], k=3))
    assert "Crackers" in basketry("related", folder, "Salsa", "--by", "llr", "--segment", "region=south", "-k", 1).out
    for arguments in ["Salza"], []:
        done = basketry("related", folder, *arguments)
        assert (done.status, done.err.count("\n")) == (2, 1)


def test_an_answer_loads_no_heavy_library(folder):
    code = (
        f"import sys, basketry; basketry.load({str(folder)!r}).related('Salsa');"
        "print({'lightgbm', 'sklearn', 'scipy.special', 'scipy.sparse'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
