"""A file as people save it gives the same result as the clean one, or a message that names the cause."""

import csv
import gzip
import io
import random

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from basketry import BasketryError, read
from basketry.readers.columns import table
from basketry.readers.formats import textfile
from tests.readers.whole import read_table

CLEAN = """\
InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,007,Crème brûlée dish,2,2024-01-13 09:30:00,2.55,c1
1,7,Lantern,1,2024-01-13 09:30:00,10.5,c1
2,7,Lantern,3,2024-02-01 18:05:00,10.5,
"""
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "semicolons and decimal commas": EUROPEAN,
    "a separator hint": "sep=;\n" + EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode("cp1252"), mtime=0),
    "capitals": "\n".join([HEADER.upper(), *ROWS]),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + row.replace(",", '","') + '"\n' for row in [HEADER, *ROWS]),
    "spaces around quotes": "".join('"' + row.replace(",", '" , "') + '"\n' for row in [HEADER, *ROWS]),
    "empty rows": "\n\n".join(["", HEADER, ",,,,,,", *ROWS, "  "]),
    "a title": "Sales report, January\nExported 2024-03-01\n\n" + CLEAN,
    "a padded title": "Sales report,,,,,,\n,,,,,,\n" + CLEAN,
    "a total": CLEAN + "Total,,,6,,,\n",
    "a total under the products": CLEAN + ",Total,,6,,,\n",
    "a footer": CLEAN + "\n(3 rows affected)\n",
    "pasted files": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "trailing separators": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "a quoted line break": CLEAN.replace("Crème brûlée dish", '"Crème brûlée\ndish"'),
}


def assert_same(data, other):
    assert_frame_equal(data.to_frame(), other.to_frame(), check_exact=True)
    assert_frame_equal(data.products, other.products)


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_reads_like_the_clean_file(save, form):
    clean = read(save(CLEAN))
    assert clean.products.select("product", "name").rows() == [("007", "Crème brûlée dish"), ("7", "Lantern")]
    assert_same(read(save(SAVED[form], "other.txt")), clean)


def test_parquet_and_frames_read_like_text(save, tmp_path):
    path = save(CLEAN)
    frame = pl.read_csv(path, schema_overrides={"StockCode": pl.String}, try_parse_dates=True)
    frame.write_parquet(tmp_path / "[2024].parquet")
    pandas = pd.read_csv(path, dtype={"StockCode": str}, parse_dates=["InvoiceDate"]).astype({"StockCode": "category"})
    coded = frame.with_columns(pl.col("StockCode").cast(pl.Categorical), pl.col("UnitPrice").cast(pl.Decimal(9, 2)))
    indexed = pandas.astype(object).set_index("InvoiceNo")
    for source in (frame, frame.lazy(), coded, pandas, indexed, tmp_path / "[2024].parquet"):
        assert_same(read(source), read(path))


@pytest.mark.parametrize("seed", range(12))
def test_cells_survive_any_cut_into_blocks(save, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(textfile, "FIRST_BLOCK", 40)
    monkeypatch.setattr(textfile, "BLOCK", rng.randint(1, 200))
    cells = ["x", "", "é", "a,b", 'a "b" c', "a\nb", "0"]
    rows = [[str(number), rng.choice(cells), rng.choice(cells)] for number in range(60)]
    text = io.StringIO()
    csv.writer(text, lineterminator=rng.choice(["\n", "\r\n"])).writerows([["product", "name", "brand"], *rows])
    stray = '60,12" pizza,x\n61,9" pizza,x\n' if seed % 2 else ""
    rows += [row.split(",") for row in stray.splitlines()]
    path = save((text.getvalue() + stray).encode(["utf-8", "cp1252", "utf-16"][seed % 3]))
    assert read_table(path).fill_null("").rows() == [tuple(row) for row in rows]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3,7,Lantern, white,1,2024-02-01,1.5,c1", "Line 6 of sales.csv has 8 cells where the header has 7"),
        ("3,7,1,2024-02-01,1.5,c1", "Line 6 of sales.csv has 6 cells"),
        ("something went wrong", "Line 6 of sales.csv has 1 cell"),
        ('3,7,"Lantern,1,2024-02-01,1.5,c1', "Line 6 of sales.csv has an unclosed quote"),
        ("3,7,Lantern,two,2024-02-01,1.5,c1", "Quantity of sales.csv has 'two' on line 6"),
        ("3,7,Lantern,1,2024-02-30,1.5,c1", "InvoiceDate of sales.csv has '2024-02-30' on line 6"),
        (f"3,7,{'x' * 100_001},1,2024-02-01,1.5,c1", "line 6, with over 100,000 characters"),
        (f"3,7,{'x' * 200_001},1,2024-02-01,1.5,c1", "[Ll]ine 6.* 100,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_row_is_named_by_its_line(parse, row, message):
    with pytest.raises(BasketryError, match=message):
        parse("Title", HEADER, '1,7,"Two\nlines",1,2024-01-13,1.5,c1', "", row, ROWS[1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no header"),
        (HEADER, "no rows"),
        (CLEAN + "3,7,Lant", "Line 5"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "cut short"),
        (b"PAR1 and no more", "cannot be read"),
        (b"PK\x03\x04", "workbook"),
        (bytes(range(256)) * 9, "text"),
        (",".join(["x"] * 2_001), "at most 2,000"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_file_that_is_no_table_is_refused(save, content, message):
    with pytest.raises(BasketryError, match=message):
        read(save(content))


def test_a_source_that_is_no_file_is_refused(tmp_path):
    for source, message in [(tmp_path / "no.csv", "no file"), (tmp_path, "holds no table"), ([1], "not a table")]:
        with pytest.raises(BasketryError, match=message):
            read(source)


def test_limits_of_size(save, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    with pytest.raises(BasketryError, match="more than 2 rows"):
        read(save(CLEAN))
    with pytest.raises(BasketryError, match="a line of over 16 MB"):
        read(save(gzip.compress(b"x" * 20_000_000, 1)))


def test_another_encoding_can_be_named(save):
    data = read(save("basket,product\n1,Žluťoučký\n".encode("cp1250")), encoding="cp1250")
    assert data.products["product"].to_list() == ["Žluťoučký"]


def test_read_table_keeps_spellings(save):
    assert read_table(save("Offers\n\nproduct; note\n007; a \n;\nNA;\n")).rows() == [("007", "a"), ("NA", None)]
    assert read_table(save("customer\n007\n7\n")).to_dict(as_series=False) == {"customer": ["007", "7"]}


def test_a_side_table_loses_its_total_and_its_unnamed_empty_column(parse, save):
    people = save("customer,age,*,\nc1,30,a\0b,\nTotal,30,,\n", "people.csv")
    assert parse("customer,product", "c1,a", customers=people).customers.rows() == [("c1", 30, "a\0b")]


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_column_of_lists_is_refused(frame):
    with pytest.raises(BasketryError, match="Column product of the data frame holds lists"):
        read(frame({"basket": [1], "product": [["a", "b"]]}))
