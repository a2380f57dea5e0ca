"""Exports taken in one after another must give what one export of everything gives."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.readers.merge.read import read_more
from basketry.readers.merge.sales import merge

START = datetime(2025, 3, 1, 8, 5)


def till(seed, n_baskets=90):
    """Rows in time order, with repeated rows, guests, and returns that come days after their sale."""
    random, rows = np.random.default_rng(seed), []
    for basket in range(n_baskets):
        time = START + timedelta(days=basket // 9, hours=basket % 9)
        customer = None if random.random() < 0.2 else f"c{random.integers(4 + basket // 10)}"
        for line in range(random.integers(1, 6)):
            product, quantity = f"p{random.integers(6 + basket // 10)}", int(random.integers(1, 4))
            row = (customer, f"b{basket}", time + timedelta(minutes=2 * line), product, quantity, basket % 9 + 1)
            rows += [row] * (1 + (random.random() < 0.15))
            if customer and random.random() < 0.15:
                later = time + timedelta(days=int(random.integers(1, 4)), hours=10, minutes=2 * line + 1)
                later = later.replace(hour=19)
                rows.append((customer, f"r{len(rows)}", later, product, -int(random.integers(1, quantity + 1)), 99))
    frame = pl.DataFrame(rows, ["customer", "basket", "time", "product", "quantity", "nth"], orient="row")
    return frame.with_columns(price=1.5).sort("time", maintain_order=True)


def take_in(data, source, **options):
    return merge(data, read_more(data, source, options))


def in_turn(first, *later, **options):
    data = bk.read(first, **options)
    for export in later:
        before, data = data, take_in(data, export).data
        for table, key in ("products", "product"), ("customers", "customer"):
            earlier = getattr(before, table)[key]
            assert getattr(data, table)[key].head(len(earlier)).equals(earlier)
    return data


def purchases(data):
    """Each basket as what it holds, since the ids that reading makes up depend on the rest of the export."""
    lines = data.to_frame().with_columns(pl.col("quantity", "amount").round(3)).sort("product")
    if data.clock.has_dates:  # A basket whose first line was returned may begin with that line or with the next.
        lines = lines.with_columns(pl.col("time").dt.date())
    baskets = lines.group_by("basket", "customer", "time").agg(
        pl.col("product", "quantity", "amount").cast(str).str.join()
    )
    return baskets.drop("basket").sort(pl.all())


def events(data):
    spelled = data.events.with_columns(
        customer=data.customer_ids.spellings(data.events["customer"].to_numpy()),
        product=data.product_ids.spellings(data.events["product"].to_numpy()),
    )
    return spelled.sort(pl.all())


DAY = (pl.col("time") - datetime(2025, 3, 1)).dt.total_days()
SHAPES = {
    "basket ids": lambda rows: rows.drop("nth"),
    "no basket ids": lambda rows: rows.drop("nth", "basket"),
    "bare dates": lambda rows: rows.drop("nth", "basket").with_columns(pl.col("time").dt.date()),
    "numbers that start again each day": lambda rows: rows.drop("basket").rename({"nth": "basket"}),
    "guests only": lambda rows: rows.drop("basket", "customer").rename({"nth": "basket"}),
    "numbered days": lambda rows: rows.with_columns(day=DAY + 100).drop("nth", "time"),
    "numbered days alone": lambda rows: rows.with_columns(day=DAY + 100).drop("nth", "time", "basket"),
    "an order": lambda rows: rows.with_columns(time=DAY).drop("nth"),
    "no times": lambda rows: rows.drop("nth", "time").filter(pl.col("quantity") > 0),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_overlapping_repeated_and_late_exports_count_nothing_twice(shape):
    rows = till(len(shape))
    days = [(0, 3), (2, 6), (8, 20), (5, 9)]
    exports = [SHAPES[shape](rows.filter(DAY.is_between(*span, closed="left"))) for span in days]
    if shape.startswith(("numbered", "an order")):  # Without a calendar, a late export looks like a fresh count.
        exports[2], exports[3] = exports[3], exports[2]
    data, whole = in_turn(*exports), SHAPES[shape](rows)
    assert_frame_equal(purchases(data), purchases(bk.read(whole)))
    assert not take_in(data, whole).has_news
    assert data.to_frame().n_unique(["basket", "product"]) == data.n_purchases


@pytest.mark.parametrize(("shape", "overlap"), [("basket ids", 0), ("no basket ids", 3), ("guests only", 0)])
def test_a_basket_cut_in_two_is_one_basket(shape, overlap):
    rows = till(3).filter(pl.col("product").is_in(["p0", "p1", "p2"]), pl.col("quantity") > 0)
    again = rows.filter(pl.col("time") > pl.col("time").min().over("basket", "product"))
    inside = again.unique("basket", keep="first", maintain_order=True)["time"][:3]  # A product is on both sides.
    spans = zip([START, *inside], [*inside, START + timedelta(99)], strict=True)
    exports = [
        rows.filter(pl.col("time") >= low - timedelta(hours=overlap), pl.col("time") < high) for low, high in spans
    ]
    assert len(exports) == 4
    data = in_turn(*(SHAPES[shape](exports[number]) for number in (0, 1, 1, 2, 3)))
    assert_frame_equal(purchases(data), purchases(bk.read(SHAPES[shape](rows))))


def table(text):
    return pl.read_csv("\n".join(text.split()).encode(), infer_schema=False)


def held(data):
    return sorted(data.to_frame().select("basket", "product", "quantity").rows())


HEAD = "customer,basket,time,product,quantity "
FIRST = table(HEAD + "ann,1,2025-03-01,tea,3 ann,1,2025-03-01,jam,1 bob,2,2025-03-02,tea,1")


def test_a_file_of_returns_alone_undoes_earlier_sales_once():
    returns = table(HEAD + "ann,C1,2025-03-05,tea,-1 ann,C1,2025-03-05,jam,-1")
    assert in_turn(FIRST, returns).audit.dropped == {"return": 2}
    assert held(in_turn(FIRST, returns, returns, FIRST)) == [("1", "tea", 2), ("2", "tea", 1)]


def test_a_guests_refund_finds_its_order_by_the_number():
    first = table(HEAD + ",1,2025-03-01,tea,3 bob,2,2025-03-02,tea,1")
    assert held(in_turn(first, table(HEAD + ",1,2025-03-09,tea,-2"))) == [("1", "tea", 1), ("2", "tea", 1)]


def test_an_order_that_is_cancelled_later_goes_and_one_paid_later_comes():
    def export(text):
        return table("customer,basket,time,product,status " + text)

    first = export("ann,1,2025-03-01,tea,paid bob,2,2025-03-02,tea,paid bob,3,2025-03-02,jam,failed")
    later = export("ann,1,2025-03-01,tea,cancelled bob,3,2025-03-02,jam,paid ann,4,2025-03-03,jam,paid")
    assert [basket for basket, *_ in held(in_turn(first, later))] == ["2", "3", "4"]
    assert [basket for basket, *_ in held(in_turn(first, later.head(1), first))] == ["2"]


def test_two_stores_with_the_same_receipt_numbers_stay_apart():
    head = "store,basket,time,product "
    north, south = (table(head + f"{store},1,2025-03-01,tea {store},2,2025-03-01,jam") for store in "NS")
    assert in_turn(north, south, north, south).n_baskets == 4


def test_a_changed_customer_id_or_lost_seconds_make_no_second_basket():
    first = table(HEAD + "ann,1,2025-03-01T10:00:41,tea,1 bob,2,2025-03-01T11:00:59,jam,1")
    again = table(HEAD + "anne,1,2025-03-01T10:00:00,tea,1 bob,2,2025-03-01T11:00:00,jam,1")
    assert held(in_turn(first, again)) == held(in_turn(again, first)) == held(bk.read(first))


def test_files_with_a_basket_on_each_line(tmp_path):
    lines = ["tea,jam", "milk", "tea,milk,oats", "jam,oats", "milk,oats,tea", "milk", "jam", "oats,tea", "jam,milk"]
    for name, some in {"a": lines[:4], "b": lines[4:7], "longer": lines[4:]}.items():
        (tmp_path / name).write_text("\n".join(some))
    data = in_turn(*(tmp_path / name for name in ("a", "b", "b", "longer", "a")), layout="baskets")
    assert sorted(purchases(data)["product"]) == sorted("".join(sorted(line.split(","))) for line in lines)


def test_rows_that_list_their_products_are_known_by_what_they_hold():
    rows = pl.DataFrame(
        {"customer": [f"c{n % 4}" for n in range(14)], "date": [START + timedelta(n) for n in range(14)]}
    )
    rows = rows.with_columns(items=pl.Series([f"tea, p{n % 3}" for n in range(13)] + ["tea"]))
    assert_frame_equal(purchases(in_turn(rows[:10], rows[8:13], rows[13:], rows)), purchases(bk.read(rows)))


def test_events_and_ratings_count_once_and_need_no_purchase():
    random = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "customer": random.choice(list("abcde"), 300),
            "product": random.choice(list("uvwxyz"), 300),
            "time": [START + timedelta(hours=n // 2) for n in range(300)],
            "event": np.where(np.arange(300) > 250, "pv", random.choice(["pv", "cart", "buy", "stars"], 300)),
        }
    ).with_columns(rating=pl.when(event="stars").then(pl.int_range(pl.len()) % 5 + 1))
    options = {"events": {"stars": "rating"}}
    data = in_turn(log[:100], log[60:200], log[60:200], log[200:260], log[260:], log, **options)
    assert_frame_equal(events(data), events(bk.read(log, **options)))
    assert_frame_equal(purchases(data), purchases(bk.read(log, **options)))


def test_a_new_rating_replaces_one_without_a_time():
    head = "customer,product,rating "
    data = in_turn(table(head + "ann,tea,5 bob,tea,4"), table(head + "ann,tea,2"))
    assert events(data).select("customer", "rating").rows() == [("ann", 2), ("bob", 4)]


def test_names_follow_the_latest_sales_but_not_a_clerks_remark():
    head = "customer,time,product,name,price "
    first = table(head + "a,2025-03-01,1,Tea,2 a,2025-03-01,2,Jam,2 a,2025-03-01,3,,2")
    later = table(
        head + "a,2025-03-02,1,Green_tea,2 a,2025-03-02,2,Found,0 b,2025-03-02,2,Jam,2 a,2025-03-02,3,Postage,2"
    )
    products = in_turn(first, later, first).products
    assert products.select("name", "merchandise").rows() == [("Green_tea", True), ("Jam", True), ("Postage", False)]


def test_side_tables_are_read_again_and_keep_their_types(tmp_path):
    products, customers = tmp_path / "p.csv", tmp_path / "c.csv"
    products.write_text("product,name,in_stock\ntea,Tea,yes\njam,Jam,no\nold,Old,no\n")
    customers.write_text("customer,age,email\nann,31,ann@example.com\nbob,40,bob@example.com\n")
    data = bk.read(FIRST, products=products, customers=customers)
    products.write_text("product,name,in_stock\ntea,Black tea,no\njam,Jam,yes\nbun,Bun,yes\n")
    customers.write_text("customer,age,email\nann,32,\nal,unknown,al@example.com\n")
    later = table(HEAD + "cy,3,2025-03-03,egg,1")
    data = take_in(data, later).data
    expected = [("Jam", True), ("Old", False), ("Black tea", False), ("Bun", True), ("egg", True)]
    assert data.products.select("name", "in_stock").rows() == expected
    people = [("ann", 32, None), ("bob", 40, "bob@example.com"), ("al", None, "al@example.com"), ("cy", None, None)]
    assert data.customers.rows() == people
    products.unlink()
    assert not take_in(data, later).has_news


def test_merchandise_is_judged_on_the_whole_catalogue_and_flags_are_remembered():
    head = "customer,product,name "
    first = table(head + " ".join(f"a,{n},Unknown" for n in range(5)) + " a,7,Postage a,8,Mug")
    data = in_turn(
        first, table(head + "b,1,Unknown b,6,Unknown b,7,Postage b,9,Freight"), merchandise=["7"], not_merchandise=["8"]
    )
    assert data.products.filter(~pl.col("merchandise"))["product"].to_list() == ["8", "9"]
    overruled = take_in(data, table(head + "b,1,Unknown"), merchandise=["8"]).data
    assert overruled.products.filter(~pl.col("merchandise"))["product"].to_list() == ["9"]


@pytest.mark.parametrize(("first", "month"), [("25/02/2025", 4), ("02/25/2025", 3)])
def test_a_small_file_is_read_as_the_first_was(first, month, tmp_path):
    head = "Wer;Wann;Was;Menge;name;Laden\n"
    rows = "".join(f"k{n % 5};{first};p{n % 4};0,5;Person {n % 5};Süd\n" for n in range(20))
    (tmp_path / "year.csv").write_text(head + rows, encoding="cp850")
    (tmp_path / "night.csv").write_text(head + "k9;03/04/2025;p9;1,250;Person 9;Süd\n", encoding="cp850")
    columns = {"customer": "Wer", "time": "Wann", "product": "Was", "quantity": "Menge"}
    data = in_turn(
        tmp_path / "year.csv", tmp_path / "night.csv", columns=columns, encoding="cp850", trip_columns=["Laden"]
    )
    row = data.to_frame().filter(customer="k9").row(0, named=True)
    assert (row["time"].month, row["quantity"], row["Laden"], data.products["name"][-1]) == (month, 1.25, "Süd", "p9")


def test_a_line_total_stays_one_in_a_file_too_small_to_show_it():
    head = "customer,time,product,quantity,price "
    first = table(head + " ".join(f"c{n},2025-03-01,tea,{n},{2 * n}" for n in range(1, 6)))
    data = in_turn(first, table(head + "c9,2025-03-02,tea,4,8"))
    assert data.to_frame().filter(customer="c9")["amount"].to_list() == [8]


def test_an_export_of_another_shape_and_then_the_first_shape_again():
    head = "Who,Bill,When,What "
    columns = {"customer": "Who", "basket": "Bill", "time": "When", "product": "What"}
    other = table("customer_id,order_id,order_date,sku ann,1,2025-03-01,tea bob,2,2025-03-02,jam")
    exports = table(head + "ann,1,01.03.25,tea"), other, table(head + "bob,2,02.03.25,jam cy,3,03.03.25,jam")
    data = in_turn(*exports, columns=columns, date_format="%d.%m.%y")
    assert held(data) == [("1", "tea", 1), ("2", "jam", 1), ("3", "jam", 1)]


def test_a_lone_guest_and_a_line_without_its_sku_are_who_they_were():
    head = "customer_id,email,order_id,sku,product_name "
    first = table(head + "0,a@example.com,1,T1,Tea 0,b@example.com,2,J1,Jam")
    data = in_turn(first, table(head + "0,a@example.com,3,,Tea 0,a@example.com,3,J1,Jam"))
    assert (data.n_baskets, data.n_customers, data.products["product"].to_list()) == (3, 2, ["J1", "T1"])


def test_basket_ids_that_the_first_export_lacked_are_passed_over():
    assert not take_in(bk.read(FIRST.drop("basket")), FIRST).has_news


def test_a_day_without_sales_changes_nothing(tmp_path):
    (tmp_path / "closed.csv").write_text(HEAD.strip() + "\n")
    assert not take_in(bk.read(FIRST), tmp_path / "closed.csv").has_news


PADDED = table(HEAD + " ".join(f"00{n},{n},2025-03-01,p{n},1" for n in range(1, 30)))
COUNTED = table("customer,basket,visit_number,product " + " ".join(f"c{n % 9},{n},{n // 9},p{n}" for n in range(27)))


@pytest.mark.parametrize(
    ("first", "later", "cure"),
    [
        (FIRST, FIRST.drop("basket"), "--column basket=NAME"),
        (FIRST, FIRST.drop("customer"), "--column customer=NAME"),
        (FIRST, FIRST.drop("quantity"), "--column quantity=NAME"),
        (FIRST, FIRST.drop("time"), "has no times"),
        (FIRST, FIRST.with_columns(product=None), "No row"),
        (PADDED, PADDED.cast({"customer": int}), "leading zeros"),
        (PADDED.with_columns(product=pl.lit("tea")), PADDED, "none of the products"),
        (COUNTED, COUNTED.with_columns(basket="x" + pl.col("basket")), "start again"),
    ],
    ids=["basket", "customer", "quantity", "time", "product", "zeros", "another shop", "a fresh count"],
)
def test_what_would_count_twice_or_wrongly_is_refused(first, later, cure):
    data = bk.read(first, columns={"time": "visit_number"} if first is COUNTED else {})
    with pytest.raises(bk.BasketryError, match=cure):
        take_in(data, later)
