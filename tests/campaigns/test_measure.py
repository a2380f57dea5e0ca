from dataclasses import replace
from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.campaigns.trial import _newcombe, _student, draw_control
from tests.campaigns.stores import DAYS, START, TODAY, fitted, numbers, store

BOUGHT = "bought from their offers"


@cache
def campaign():
    return fitted().audience("007", 300, control=0.4, days=14)


def test_a_planted_effect_is_found():
    liking, mailed = store().liking.copy(), numbers(campaign().table["customer"])
    liking[mailed, 7] = np.minimum(liking[mailed, 7] + 0.25, 1)
    moved = replace(store(), liking=liking)
    row = fitted().measure(campaign(), moved.sales(DAYS, DAYS + 14, 2)).row(0, named=True)
    truth = (moved.chance([7], 14) - store().chance([7], 14))[mailed].mean()
    assert row["outcome"] == BOUGHT and row["verdict"] == "higher" and row["low"] < truth < row["high"]


def test_forgetting_reaches_the_records_and_counts_nobody_as_lost(basketry, tmp_path):
    shop, later = bk.fit(store(60).sales(0, 60, 1), "campaigns"), store(60).sales(60, 80, 2)
    early = shop.audience("007", 20, control=0.4)
    records = [early.save(tmp_path / "early.csv"), tmp_path / "late.csv.campaign.json"]
    shop.save(folder := tmp_path / "shop")
    basketry("audience", folder, "007", "-k", 30, "--out", tmp_path / "late.csv")
    who = early.table["customer"][0]
    assert all(f'"{who}"' in path.read_text() for path in records)
    assert basketry("forget", folder, who).status == 0
    assert not any(f'"{who}"' in path.read_text() for path in records)
    assert [bk.load(folder).measure(one, later)["mailed_customers"][0] for one in (early, records[0])] == [19, 19]


def test_none_is_found_where_there_is_none():
    sales, trial = bk.read(store().sales(DAYS, DAYS + 14, 3)), campaign().trial
    draws = (draw_control(len(trial.customers), 100, (seed,)) for seed in range(80))
    tables = pl.concat(
        replace(trial, customers=trial.customers.with_columns(control=one)).compare(sales) for one in draws
    )
    assert (tables["verdict"] != "no clear difference").mean() < 0.09
    assert abs(tables.filter(outcome=BOUGHT)["difference"].mean()) < 0.015


def test_intervals_hold_for_rare_purchases_and_skewed_spend():
    random = np.random.default_rng(0)
    for interval, draw in (
        (_newcombe, lambda n: random.random(n) < 0.03),
        (_student, lambda n: random.lognormal(0, 1.5, n)),
    ):
        low, high = np.array([interval(draw(450), draw(50)) for _ in range(600)]).T
        assert 0.93 < np.mean((low <= 0) & (high >= 0)) < 0.995


def test_outcomes_count_each_customers_own_offers_within_their_dates():
    dates = {"start": [TODAY, TODAY + timedelta(7)], "end": [TODAY + timedelta(4), TODAY + timedelta(13)]}
    made = fitted().on_sale(pl.DataFrame({"product": ["003", "025"]} | dates), 1, control=0.3)
    sales = store().sales(DAYS - 5, DAYS + 30, 4)
    found = fitted().measure(made, sales)
    for group, table in ("mailed", made.table), ("control", made.control):
        own = table.join(sales, on=["customer", "product"]).filter(pl.col("time").is_between("start", "end"))
        every = table.join(sales, on="customer").filter(pl.col("time").is_between(TODAY, TODAY + timedelta(13)))
        counts = own["customer"].n_unique(), every["customer"].n_unique(), every.n_unique(["customer", "time"])
        expected = np.array([*counts, own["amount"].sum(), every["amount"].sum()]) / len(table)
        np.testing.assert_allclose(found[group], expected)


def test_without_a_calendar_days_count_from_each_customers_last_basket():
    sales = store().sales(0, DAYS, 1).with_columns(day=(pl.col("time") - START).dt.total_days()).drop("time")
    shop = bk.Shop({"data": bk.read(early := sales.filter(pl.col("day") < 20, pl.col("customer") < "c12"))})
    made = shop.audience("Aisle 0", 12, days=10, control=0.3)
    later = sales.join(early.group_by("customer").agg(last=pl.col("day").max()), on="customer")
    came = later.filter((pl.col("day") - pl.col("last")).is_between(1, 10))["customer"]
    visited = shop.measure(made, sales).filter(outcome="visited")["mailed"].item()
    assert visited == pytest.approx(made.table["customer"].is_in(came.implode()).mean())
    with pytest.raises(bk.BasketryError, match="nothing new"):
        shop.measure(made)


def test_mistakes(tmp_path):
    shop, sales = fitted(), store().sales(DAYS, DAYS + 14, 2)
    record = campaign().save(tmp_path / "list.xlsx")
    assert shop.measure(tmp_path / "list.xlsx", sales).equals(shop.measure(record, sales))
    with pytest.raises(bk.BasketryError, match="No customer of the campaign"):
        shop.measure(record, sales.with_columns(customer="x" + pl.col("customer")))
    with pytest.raises(bk.BasketryError, match="held out 0"):
        shop.measure(shop.audience("007", control=0), sales)
    with pytest.raises(bk.BasketryError, match="holds the control group"):
        shop.measure(tmp_path / "other.csv", sales)
    text = record.read_text()
    for damaged in text[:200], "[]", text.replace("[0]", "[7]"), text.replace("true", "null"):
        record.write_text(damaged)
        with pytest.raises(bk.BasketryError, match="damaged"):
            shop.measure(record, sales)
