import logging
import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import basketry as bk
from tests.campaigns.stores import DAYS, START, TODAY, fitted, numbers, store

OFFERS = pl.DataFrame(
    {
        "offer": ["A", "A", "B", "C", "D"],
        "product": ["001", "Item 12", "025", None, "047"],
        "category": [None, None, None, "aisle 3", None],
        "stock": [40, None, 25, 60, None],
        "cost": [1.0, None, 2.0, 0.5, 3.0],
    }
)


def everyone(campaign):
    return pl.concat([campaign.table, campaign.control])


def test_an_audience_is_the_likeliest_with_contacts_and_true_reasons():
    shop, sales = fitted(), store().sales(0, DAYS, 1).filter(product="007")
    campaign = shop.audience("item 7", 45, days=14)
    table, whole = campaign.table, shop.audience("007", 10_000, days=14, control=0).table
    assert table["rank"].to_list() == list(range(1, 46)) and len(campaign.control) == 5
    assert set(everyone(campaign)["customer"]) == set(whole["customer"][:50])
    assert whole["score"].is_sorted(descending=True) and len(whole) == shop.data.n_customers
    assert (table["email"] == table["customer"] + "@example.com").all() and "customer_Name" in table.columns
    assert table.select("start", "end").unique().rows() == [(TODAY, TODAY + timedelta(13))]
    own = sales.filter(customer=table["customer"][0])
    ago = f"{(TODAY - own['time'].max()).days} days ago".replace("1 days", "a day")
    assert f"on {len(own)} trips, last {ago}" in table["reason"][0]

    existing, new = (
        set(everyone(shop.audience("007", 10_000, buyers=kind))["customer"]) for kind in ("existing", "new")
    )
    assert existing == set(sales["customer"]) and new == set(whole["customer"]) - existing


def test_a_category_is_all_its_products():
    shop = fitted()
    ways = shop.audience("Aisle 1", control=0), shop.audience(category="AISLE 1", control=0)
    for way in ways:
        assert way.table["score"].equals(shop.audience([f"01{j}" for j in range(10)], control=0).table["score"])


def test_on_sale_lists_only_what_is_relevant():
    shop, offers = fitted(), pl.DataFrame({"product": ["003", "014", "025", "036"]})
    table = shop.on_sale(offers, 2, min_chance=0.3, control=0).table
    assert table["score"].min() >= 0.3 and table["rank"].max() == 2 and 50 < table["customer"].n_unique() < 500
    truth = np.array(
        [store().chance([int(j)], 28)[n] for n, j in zip(numbers(table["customer"]), table["product"], strict=True)]
    )
    assert truth.mean() > 0.5
    wide = shop.on_sale(offers, 2, min_chance=0.3, control=0, wide=True).table
    assert wide["name_1"].to_list() == table.filter(rank=1)["name"].to_list()
    assert wide["name_2"].drop_nulls().to_list() == table.filter(rank=2)["name"].to_list()
    for wide in False, True:
        assert shop.on_sale(offers, min_chance=1, wide=wide).table.is_empty()


@pytest.mark.parametrize("budget", [None, 60, 0])
def test_no_cap_is_broken_by_both_groups_together(budget):
    barred = [f"c{n}" for n in range(0, 600, 3)]
    campaign = fitted().coupons(OFFERS, 2, stock=10, budget=budget, do_not_contact=barred, control=0.25)
    both = everyone(campaign)
    given = dict(both["offer"].value_counts().rows())
    assert all(given.get(offer, 0) <= stock for offer, stock in {"A": 40, "B": 25, "C": 60, "D": 10}.items())
    assert both.filter(pl.len().over("customer") > 2).is_empty() and not set(both["customer"]) & set(barred)
    assert not set(campaign.table["customer"]) & set(campaign.control["customer"])
    assert campaign.control["customer"].n_unique() == round(both["customer"].n_unique() / 4)
    if budget is None:
        assert len(both) == 135
    else:
        assert 0.99 * budget <= (both["score"] * both["cost"]).sum() <= budget


def test_a_wide_coupon_does_not_go_to_everyone():
    offers = pl.DataFrame({"offer": ["all"] * 60 + ["x", "y"], "product": [f"{j:03d}" for j in [*range(60), 5, 44]]})
    offers = offers.with_columns(days=60)
    by = {aim: fitted().coupons(offers, 1, maximise=aim, control=0).table for aim in ("relevance", "chance")}
    assert (by["chance"]["offer"] == "all").mean() > 0.9 > 0.75 > (by["relevance"]["offer"] == "all").mean()
    assert by["relevance"]["relevance"].min() > 0


def test_every_chosen_customer_is_as_likely_to_be_held_out():
    held = pl.concat(fitted().audience("007", 10, control=0.5, seed=seed).control for seed in range(30))
    times = held["customer"].value_counts()["count"]
    assert len(times) == 20 and times.min() >= 6 and times.max() <= 24


def test_dates(caplog):
    caplog.set_level(logging.INFO, "basketry")
    day = {name: TODAY + timedelta(n) for name, n in {"long ago": -30, "past": -3, "soon": 6, "later": 19}.items()}
    offers = pl.DataFrame(
        {
            "product": ["001", "002", "003", "004"],
            "from": [day["long ago"], day["past"], day["soon"], None],
            "until": [day["past"], day["soon"], day["later"], None],
        }
    )
    table = fitted().on_sale(offers, days=3).table
    assert sorted(table.select("product", "start", "end").unique().rows()) == [
        ("002", TODAY, day["soon"]),
        ("003", day["soon"], day["later"]),
        ("004", TODAY, TODAY + timedelta(2)),
    ]
    assert "have ended: 001" in caplog.text


@pytest.mark.parametrize(
    "ask, words",
    [
        (lambda shop: shop.audience(), "No product is named"),
        (lambda shop: shop.audience("Itme 7"), "try 'Item 7'"),
        (lambda shop: shop.audience(category="Isle 1"), "try 'Aisle 1'"),
        (lambda shop: shop.audience("007", 0), "k is 0"),
        (lambda shop: shop.audience("007", control=10), "from 0 to 0.9"),
        (lambda shop: shop.audience("007", wide=True), "no setting 'wide'"),
        (lambda shop: shop.audience("007", end="2025-02-01"), "has ended by 2025-07-19"),
        (lambda shop: shop.audience("007", start="2031-01-01"), "fit the shop on newer sales"),
        (lambda shop: shop.audience("007", start="2025-09-02", end="2025-09-01"), "before the start"),
        (lambda shop: shop.coupons(OFFERS, budget=float("nan")), "budget is nan"),
        (lambda shop: shop.coupons(OFFERS.drop("cost"), budget=5), "needs the cost"),
    ],
)
def test_mistakes(ask, words):
    with pytest.raises(bk.BasketryError, match=words):
        ask(fitted())


@pytest.mark.parametrize("column", ["customer", "time"])
def test_campaigns_need_customers_and_time(small_sales, column):
    shop = bk.Shop({"data": bk.read(small_sales.drop(column))})
    with pytest.raises(bk.BasketryError, match=f"can run no campaign, since .*--column {column}="):
        shop.audience("Oats")


def test_a_tiny_shop_without_the_part_uses_the_rule_and_minds_the_stock(caplog):
    caplog.set_level(logging.INFO, "basketry")
    rows = [("a", day, "tea") for day in (1, 8, 15, 22)] + [("b", 2, "tea"), ("b", 20, "jam"), ("c", 21, "jam")]
    sales = pl.DataFrame(
        [(c, START + timedelta(day), p) for c, day, p in rows], ["customer", "time", "product"], orient="row"
    )
    products = pl.DataFrame({"product": ["tea", "jam", "new"], "in_stock": [True, False, True]})
    shop = bk.Shop({"data": bk.read(sales, products=products)})
    assert shop.audience("tea", 3).table["customer"][0] == "a" and "plain rule" in caplog.text
    assert shop.audience("new", 3).table["score"].is_between(0, 1).all()
    offers = pl.DataFrame({"product": ["tea", "jam"]})
    assert set(shop.on_sale(offers).table["product"]) == {"tea"}
    assert set(shop.on_sale(offers, in_stock=False).table["product"]) == {"tea", "jam"}


def test_commands_keep_the_control_group_out_of_the_list(basketry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted().save("shop")
    OFFERS.write_csv("offers.csv")
    store().sales(DAYS, DAYS + 28, 2).write_csv("later.csv")
    assert basketry("campaign", "coupons", "shop", "offers.csv", "--budget", 90, "--out", "list.csv").status == 0
    campaign = fitted().coupons(OFFERS, budget=90)
    assert pl.read_csv("list.csv")["customer"].equals(campaign.table["customer"])
    assert basketry("campaign", "measure", "list.csv", "later.csv", "--out", "effect.parquet").status == 0
    assert pl.read_parquet("effect.parquet").equals(fitted().measure(campaign, "later.csv"))
    assert "give sales from the campaign's dates" in basketry("campaign", "measure", "list.csv", "shop").err
    assert "not kept" in basketry("audience", "shop", "007").err
    assert basketry("campaign", "on-sale", "shop", "offers.csv", "--record", "june").status == 0
    assert basketry("campaign", "measure", "june", "later.csv").status == 0

    docs = Path(__file__).parents[2] / "docs"
    manual = "".join((docs / page).read_text(encoding="utf-8") for page in ("commands.md", "campaigns.md"))
    helps = "".join(basketry("campaign", name, "--help").out for name in ("on-sale", "coupons", "measure"))
    assert {flag for flag in re.findall(r"--[a-z][a-z-]+", helps) if flag not in manual} == set()


def test_a_campaign_keeps_to_a_segment(small_shop):
    members = small_shop.segments.members().filter(segment=2)
    for segment in 2, members["segment_name"][0]:
        assert set(everyone(small_shop.audience("Oats", 1_000, segment=segment))["customer"]) == {*members["customer"]}
    coupons = small_shop.coupons(pl.DataFrame({"product": ["Oats", "Bib"]}), segment=2, maximise="chance")
    assert set(everyone(coupons)["customer"]) == {*members["customer"]}
    address = fitted().data.customers["email"][0]
    assert fitted().audience("007", segment=f"email={address}").table["email"].to_list() == [address]
