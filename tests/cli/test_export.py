import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk


@pytest.mark.parametrize("clock", ["time", "day", "visit_number", None])
def test_exported_tables_read_back_as_the_same_data(basketry, small_sales, tmp_path, clock):
    sales = small_sales.with_columns(age=pl.col("customer").str.len_chars() * 10)
    if clock != "time":
        sales = sales.with_columns(pl.col("time").dt.ordinal_day().alias(clock or "n")).drop("time")
    sales.write_csv(source := tmp_path / "raw.csv")
    for table in "sales", "products", "customers":
        assert basketry("export", source, "--show", table, "--out", tmp_path / "clean" / f"{table}.csv").status == 0
    first, again = bk.read(source), bk.read(tmp_path / "clean")
    assert again.clock is first.clock and first.customers.columns == ["customer", "age"]
    for one, other in (first.products, again.products), (first.customers, again.customers):
        assert_frame_equal(one, other)
    assert_frame_equal(first.to_frame(), again.to_frame())


def test_events_keep_their_ids(basketry, tmp_path):
    (log := tmp_path / "log.csv").write_text("user,item,event,date\n007,b,buy,2025-01-01\n007,a,pv,2025-01-02\n")
    assert basketry("export", log, "--show", "events").out.split()[5:] == ["007", "a", "2025-01-02", "00:00:00", "view"]


def test_a_saved_shop_is_exported_as_it_is(basketry, small_folder, small_shop, tmp_path):
    assert basketry("export", small_folder, "--out", tmp_path / "sales.parquet").status == 0
    assert pl.read_parquet(tmp_path / "sales.parquet").equals(small_shop.data.to_frame())
    assert "no effect on a saved shop" in basketry("export", small_folder, "--decimal", ",").err
