"""Workers read a folder of Parquet files into the very dataset that one machine reads."""

import logging

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.compute.held import Held


@pytest.fixture(autouse=True)
def small_portions(monkeypatch):
    monkeypatch.setattr("basketry.readers.cluster.read.FEWEST_ROWS", 1_000)


@pytest.fixture(scope="module")
def sales(small_sales):
    """With anonymous baskets, returns, names that vary, and a column each for trips and for customers."""
    random, number = np.random.default_rng(1), pl.col("basket").str.slice(1).cast(pl.Int64)
    rows = small_sales.with_columns(
        pl.when(number % 9 > 0).then("customer"),
        name=pl.when(pl.Series(random.random(len(small_sales)) < 0.5)).then("name").otherwise(pl.col("name") + " XL"),
        price=random.integers(1, 900, len(small_sales)) / 100,
        channel=pl.when(number % 3 == 0).then(pl.lit("web")).otherwise(pl.lit("till")),
        age=pl.col("customer").str.slice(1).cast(pl.Int64) + 18,
    )
    later = pl.col("time") + pl.duration(days=1)
    returns = rows.sample(90, seed=0).with_columns(pl.col("basket") + "C", -pl.col("quantity"), later)
    return pl.concat([rows, returns]).sort("time")


def by_month(rows, folder):
    for (month,), part in rows.group_by(pl.col("time").dt.month()):
        (folder / f"month={month}").mkdir(parents=True)
        part.write_parquet(folder / f"month={month}" / "part.parquet")
    return folder


def assert_same(ours, theirs):
    assert isinstance(ours.shards, Held)
    assert [len(codes) for codes in ours.shoppers] == [len(codes) for codes in theirs.shoppers]
    for name in "products", "customers", "events":
        assert_frame_equal(getattr(ours, name), getattr(theirs, name))
    assert_frame_equal(ours.to_frame(), theirs.to_frame(), check_exact=True)
    assert (ours.clock, ours.audit, ours.origin.periods) == (theirs.clock, theirs.audit, theirs.origin.periods)
    for name, table in vars(theirs.origin).items():
        if isinstance(table, pl.DataFrame):
            assert_frame_equal(getattr(ours.origin, name), table, check_row_order=False)


@pytest.mark.parametrize("dropped", [[], ["basket"], ["customer", "age"]], ids=["whole", "no-basket", "no-customer"])
def test_the_workers_share_the_reading_and_the_client_reads_no_row(
    sales, address, tmp_path, monkeypatch, caplog, dropped
):
    monkeypatch.setattr("basketry.data.build.LINES_PER_SHARD", 250)
    folder, stock = by_month(sales.drop(dropped), tmp_path / "sales"), tmp_path / "stock.csv"
    stock.write_text("product,brand,in_stock\n000,Own,no\n999,Unsold,yes\n")
    options = {"products": stock, "trip_columns": ["channel", "month"]}
    alone = bk.read(folder, **options)
    monkeypatch.setattr("basketry.readers.columns.table.InParquet.__call__", None)
    with caplog.at_level(logging.INFO, "basketry"):
        shared = bk.read(folder, cluster=address, **options)
    assert "One worker" not in caplog.text
    assert len(alone.shards) == 16 and alone.audit.dropped and len(alone.products) == 25
    assert_same(shared, alone)


ENTANGLED = {
    "basket ids recur": lambda rows: rows.with_columns(pl.col("basket").str.tail(2)),
    "has blanks": lambda rows: rows.with_columns(pl.when(pl.int_range(pl.len()) % 50 > 0).then("basket")),
    "several ways": lambda rows: rows.with_columns(
        pl.col("customer") + pl.when(channel="web").then(pl.lit(" ")).otherwise(pl.lit(""))
    ),
    "events or ratings": lambda rows: rows.with_columns(
        event=pl.col("channel").replace({"web": "view", "till": "buy"})
    ),
}


@pytest.mark.parametrize("cause", ENTANGLED)
def test_rows_that_depend_on_other_customers_are_read_by_one_worker(sales, address, tmp_path, caplog, cause):
    folder = by_month(ENTANGLED[cause](sales), tmp_path)
    with caplog.at_level(logging.INFO, "basketry"):
        shared = bk.read(folder, cluster=address)
    assert "One worker reads all" in caplog.text and cause in caplog.text
    assert_same(shared, bk.read(folder))


def test_a_fault_in_the_rows_gets_the_message_of_one_machine(sales, address, tmp_path):
    folder = by_month(sales.with_columns(pl.col("quantity").cast(pl.String).replace("-1", "minus one")), tmp_path)
    with pytest.raises(bk.BasketryError) as alone:
        bk.read(folder)
    with pytest.raises(bk.BasketryError) as shared:
        bk.read(folder, cluster=address)
    assert str(shared.value) == str(alone.value)
