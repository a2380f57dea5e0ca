import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import polars as pl
import pytest

import basketry as bk
from tests.habits import START, habit_sales

CUT = START + timedelta(days=60)


@pytest.fixture(scope="module")
def sales():
    """Product 001 is out of stock, 002 stops selling, and everyone pays postage."""
    lines = habit_sales(220, 12)[0].filter((pl.col("product") != "002") | (pl.col("time") < START + timedelta(days=40)))
    lines = lines.filter(pl.col("time") < START + timedelta(days=70)).with_columns(name="Thing " + pl.col("product"))
    postage = lines.unique("basket").with_columns(product=pl.lit("POST"), name=pl.lit("POSTAGE"), category=None)
    return pl.concat([lines, postage]).with_columns(in_stock=pl.col("product") != "001")


@pytest.fixture(scope="module")
def shop(sales):
    return bk.fit(sales, "reorder", effort="quick")


@pytest.fixture(scope="module")
def folder(shop, tmp_path_factory):
    shop.save(path := tmp_path_factory.mktemp("shelves") / "shop")
    return path


@pytest.mark.parametrize("n", [3, 50, 51])
def test_the_next_best_take_the_place_of_what_is_excluded(shop, n):
    for customer in "c1", "nobody":
        best = shop.recommend(customer, k=n + 10)["product"].to_list()
        left = shop.recommend(customer, exclude=best[:n])["product"].to_list()
        assert len(left) == 10 and not set(left) & set(best[:n])
        assert n > 50 or left == best[n:]


def test_an_answer_is_the_same_however_it_is_asked(shop, folder):
    everyone, some = shop.recommend(), ["c9", "c100", "c3"]
    assert bk.load(folder).recommend(threads=1).equals(everyone)
    expected = pl.concat([everyone.filter(customer=one) for one in some])
    assert shop.recommend([*some, "c9"]).equals(expected)
    with ThreadPoolExecutor(3) as pool:
        assert pl.concat(pool.map(bk.load(folder).recommend, some)).equals(expected)
    assert shop.recommend([]).schema == everyone.schema


def test_reasons_are_true(shop, sales):
    table, kinds = shop.recommend([f"c{n}" for n in range(12)], k=30, as_of=CUT), set()
    for customer, _, product, _, _, reason in table.rows():
        own = sales.filter(pl.col("time") < CUT, customer=customer)
        trips, times = own["time"].unique().sort(), own.filter(product=product)["time"].sort()
        assert reason.startswith("new to them") == times.is_empty()
        if found := re.search(r"in (\d+) of (the last )?(\d+) orders", reason):
            window = trips.tail(int(found[3])) if found[2] else trips
            assert (int(found[1]), int(found[3])) == (times.is_in(window.implode()).sum(), len(window))
            kinds.add(found[2])
        if found := re.search(r"every (\d+) days", reason):
            assert int(found[1]) == pytest.approx(times.diff().mean() / timedelta(days=1), abs=0.51)
            kinds.add("rhythm")
        if found := re.search(r"last (\d+) days? ago", reason):
            assert int(found[1]) == pytest.approx((CUT - times[-1]) / timedelta(days=1), abs=0.51)
            kinds.add("last")
        if found := re.search(r"they bought (.*) in the latest order", reason):
            assert found[1] in own.filter(time=trips[-1])["category"]
            kinds.add("category")
    assert kinds == {None, "the last ", "rhythm", "last", "category"}


def test_filters(shop):
    def products(**filters):
        return set(shop.recommend("c1", k=1_000, **filters)["product"])

    usual = products()
    assert products(in_stock=False) - usual == {"001"}
    assert products(include_stopped=True) - usual == products(as_of=date(2025, 2, 1)) - usual == {"002"}
    assert usual - products(exclude=["003", "004", "no such"]) == {"003", "004"}
    assert products(category=[" aisle 3", "AISLE 4"]) == {one for one in usual if int(one) % 6 in (3, 4)}
    assert len(shop.recommend("c1", category="Aisle 3")) == 10


def test_a_passed_history_gives_what_the_shops_own_would(shop, sales):
    own = sales.filter(customer="c5").group_by("time").agg("product").sort("time").rows()
    expected = shop.recommend("c5", "buy-again", 100).sort("product")
    passed = shop.recommend("guest", "buy-again", 100, history=own).sort("product")
    assert passed.select("product", "reason").equals(expected.select("product", "reason"))
    assert (passed["score"] - expected["score"]).abs().mean() < 0.05  # A list has no quantities or prices.
    assert shop.recommend(history=sales.filter(customer="c5")).equals(shop.recommend("c5"))  # Nothing counts twice.


def test_a_history_without_times_claims_no_days(shop):
    table = shop.recommend(shelf="buy-again", history=[["040", "041"], ["040", "unknown"], ["040"]])
    assert table.select("customer", "product").rows() == [(None, "040"), (None, "041")]
    assert not table["reason"].str.contains("day").any()
    assert shop.recommend(history=[])["reason"].str.starts_with("popular").all()


@pytest.mark.parametrize(
    "text",
    [
        "customer,time\nc2,2025-02-20\nc1,2025-03-01 10:00\n",
        "\ufeffVisits\r\n\r\nCustomer ID;Date\r\n c2 ;20.02.2025\r\n;\r\nc1;01.03.2025 10:00\r\nc2;20.02.2025\r\n",
    ],
)
def test_each_customer_may_have_a_time_of_their_own(shop, tmp_path, text):
    (path := tmp_path / "visits.csv").write_text(text, encoding="utf-8")
    first, second = shop.recommend("c2", as_of="2025-02-20"), shop.recommend("c1", as_of="2025-03-01 10:00")
    assert shop.recommend(as_of=path).equals(pl.concat([first, second]))
    assert shop.recommend("c1", as_of=str(path)).equals(second)


def test_sets(shop):
    whole = shop.recommend(shelf="buy-again", k=1_000)
    assert shop.recommend(shelf="buy-again", as_set="threshold").equals(
        whole.filter(pl.col("score") >= shop.reorder.threshold)
    )
    best = shop.recommend(shelf="buy-again", as_set="best")
    assert best.join(whole, on=best.columns, how="anti").is_empty() and 0.3 < len(best) / len(whole) < 0.9
    assert shop.recommend(shelf="buy-again", as_set="best", k=2).equals(best.filter(pl.col("rank") <= 2))


def test_times_without_a_calendar_are_days_of_the_customers_own(sales):
    shop = bk.fit(
        sales.with_columns(day=(pl.col("time") - START).dt.total_days()).drop("time"), "reorder", effort="quick"
    )
    assert not shop.recommend("c1")["reason"].str.contains("days ago").any()
    visits = pl.DataFrame({"customer": ["c1"], "time": [30]})
    assert shop.recommend(as_of=visits).equals(shop.recommend("c1", as_of=30))


def test_the_command_answers_as_python_does(shop, folder, basketry, tmp_path):
    flags = (
        "--customer",
        "c1",
        "--shelf",
        "buy-again",
        "-k",
        3,
        "--any-stock",
        "--exclude",
        "003",
        "--as-of",
        "2025-03-01",
    )
    assert basketry("recommend", folder, *flags, "--out", tmp_path / "a.parquet").status == 0
    expected = shop.recommend("c1", "buy-again", 3, in_stock=False, exclude="003", as_of="2025-03-01")
    assert pl.read_parquet(tmp_path / "a.parquet").equals(expected)
    assert expected["reason"][0] in basketry("recommend", folder, *flags).out


@pytest.mark.parametrize(
    "flags, text, cause",
    [
        (["-k", "0"], None, "k is 0"),
        (["--category", "Isle 3"], None, "try 'Aisle 3'"),
        (["--as-of", "01/02/2025"], None, "not a date"),
        (["--as-of", "tomorrow"], None, "neither a time nor a file"),
        (["--as-set", "best"], None, "--shelf buy-again"),
        (["--history", "absent.csv"], None, "absent.csv"),
        (["--as-of"], "who,when\nc1,2025-02-20", "customer and time"),
        (["--as-of"], "customer,time\nc1,2025-02-20\nc1,2025-02-21", "two times"),
        (["--as-of"], "customer,time\nc1,2025-02-20\nc2,", "no time on line 3"),
        (["--as-of"], "customer,time\nc1,01/02/2025", "--date-format"),
        (["--as-of"], "customer,time\nc1,12", "holds no dates"),
        (["--customer", "c2", "--as-of"], "customer,time\nc1,2025-02-20", "no time for the customer 'c2'"),
    ],
)
def test_mistakes_get_one_sentence(folder, basketry, tmp_path, flags, text, cause):
    (path := tmp_path / "visits.csv").write_text(text or "")
    done = basketry("recommend", folder, *flags, *[path] * bool(text))
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert cause in done.err
