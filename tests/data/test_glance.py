"""The shop at a glance, against cases worked by hand and a plain count."""

from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.data.glance import Glance

KINDS = {"Milk": "Dairy", "Cheese": "Dairy", "Tea": "Drinks", "Soap": None, "Postage": "Drinks"}
PRICES = {"Milk": 1.0, "Cheese": 5.0, "Tea": 3.0, "Soap": 2.0, "Postage": 100.0}
BASKETS = [
    ("a", "2025-01-01 09:10", "Milk Tea"),  # A Wednesday
    ("a", "2025-01-04 09:20", "Milk Cheese Postage"),
    ("a", "2025-01-05 12:00", "Postage"),
    ("a", "2025-01-14 10:00", "Milk Tea Soap"),
    ("b", "2025-01-06 23:50", "Milk"),
    ("b", "2025-01-07 00:10", "Cheese"),
    ("c", "2025-01-08 09:00", "Tea"),
    (None, "2025-01-08 09:30", "Milk"),
    (None, "2025-01-14 23:00", "Milk"),
]
SALES = pl.DataFrame(
    [
        (customer, f"b{number}", datetime.fromisoformat(time), product, KINDS[product], PRICES[product])
        for number, (customer, time, products) in enumerate(BASKETS)
        for product in products.split()
    ],
    ["customer", "basket", "time", "product", "category", "amount"],
    orient="row",
)


@pytest.fixture(scope="module")
def glance():
    return bk.read(SALES).glance()


def at_times(times):
    return bk.read(pl.DataFrame({"basket": range(len(times)), "time": times, "product": "Tea"})).glance()


def days(first, count, step=1):
    return [date.fromisoformat(first) + timedelta(day * step) for day in range(count)]


def test_summary(glance):
    assert glance.summary().row(0, named=True) == pytest.approx(
        {
            "customers": 3,
            "baskets": 8,
            "products": 4,
            "purchases": 12,
            "median_size": 1,
            "median_gap": 3,
            "amount": 27,
            "basket_amount": 27 / 8,
            "mean_size": 1.5,
            "single_share": 5 / 8,
            "returning_share": 2 / 3,
            "within_week": 2 / 3,
            "reorder_rate": 3 / 6,
            "growth": 11 / 16 - 1,
        }
    )


def test_best_sellers_go_by_money_and_leave_out_postage(glance):
    assert glance.best().select("product", "purchases", "amount").rows() == [
        ("Cheese", 2, 10),
        ("Tea", 3, 9),
        ("Milk", 6, 6),
        ("Soap", 1, 2),
    ]
    assert glance.best("category").rows() == [
        ("Dairy", 2, 8, 16, pytest.approx(16 / 27)),
        ("Drinks", 1, 3, 9, pytest.approx(9 / 27)),
        (None, 1, 1, 2, pytest.approx(2 / 27)),
    ]
    assert glance.best("department").is_empty()
    assert glance.not_merchandise().rows() == [("Postage", "Postage", 2, 200)]


def test_money_that_is_often_missing_is_not_the_measure():
    glance = bk.read(SALES.with_columns(amount=pl.when(pl.col("product") != "Milk").then("amount"))).glance()
    assert glance.best().row(0) == ("Milk", "Milk", 6, None, 0.5)
    assert glance.sales()["amount"].is_null().all()


def test_sizes_and_gaps(glance):
    assert glance.basket_sizes().drop("share").rows() == [(1, 1, 5), (2, 2, 2), (3, 3, 1)]
    assert glance.gaps().drop("share").rows() == [(1, 1, 1), (3, 3, 1), (10, 10, 1)]
    assert glance.gaps(bands=4).drop("share").rows() == [(0, 6, 2), (7, None, 1)]


def test_reorders(glance):
    assert glance.reorders().rows() == [(2, 2, 3, 1, pytest.approx(1 / 3)), (3, 1, 3, 2, pytest.approx(2 / 3))]
    assert glance.reorders("category").select("category", "rate").rows() == [("Drinks", 1), ("Dairy", 0.5), (None, 0)]


@pytest.mark.parametrize("counts, head", [([6, 2, 1, 1], 2), ([6, 3, 2, 1], 3), ([9, 1], 1), ([1] * 5, 4), ([3], 1)])
def test_the_head_is_the_fewest_products_that_reach_80_percent(counts, head):
    rows = [(f"b{basket}", f"p{product}") for product, count in enumerate(counts) for basket in range(count)]
    glance = bk.read(pl.DataFrame(rows, ["basket", "product"], orient="row")).glance()
    parts = glance.head_and_tail()
    assert parts.row(0)[:3] == ("head", head, sum(counts[:head]))
    assert (parts["products"].sum(), parts["bought_once"].sum()) == (len(counts), counts.count(1))
    assert glance.concentration()["purchase_share"].to_list() == pytest.approx(np.cumsum(counts) / sum(counts))


def test_part_weeks_are_marked_and_empty_ones_are_kept(glance):
    assert glance.sales("week").rows() == [
        (date(2024, 12, 30), 2, 4, 10, False, None),
        (date(2025, 1, 6), 4, 4, 10, True, 1),
        (date(2025, 1, 13), 2, 4, 7, False, None),
    ]
    assert glance.sales()["baskets"].to_list() == [1, 0, 0, 1, 0, 1, 1, 2, 0, 0, 0, 0, 0, 2]


@pytest.mark.parametrize(
    "times, unit, partial",
    [
        (days("2025-01-06", 70), "day", 0),
        (days("2025-01-06", 77), "week", 0),
        (days("2025-01-07", 77), "week", 2),
        (days("2022-01-01", 1_096), "month", 0),
        (days("2022-01-02", 1_100), "month", 2),
        (days("2025-01-08", 5, step=7), "week", 0),
        ([date(2025, month, 1) for month in range(1, 7)], "month", 0),
        ([date(1971, 1, 1), *days("2025-01-06", 364), date(2099, 1, 1)], "week", 2),
    ],
)
def test_a_steady_shop_has_no_slump_at_its_edges(times, unit, partial):
    glance = at_times(times)
    sales = glance.sales()
    assert (glance.unit, (~sales["complete"]).sum(), sales["baskets"].sum()) == (unit, partial, len(times))
    assert sales["ratio"].min() > 0.9


def test_an_export_taken_at_noon_has_a_part_day():
    times = [datetime(2025, 1, day, hour) for day in range(1, 11) for hour in range(9, 19)]
    assert at_times(times).sales()["complete"].all()
    assert at_times(times[:-7]).sales()["complete"].to_list() == [True] * 9 + [False]


def test_the_week(glance):
    cells = {row[:2]: row[2] for row in glance.week().filter(pl.col("baskets") > 0).rows()}
    assert cells == {
        ("Monday", 23): 1,
        ("Tuesday", 0): 1,
        ("Tuesday", 10): 1,
        ("Tuesday", 23): 1,
        ("Wednesday", 9): 3,
        ("Saturday", 9): 1,
    }


def test_a_weekday_that_comes_up_twice_is_no_busier():
    glance = at_times(days("2025-01-06", 10))
    assert glance.week("weekday")["baskets"].to_list() == [2, 2, 2, 1, 1, 1, 1]
    assert glance.week("weekday")["share"].to_list() == pytest.approx([1 / 7] * 7)
    assert glance.week("hour").is_empty()


def test_one_day_has_hours_but_no_weekdays():
    glance = at_times([datetime(2025, 1, 6, hour) for hour in (9, 9, 10, 12)])
    assert glance.week("hour").rows() == [(9, 2, 0.5), (10, 1, 0.25), (11, 0, 0), (12, 1, 0.25)]
    assert glance.week("weekday").is_empty()


@pytest.mark.parametrize(
    "weekdays, names",
    [([3, 0], ["Day 0", "Day 3"]), (["day 3", "day 0"], ["Day 0", "Day 3"]), (["SUN", "mon"], ["Monday", "Sunday"])],
)
def test_without_a_calendar_trip_columns_give_the_week(weekdays, names):
    sales = pl.DataFrame({"basket": range(4), "product": "Tea", "weekday": weekdays * 2, "hour": [8, 9, 10, 9]})
    week = bk.read(sales, columns={"time": ""}, trip_columns=["weekday", "hour"]).glance().week()
    assert week.filter(pl.col("baskets") > 0).drop("share").rows() == [
        (names[0], 9, 2),
        (names[1], 8, 1),
        (names[1], 10, 1),
    ]


@pytest.mark.parametrize(
    "sales, empty",
    [
        (SALES.drop("time"), "sales gaps week reorders"),
        (SALES.drop("customer"), "gaps reorders"),
        (
            SALES.drop("time").with_columns(visit=pl.col("basket").str.slice(1)).rename({"visit": "time"}),
            "sales gaps week",
        ),
        (SALES.head(2), "gaps week reorders"),
        (SALES.filter(product="Postage"), "sales best basket_sizes gaps week reorders head_and_tail concentration"),
    ],
)
def test_a_table_is_empty_where_the_data_cannot_tell(glance, sales, empty):
    names = ["sales", "best", "basket_sizes", "gaps", "week", "reorders", "head_and_tail", "concentration", "summary"]
    bare = bk.read(sales).glance()
    assert [name for name in names if getattr(bare, name)().is_empty()] == empty.split()
    assert [name for name in names if getattr(bare, name)().schema != getattr(glance, name)().schema] == []


def test_shards_add_up_to_a_plain_count_on_any_threads(small_sales):
    data = bk.read(small_sales.with_columns(amount=pl.int_range(pl.len()) / 7))
    seen, trips, again, gaps, last = set(), Counter(), Counter(), Counter(), {}
    for (customer, time, _), lines in small_sales.sort("time", pl.col("basket").str.slice(1).cast(int)).group_by(
        "customer", "time", "basket", maintain_order=True
    ):
        trips[customer] += 1
        bought = {(customer, product) for product in lines["product"]}
        if customer in last:
            again[trips[customer]] += len(bought & seen)
            gaps[(time.date() - last[customer]).days] += 1
        seen, last[customer] = seen | bought, time.date()
    one, two = Glance(data, threads=1), Glance(data, threads=2)
    assert dict(one.reorders().select("trip", "reorders").rows()) == again
    assert dict(one.gaps().select("low", "baskets").rows()) == gaps
    assert_frame_equal(one.sales(), two.sales(), check_exact=True)
    for bands in (2, 5, 36):
        table = one.gaps(bands)
        assert len(table) <= bands
        for low, high, baskets, _ in table.rows():
            assert baskets == sum(n for gap, n in gaps.items() if low <= gap and (high is None or gap <= high))


def test_a_wrong_choice_names_the_right_ones(glance):
    with pytest.raises(bk.BasketryError, match="product, category, department"):
        glance.best("aisle")
    with pytest.raises(bk.BasketryError, match="day, week, month"):
        glance.sales("year")
