"""Every split: what it tests, and what it leaves a model to see."""

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.data import splits
from basketry.data.clock import DAY
from tests.evaluate.shops import baskets_of, habits, in_order_only, shop_of, truths

SALES = shop_of(
    ("ann", 0, "ab"),  # b0
    ("bob", 1, "b"),
    ("ann", 2, "c"),
    ("cat", 3, "a"),  # b3
    ("bob", 4, "bc"),
    ("ann", 6, "az"),
    (None, 6, "y"),  # b6
    ("dan", 7, "b"),
    ("ann", 9, "bx"),
)


@pytest.fixture(scope="module")
def data():
    return bk.read(SALES)


def days(split, times):
    start = split.known.clock.read("2025-01-01")
    return dict(zip(split.customers, (times - start) // DAY, strict=True))


def test_a_cut_in_time_hides_all_that_follows(data):
    split = splits.cut_in_time(data, "2025-01-05")
    assert truths(split) == [("ann", "?a"), ("bob", "bc")]
    assert split.known is split.learn and baskets_of(split.learn) == {"b0", "b1", "b2", "b3"}
    assert sorted(split.learn.products["product"]) == ["a", "b", "c"]
    assert sorted(split.learn.customers["customer"]) == ["ann", "bob", "cat"]
    assert days(split, split.dated.time) == {"ann": 6, "bob": 4}
    assert days(split, split.undated.time) == days(split, split.dated.cut) == {"ann": 4, "bob": 4}
    assert (split.dated.exact, split.undated.exact, split.sees_later_sales) == (True, False, False)


@pytest.mark.parametrize("least, tested", [(1, ["ann", "bob", "dan"]), (3, ["ann"])])
def test_the_fewest_baskets_count_the_test(data, least, tested):
    assert sorted(splits.cut_in_time(data, "2025-01-05", min_baskets=least).customers) == tested


def test_the_default_cut_leaves_about_a_tenth():
    data = bk.read(habits())
    assert splits.cut_in_time(data).learn.n_baskets / data.n_baskets == pytest.approx(0.9, abs=0.02)


def test_last_baskets(data):
    split = splits.last_baskets(data)
    assert truths(split) == [("ann", "?b"), ("bob", "bc")]
    assert baskets_of(split.learn) == baskets_of(data) - {"b4", "b8"} and split.sees_later_sales
    assert days(split, split.dated.cut) == {"ann": 9, "bob": 4}
    assert days(split, split.undated.cut) == {"ann": 6, "bob": 1}
    assert days(split, split.undated.time) == {"ann": 6, "bob": 1}


def test_learning_before_a_date(data):
    split = splits.last_baskets(data, learn_before="2025-01-06")
    assert truths(split) == [("ann", "bx")] and not split.sees_later_sales
    assert baskets_of(split.learn) == {"b0", "b1", "b2", "b3", "b4"} and baskets_of(split.known) == baskets_of(data)


def test_later_ids_come_last_and_leave_the_sales_as_they_were():
    data = bk.read(shop_of(("bob", 0, "bd"), ("dan", 1, "d"), ("ann", 5, "abc"), ("cat", 5, "cd"), ("bob", 6, "ab")))
    split = splits.last_baskets(data, learn_before="2025-01-03")
    assert split.known.products["product"].to_list() == ["b", "d", "a", "c"]
    assert split.known.customers["customer"].to_list() == ["bob", "dan", "ann", "cat"]
    assert split.known.to_frame().sort("basket", "product").equals(data.to_frame().sort("basket", "product"))
    runs = [run for shard in split.known.shards for run in np.split(shard.product, shard.basket_start[1:-1])]
    assert all((np.diff(run) > 0).all() for run in runs)


def test_a_basket_of_the_same_moment_is_hidden_with_the_test():
    split = splits.last_baskets(bk.read(shop_of(("ann", 0, "a"), ("ann", 1, "b"), ("ann", 1, "b"))))
    assert baskets_of(split.learn) == {"b0"}


def test_a_given_split_hides_what_follows_a_customers_first_test():
    marked = SALES.with_columns(part=pl.when(pl.col("basket").is_in(["b2", "b4"])).then(pl.lit(" Test")))
    data = bk.read(marked, trip_columns=["part"])
    for tests in ("part", "PART=test", pl.Series(["b2", "b4", "b99"])):
        split = splits.given_split(data, tests)
        assert truths(split) == [("ann", "?"), ("bob", "?b")]
        assert baskets_of(split.learn) == {"b0", "b1", "b3", "b6", "b7"}


def test_folds_on_a_calendar_follow_one_another():
    folds = splits.folds(bk.read(habits()), 3)
    cuts = [int(fold.dated.cut[0]) for fold in folds]
    for fold, cut, end in zip(folds, cuts, [*cuts[1:], np.inf], strict=True):
        assert fold.learn.span[1] < cut <= fold.dated.time.min() <= fold.dated.time.max() < end
    assert len(folds) == 3


def test_folds_without_a_calendar_test_each_last_basket_once():
    data = in_order_only(habits())
    folds = splits.folds(data, 4)
    assert sorted(one for fold in folds for one in truths(fold)) == truths(splits.last_baskets(data))
    assert [fold.learn.n_baskets + len(fold.dated) for fold in folds] == [data.n_baskets] * 4


@pytest.mark.parametrize("columns", [["customer", "product"], ["customer", "basket", "product"]])
def test_held_out_parts_make_up_the_whole(columns):
    data = bk.read(
        habits(trips=20).drop_nulls().filter(pl.col("product").n_unique().over("customer") > 1).select(columns)
    )
    folds = splits.folds(data, 3, seed=1)
    assert [fold.learn.n_purchases + len(fold.truth.product) for fold in folds] == [data.n_purchases] * 3
    assert sum(len(fold.truth.product) for fold in folds) == data.n_purchases
    assert [fold.learn.n_customers for fold in folds] == [data.n_customers] * 3
    assert (
        truths(splits.held_out(data, seed=1)) == truths(splits.held_out(data, seed=1)) != truths(splits.held_out(data))
    )


def test_a_sample_keeps_visits_and_truths_together():
    split = splits.last_baskets(bk.read(habits()))
    sample = split.sample(10, seed=3)
    assert len(sample.dated) == len(sample.undated) == 10 and set(truths(sample)) < set(truths(split))
    assert sample.known.customer_ids.spellings(sample.dated.customer).to_list() == sample.customers.to_list()


@pytest.mark.parametrize(
    "split, columns, cause",
    [
        (lambda data: splits.cut_in_time(data, "2026-01-01"), None, "choose a cut within 2025-01-01 to 2025-01-10"),
        (lambda data: splits.cut_in_time(data, "soon"), None, "not a date"),
        (lambda data: splits.cut_in_time(data, "2024-01-01", min_baskets=1), None, "nothing to learn from"),
        (lambda data: splits.last_baskets(data, min_baskets=9), None, "enough baskets"),
        (lambda data: splits.last_baskets(data, learn_before="2026-01-01"), None, "an earlier date"),
        (lambda data: splits.given_split(data, "part"), None, "no column 'part'"),
        (lambda data: splits.given_split(data, pl.Series(["b99"])), None, "names no basket"),
        (splits.cut_in_time, ["customer", "product"], "no dates"),
        (splits.last_baskets, ["customer", "product"], "held-out"),
        (splits.cut_in_time, ["basket", "time", "product"], "No basket has a customer"),
    ],
)
def test_an_impossible_split_names_its_cause(split, columns, cause):
    with pytest.raises(bk.BasketryError, match=cause):
        split(bk.read(SALES.select(columns or SALES.columns)))


def test_events_are_cut_and_recoded_with_the_purchases():
    rows = [("u", "a", 1, "buy"), ("u", "seen", 2, "view"), ("u", "late", 4, "view"), ("u", "b", 4, "buy")]
    rows += [("lurker", "a", 1, "view"), ("v", "late", 5, "cart")]
    log = pl.DataFrame(rows, ["customer", "product", "day", "event"], orient="row")
    learn = splits.cut_in_time(bk.read(log.with_columns(time=pl.date(2025, 1, "day")).drop("day")), "2025-01-03").learn
    assert (learn.product_ids.ids.to_list(), learn.customer_ids.ids.to_list()) == (["a", "seen"], ["lurker", "u"])
    assert learn.events.select("customer", "product").rows() == [(0, 0), (1, 1)]
