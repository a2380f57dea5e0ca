"""One shop, written as each of the exports in exports.toml, is read as that shop with no flag."""

import random
import shutil
import tomllib
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from basketry import BasketryError, read

SHAPES = tomllib.loads(Path(__file__).with_name("exports.toml").read_text(encoding="utf-8"))
NAMES = ["Bread", "Coffee", "Tea", "Cake", "Scone", "Jam", "Soup", "Muffin", "Juice", "Cookies", "Toast", "Brownie"]


def make_lines():
    rng, lines = random.Random(1), []
    for number in range(60):
        time = datetime(2021, 1, 1, 9) + timedelta(days=2 * number, seconds=rng.randrange(30_000))
        unix = int((time - datetime(1970, 1, 1)).total_seconds())
        units = {product: rng.randint(1, 3) for product in rng.sample(range(12), rng.randint(1, 4))}
        order = {
            "basket": 1000 + number,
            "customer": 500 + number % 15,
            "total": sum((p + 1.5) * units[p] for p in units),
        }
        order |= {"time": time, "unix": unix, "unix_ms": 1000 * unix, "hhmm": int(f"{time:%H%M}")}
        order |= {"day": 2 * number + 1, "week": number // 3 + 1}
        for place, (product, quantity) in enumerate(units.items(), 1):
            line = {"product": 200 + product, "name": NAMES[product], "category": product % 3, "price": product + 1.5}
            line |= {"quantity": quantity, "amount": quantity * line["price"], "stars": rng.randint(1, 5)}
            lines.append(order | line | {"place": place, "row": len(lines) + 1})
    return lines


LINES = make_lines()


def write(shape, path):
    path.mkdir()
    for name, table in SHAPES[shape]["files"].items():
        lines = {line[table["by"]]: line for line in LINES}.values() if "by" in table else LINES
        rows = [row.format(**line) for line in lines for row in table["rows"]]
        (path / name).write_text("\n".join([table["header"], *rows]).lstrip() + "\n", encoding="utf-8")
    return path


def sizes(ids):
    return sorted(Counter(ids).values())


@pytest.mark.parametrize("shape", SHAPES)
def test_an_export_is_read_as_the_shop(shape, tmp_path):
    data, has = read(write(shape, tmp_path / shape)), SHAPES[shape]["has"]
    frame = data.to_frame()
    assert data.clock.has_gaps
    for role in ["basket", "product"] + ["customer"] * ("customers" in has):
        assert sizes(frame[role]) == sizes(line[role] for line in LINES)
    if "quantities" in has:
        assert frame["quantity"].sum() == sum(line["quantity"] for line in LINES)
    if "money" in has:
        assert frame["amount"].sum() == sum(line["amount"] for line in LINES)
    assert (len(data.events) >= len(LINES)) == ("events" in has)
    assert (data.events["customer"] >= 0).all()


@pytest.mark.parametrize("shape", ["h-and-m", "movielens", "northwind", "ids-and-skus", "dunnhumby"])
def test_a_zipped_folder_brings_its_catalogue(shape, tmp_path):
    write(shape, tmp_path / shape)
    data = read(shutil.make_archive(tmp_path / "download", "zip", tmp_path, shape))
    assert data.audit.source == "download.zip"
    assert all(name.startswith(known) for name, known in zip(data.products["name"], NAMES, strict=True))


def test_the_complete_journey_has_demographics_and_times_of_day(tmp_path):
    data = read(write("dunnhumby", tmp_path / "journey"))
    assert data.customers["INCOME_DESC"].to_list() == ["35-49K"] * 15
    assert data.products.select("name", "category").row(0) == ("Bread, 22 lb", "CAT0")
    first = data.to_frame().filter(basket="1000")["time"][0]
    assert first == LINES[0]["time"].hour * 3600 + LINES[0]["time"].minute * 60


def test_sales_beside_another_months_are_not_a_set_of_related_tables(folder):
    data = read(folder(sales="order_id,sku / 1,a", sales_february="order_id,sku / 2,b"))
    assert data.n_baskets == 2


def test_lines_and_orders_need_a_common_id(folder):
    with pytest.raises(BasketryError, match="share no order id"):
        read(folder(order_items="order_id,sku / 1,a", orders="number,customer / 1,c"))
    for orders in "order_id,customer", "order_id,customer / 2,c":
        with pytest.raises(BasketryError, match=r"No order of order_items\.csv is in orders\.csv"):
            read(folder(order_items="order_id,sku / 1,a", orders=orders))


def test_an_order_id_on_its_first_line_only_holds_for_the_lines_below(parse, bought):
    rows = ["order,customer,date,sku", "1,c1,2024-01-30,a", ",,,b", "2,c2,2024-01-31,a", ",,,c", ",,,Total"]
    data = parse(*rows)
    assert bought(data, "basket", "customer", "product") == [
        ("1", "c1", "a"), ("1", "c1", "b"), ("2", "c2", "a"), ("2", "c2", "c"),
    ]  # fmt: skip
    assert parse(*rows, "2,c2,2024-01-31,d").audit.dropped == {"total": 1, "no time": 2}


def test_guests_who_are_all_customer_0_are_told_apart(parse, bought):
    rows = ["order_id,customer_id,billing_email,sku", "1,7,a@example.com,a", "2,0,B@example.com,a", "3,0,,a"]
    assert bought(parse(*rows), "customer") == [("0",), ("0",), ("7",)]
    data = parse(*rows, "4,0,c@example.com,a")
    assert bought(data, "customer") == [("7",), ("b@example.com",), ("c@example.com",), (None,)]


@pytest.mark.parametrize("mark", [",", "\t", "::"])
def test_a_table_without_a_header_is_read_by_numbers(save, bought, mark):
    rows = [[7, 7, 4, 964982703], [7, 2, 5, 964982931], [8, 2, 3, 974982931]]
    text = "".join(mark.join(map(str, row)) + "\n" for row in rows)
    with pytest.raises(BasketryError, match=r"no header.*--column customer=1.*4 is '964982703'"):
        read(save(text))
    columns = {"customer": 1, "product": 2, "rating": 3, "time": 4}
    data = read(save(text), columns=columns)
    assert bought(data, "customer", "product") == [("7", "2"), ("7", "7"), ("8", "2")]
    assert sorted(data.events["rating"]) == [3, 4, 5]
    with pytest.raises(BasketryError, match="Line 4 of"):
        read(save(text + f"9{mark}1\n"), columns=columns)


def test_a_header_is_never_read_as_a_row(parse):
    with pytest.raises(BasketryError, match="no column '1'"):
        parse("wer,was", "c1,a", columns={"customer": 1, "product": 2})
    assert parse("0,1", "c1,a", columns={"customer": "0", "product": "1"}).audit.rows == 1
    assert parse("wer,was,2024", "c1,a,3", columns={"customer": "wer", "product": "was"}).audit.rows == 1
