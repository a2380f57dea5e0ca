"""A basket on each line, or on each row of a table."""

import gzip
import random
import shutil

import polars as pl
import pytest

from basketry import BasketryError, read
from tests.shared import shared

NAMES = ["whole milk", "rolls/buns", "soda", "NA", "yogurt", "crème fraîche", "beef", "tea"]
rng = random.Random(0)
BASKETS = [rng.sample(NAMES, rng.randint(1, 5)) for _ in range(40)]
TABLED = [[name for name in basket if name != "NA"] or ["tea"] for basket in BASKETS]


def baskets(data):
    return sorted(sorted(one) for one in data.to_frame().group_by("basket").agg("product")["product"].to_list())


def tidy(lists):
    return sorted(sorted(map(str, one)) for one in lists)


def text(lists, mark=",", end="\n"):
    return "".join(mark.join(map(str, one)) + end for one in lists)


PADDED = [one + [""] * (5 - len(one)) for one in BASKETS]
SAVED = {
    "commas": text(BASKETS),
    "spaces around": text(BASKETS, " , ", " \r\n"),
    "semicolons in cp1252": text(BASKETS, ";").encode("cp1252"),
    "tabs in UTF-16": text(BASKETS, "\t").encode("utf-16"),
    "quoted": text([[f'"{name}"' for name in one] for one in BASKETS]),
    "gzipped": gzip.compress(text(BASKETS).encode(), mtime=0),
    "padded by a spreadsheet": text(PADDED),
    "numbered columns": text([range(5), *PADDED]),
    "named columns": text([[f"Item {number}" for number in range(1, 6)], *PADDED]),
    "no-break spaces": text(BASKETS).replace(" ", "\xa0", 1),
    "numbered lines": text([f"T{number}", *one] for number, one in enumerate(BASKETS)),
}


@pytest.mark.parametrize("form", SAVED)
def test_lines_of_names(save, form):
    data = read(save(SAVED[form]))
    assert baskets(data) == tidy(BASKETS)
    assert (data.audit.rows, data.n_customers, data.clock.has_order) == (40, 0, False)


@pytest.mark.parametrize("sizes", [(1, 9), (6, 6)])
def test_fimi_sets(save, sizes):
    draw = random.Random(1)
    lists = [sorted(draw.sample(range(30), draw.randint(*sizes))) for _ in range(50)]
    data = read(save("# a comment\n" + text(lists, " ", " \n") + "\n", "retail.dat"))
    assert baskets(data) == tidy(lists)
    assert (data.audit.lines, data.audit.dropped) == (50, {"comment": 1, "empty row": 1})


@pytest.mark.parametrize("top", ["Baskets of May,,\n,,\n", "sep=,\n", "Items\n"])
def test_a_title_is_no_basket(save, top):
    data = read(save(top + text(BASKETS)))
    assert (baskets(data), data.audit.rows) == (tidy(BASKETS), 40 + top.count("\n"))


def test_a_folder_or_archive_of_one_such_file(save, tmp_path):
    (tmp_path / "in").mkdir()
    save(text(BASKETS), "in/groceries.csv")
    for source in (tmp_path / "in", shutil.make_archive(tmp_path / "groceries", "zip", tmp_path / "in")):
        assert baskets(read(source)) == tidy(BASKETS)


def test_the_user_settles_what_could_be_a_table(save):
    path = save("a,b\nc,d\n")
    with pytest.raises(BasketryError, match="--layout baskets"):
        read(path)
    assert baskets(read(path, layout="baskets")) == [["a", "b"], ["c", "d"]]
    with pytest.raises(BasketryError, match="known as the product"):
        read(save(text(BASKETS)), layout="long")
    pl.DataFrame({"a": ["b"]}).write_parquet(path)
    with pytest.raises(BasketryError, match="no text file"):
        read(path, layout="baskets")


ROWS = {
    "columns": {f"Item {at + 1}": [(one + [None] * 5)[at] for one in TABLED] for at in range(5)},
    "a cell": {"Items": [", ".join(one) for one in TABLED]},
    "a cell called product": {"Product": [", ".join(one) for one in TABLED]},
    "brackets": {"Product": [str(one) for one in TABLED]},
    "ticks": {name: [name in one for one in TABLED] for name in NAMES} | {"remark": ["fine"] * 40},
}


@pytest.mark.parametrize("form", ROWS)
def test_a_row_for_each_basket(save, form):
    frame = pl.DataFrame({"order_id": range(40), "customer": [f"c{n % 7}" for n in range(40)], **ROWS[form]})
    for source in (frame, save("Baskets of May\n\n" + frame.write_csv())):
        data = read(source)
        assert baskets(data) == tidy(TABLED)
        assert (data.audit.rows, data.n_customers) == (40, 7)


@pytest.mark.parametrize("title", ["Items", "Product"])
def test_a_comma_in_a_name_makes_no_list(parse, title):
    data = parse(f"order,{title}", '1,"Cheese, mild"', "1,Tea", "2,Jam", "3,Bread", "4,Tea")
    assert data.products["product"].to_list() == ["Bread", "Cheese, mild", "Jam", "Tea"]


def test_groceries():
    data = read(shared("groceries/groceries.csv"))
    assert (data.audit.lines, data.n_baskets, data.n_products, data.n_purchases) == (9_835, 9_835, 169, 43_367)
