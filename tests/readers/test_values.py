"""Ids, numbers and times."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import basketry as bk
from basketry import BasketryError, read
from basketry.data.clock import DAY, Clock
from basketry.readers.columns.coder import Coder


def table(**columns):
    size = len(next(iter(columns.values())))
    return pl.DataFrame({"basket": range(size), "product": ["milk"] * size} | columns)


def column(data, name):
    return data.to_frame().sort(pl.col("basket").cast(pl.Int64))[name].to_list()


def test_ids_keep_their_spelling(parse):
    ids = ["00418683", "418683", "85123A", "85123a", "NA", "0", "1e3", "9007199254740993123", "1.0", "1.10"]
    data = parse("basket,customer,product", *(f"{one},{one},{one}" for one in ids))
    assert sorted(data.to_frame().select("basket", "customer", "product").rows()) == sorted((x, x, x) for x in ids)


@pytest.mark.parametrize(
    "ids",
    [["17850.0", "", " 12 "], [17850.0, float("nan"), 12.0], ["17850", "NULL", '="12"'], ["17850", "Guest", "12"]],
)
def test_what_programs_do_to_ids_is_undone(ids):
    assert column(read(table(customer=ids)), "customer") == ["17850", None, "12"]


def test_na_among_many_numbers_is_no_customer():
    assert read(table(customer=[*map(str, range(20)), "NA"])).n_customers == 20


@pytest.mark.parametrize("ids", [["4710199010372", "4.71E+12"], ["4,71E+12"], [9007199254740993123.0]])
def test_ruined_ids_are_refused_by_name(ids):
    with pytest.raises(BasketryError, match=r"Column EAN .* rounded"):
        read(table(EAN=ids).drop("product"))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1,234.50", "$3", "2.5 USD", "1,000"], [1234.5, 3, 2.5, 1000]),
        (["1.234,50 €", "3", "1 200,5", "1.000"], [1234.5, 3, 1200.5, 1000]),
        (["1'234.50", "1e2", ".5", "1,23,456.00"], [1234.5, 100, 0.5, 123456]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.250", "n/a", ""], [1.25, None, None]),
    ],
)
def test_numbers(written, meant):
    assert column(read(table(amount=written)), "amount") == meant


@pytest.mark.parametrize("minus", ["-1", "(1)", "1-", "−1"])
def test_ways_to_write_a_return(parse, bought, minus):
    assert bought(parse("basket,product,qty", "1,a,3", f"1,a,{minus}"), "quantity") == [(2,)]


def test_a_doubtful_decimal_mark_is_settled_by_other_columns_or_the_user(parse, bought):
    assert bought(parse("basket;product;qty;total", "1;a;1.200;2,50"), "quantity") == [(1200,)]
    for written in ("1.200", "1,200"):
        with pytest.raises(BasketryError, match="--decimal"):
            parse("basket;product;qty", f"1;a;{written}")
    assert bought(parse("basket;product;qty", "1;a;1,500", decimal=","), "quantity") == [(1.5,)]


MOMENTS = [datetime(2024, 1, 2, 0, 5), datetime(2024, 1, 25, 14, 30), datetime(2024, 3, 4, 12)]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S -0500",
        "%Y-%m-%dT%H:%M+01:00",
        "%Y/%m/%d %H:%M UTC",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y, %H:%M",
        "%d-%b-%y %H:%M",
        "%A, %B %d, %Y at %I:%M%p",
        "%a %b %d %H:%M:%S %Y",
        "%Y%m%d%H%M%S",
        "%Y%m%d %H:%M",
    ],
)
def test_times_in_text(spelling):
    data = read(table(time=[moment.strftime(spelling) for moment in MOMENTS]))
    assert (data.clock, column(data, "time")) == (Clock.CALENDAR, MOMENTS)


def test_times_in_other_forms():
    moments = pl.Series(MOMENTS)
    date, seconds = moments.dt.date(), moments.dt.epoch("s")
    for columns in [
        {"timestamp": seconds},
        {"timestamp": seconds * 1000},
        {"date": seconds / DAY + 25_569},
        {"time": moments.dt.replace_time_zone("Asia/Tokyo")},
        {"Date": date, "Time": moments.dt.time()},
        {"order_date": moments.dt.to_string("%d/%m/%Y"), "order_time": moments.dt.to_string("%I:%M %p")},
        {"date": moments.dt.to_string("%Y%m%d").cast(int), "trans_time": [5, 1430, 1200]},
        {"year": [2024] * 3, "month": [1, 1, 3], "day": [2, 25, 4], "time": moments.dt.time()},
        {"Ship Date": date.reverse(), "Posting Date": moments},
    ]:
        assert column(read(table(**columns)), "time") == MOMENTS, list(columns)
    frame = pd.DataFrame({"basket": [0, 1, 2], "product": "a", "time": pd.DatetimeIndex(MOMENTS, tz="Asia/Tokyo")})
    assert column(read(frame), "time") == MOMENTS


def test_day_or_month_first_is_never_guessed():
    sales = table(date=["11/1/2000 09:00", "11/2/2000"])
    with pytest.raises(BasketryError, match="--date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'"):
        read(sales)
    assert column(read(sales, date_format="%m/%d/%Y"), "time") == [datetime(2000, 11, 1, 9), datetime(2000, 11, 2)]
    assert column(read(sales, date_format="%d/%m/%Y"), "time") == [datetime(2000, 1, 11, 9), datetime(2000, 2, 11)]


@pytest.mark.parametrize(
    ("dates", "date_format", "message"),
    [
        (["13/01/2024", "01/13/2024"], None, "both '13/01/2024' on row 1 and '01/13/2024' on row 2"),
        (["24/01/05", "24/01/28"], None, "%y/%m/%d"),
        (["2024-01-01 25:00"], None, "time of day"),
        (["yesterday"], None, "not a date"),
        (["02/01/24"], "%d/%m/%Y", "on row 1"),
        (["02/01/2024"], "%Y-%m-%d", "does not fit"),
        (["02/01/2024"], "%Q", "format"),
        (["02/01/2024"], "dd/mm/yyyy", "write it like"),
    ],
)
def test_doubtful_dates_are_refused(dates, date_format, message):
    with pytest.raises(BasketryError, match=message):
        read(table(date=dates), date_format=date_format)


def test_rows_without_a_date_are_counted():
    data = read(table(date=["2024-01-01", "", "0000-00-00", "1900-01-01", "NULL"]))
    assert (data.audit.lines, data.audit.dropped) == (1, {"no time": 4})


def test_the_clock_says_what_is_known():
    customer = ["c1", "c1", "c2"]
    days, visits = read(table(day=[5, 8, 7], customer=customer)), read(table(week=[5, 8, 7], customer=customer))
    assert (days.clock, column(days, "time")) == (Clock.RELATIVE, [0, 3 * DAY, 0])
    assert (visits.clock, column(visits, "time")) == (Clock.ORDER, [5, 8, 7])
    assert read(table(customer=customer)).clock is Clock.NONE


@pytest.mark.parametrize("dtype", [pl.String, pl.Int64, pl.Float64])
@pytest.mark.parametrize("run", [1, 7])
def test_coding_in_batches_loses_nothing(dtype, run):
    numbers = np.repeat(np.random.default_rng(0).integers(60_000, size=100_000), run)
    series = pl.Series(numbers).replace(3, None).scatter(5, None).cast(dtype)
    coder = Coder()
    for batch in (series[:0], series[:10], series[10:70_000], series[70_000:]):
        coder.add(batch)
    values, codes = coder.finish()
    assert len(values) == series.n_unique()
    assert values.gather(codes).equals(series)


def test_a_spreadsheets_serials_are_dates_under_the_name_time_too():
    data = bk.read(pl.DataFrame({"basket": [1, 2], "product": "a", "time": [45304.4375, 45305.0]}))
    assert sorted(map(str, data.to_frame()["time"])) == ["2024-01-13 10:30:00", "2024-01-14 00:00:00"]
