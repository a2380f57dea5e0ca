"""What a flat sheet says of its customers, and times that are not the shop's own."""

import json
from datetime import datetime

import polars as pl
import pytest

import basketry as bk
from basketry.readers.merge.read import read_more
from basketry.readers.merge.sales import merge


def sheet(day=1, **columns):
    rows = {"Card": ["a", "a", "b", "b", None], "Item": list("xyxyx"), "Date": [f"2025-03-{day:02}"] * 5}
    return pl.DataFrame(rows | columns)


def read(frame, **options):
    return bk.read(frame, columns={"customer": "Card"}, **options)


def test_traits_are_kept_unasked_but_not_addresses_or_what_varies():
    frame = sheet(AGE_GROUP=["<25", None, "35-39", "35-39", "x"], Gender=list("MFMFM"), Phone=list("11223"))
    data = read(frame)
    assert data.customers.rows() == [("a", "<25"), ("b", "35-39")]
    assert "Columns that are kept for each customer: AGE_GROUP." in data.audit.notes
    assert read(frame, customer_columns="phone").customers["Phone"].to_list() == ["1", "2"]
    assert read(frame, trip_columns="AGE_GROUP").customers.width == 1


def test_a_column_that_cannot_be_kept_is_named():
    with pytest.raises(bk.BasketryError, match="no column 'Mail' for --customer-columns"):
        read(sheet(), customer_columns=["Mail"])
    with pytest.raises(bk.BasketryError, match="no customer column for --customer-columns"):
        bk.read(sheet(Order=list("11223")), columns={"basket": "Order", "customer": ""}, customer_columns=["Card"])


def test_an_update_changes_what_its_rows_say_and_blanks_nothing(tmp_path):
    pl.DataFrame({"Card": ["a", "b"], "tier": ["gold", "tin"]}).write_csv(tmp_path / "people.csv")
    data = read(sheet(5, Phone=list("11223")), customer_columns="Phone", customers=tmp_path / "people.csv")
    for later in sheet(6, Phone=list("77889")).head(2), sheet(7), sheet(1, Phone=list("55555")):
        data = merge(data, read_more(data, later, {})).data
        assert data.customers.select("Phone", "tier").rows() == [("7", "gold"), ("2", "tin")]


def test_inspect_names_the_columns_that_are_not_used(basketry, tmp_path):
    sheet(Age=[3, 3, 4, 4, 5], Till=[1] * 5, Note=["n"] * 5).write_csv(tmp_path / "sales.csv")
    flags = "inspect", tmp_path / "sales.csv", "--column", "customer=Card", "--trip-columns", "Till"
    assert json.loads(basketry(*flags, "--json").out)["not_used"] == ["Note"]
    assert "  Note\n" in basketry(*flags).out


SUMMER = datetime(2025, 7, 1, 2, 30)
SPELLINGS = {
    "plain": {"time": ["2025-07-01 02:30:00"]},
    "z": {"time": ["2025-07-01T02:30:00.000Z"]},
    "ahead": {"time": ["2025-07-01T08:00:00+05:30"]},
    "behind": {"time": ["2025-06-30 19:30:00 -0700"]},
    "postgres": {"time": ["2025-07-01 04:30:00+02"]},
    "unix": {"time": [1_751_337_000]},
    "two columns": {"date": ["2025-07-01"], "time": ["02:30"]},
    "zoned": {"time": pl.Series([SUMMER]).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")},
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_time_zone_gives_the_shops_clock(name):
    data = bk.read(pl.DataFrame({"customer": ["a"], "product": ["x"]} | SPELLINGS[name]), time_zone="America/New_York")
    assert data.to_frame()["time"].to_list() == [datetime(2025, 6, 30, 22, 30)]


def test_a_time_zone_is_remembered_and_moves_no_bare_date():
    def at(time):
        return pl.DataFrame({"customer": ["a"], "product": ["x"], "time": [time]})

    data = bk.read(at("2025-07-01 10:00"), time_zone="Europe/Berlin")
    assert merge(data, read_more(data, at("2025-12-01 10:00"), {})).data.to_frame()["time"].dt.hour().to_list() == [
        12,
        11,
    ]
    assert bk.read(at("2025-07-01"), time_zone="America/New_York").to_frame()["time"][0] == datetime(2025, 7, 1)
    with pytest.raises(bk.BasketryError, match="fit it again"):
        read_more(data, at("2025-12-01 10:00"), {"time_zone": "UTC"})
    for time, zone, fault in ("10:00", "Berlin", "no time zone 'Berlin'"), ("10:00 PST", "UTC", "local time already"):
        with pytest.raises(bk.BasketryError, match=fault):
            bk.read(at(f"2025-07-01 {time}"), time_zone=zone)


def test_a_shop_reads_other_sales_as_it_read_its_own(small_sales, tmp_path):
    export = small_sales.rename({"customer": "Holder"}).with_columns(Mail=pl.col("Holder") + "@example.com")
    options = {"columns": {"customer": "Holder"}, "customer_columns": "Mail"}
    shop = bk.fit(export, only=["reorder", "segments"], effort="quick", **options)
    members = shop.segments.members()
    assert (members["Mail"] == members["customer"] + "@example.com").all()
    newcomer = export.filter(Holder="c7").with_columns(Holder=pl.lit("new"))
    for sales in newcomer, newcomer.select(customer="Holder", time="time", product="product"):
        assert shop.recommend(history=sales, k=1)["customer"].to_list() == ["new"]
        assert shop.segments.place(sales)["customer"].to_list() == ["new"]
