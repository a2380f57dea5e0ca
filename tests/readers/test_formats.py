"""Workbooks, JSON Lines, folders and archives give what the plain CSV gives, or a message that names the cause."""

import gc
import gzip
import json
import tempfile
import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from basketry import BasketryError, read
from basketry.readers.formats import folder, textfile
from tests.readers.whole import read_table

HEADER = ["InvoiceNo", "StockCode", "Quantity", "InvoiceDate", "UnitPrice", "CustomerID"]
ROWS = [
    [1, "007", 2, datetime(2024, 1, 13, 9, 30), 2.55, 17850],
    [1, 7, 1, datetime(2024, 1, 13, 9, 30), 10.5, 17850],
    [2, "85123A", 3, datetime(2024, 2, 1, 18, 5), 1.25, None],
    [3, 7, 1, datetime(2024, 3, 2, 8, 0), 10.5, 12],
    [3, 7, 1, datetime(2024, 3, 2, 8, 0), 10.5, 12],
]


def text(rows, header=HEADER):
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in [header, *rows])


def lines(rows):
    records = [{name: cell for name, cell in zip(HEADER, row, strict=True) if cell is not None} for row in rows]
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


@pytest.fixture
def like_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "plain.csv"
    path.write_text(text(ROWS))

    def check(data):
        assert_frame_equal(data.to_frame(), read(path).to_frame(), check_exact=True)
        return data

    return check


@pytest.fixture
def workbook(tmp_path):
    """Write sheets of rows. A cell may be a pair of a value and its format."""

    def write(name="sales.xlsx", corner=(0, 0), then=None, **sheets):
        with xlsxwriter.Workbook(tmp_path / name, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
            for title, rows in sheets.items():
                sheet = book.add_worksheet(title)
                for down, row in enumerate(rows, corner[0]):
                    for across, cell in enumerate(row, corner[1]):
                        style = book.add_format({"num_format": cell[1]}) if isinstance(cell, tuple) else None
                        sheet.write(down, across, cell[0] if style else cell, style)
            if then:
                then(sheet)
        return tmp_path / name

    return write


@pytest.fixture
def pack(tmp_path):
    def write(members, name="sales.zip"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return tmp_path / name

    return write


def test_a_workbook_as_people_keep_it(workbook, like_csv):
    rows = [["Sales, by line; 2024"], [], HEADER, *ROWS[:2], [], *ROWS[2:], [], ["Exported from the till"]]
    path = workbook("sales.csv", (2, 1), Notes=[["Read me first"]], Empty=[], Data=rows)
    data = like_csv(read(path))
    assert data.audit.dropped == {"empty row": 1}
    assert "passed over: Notes." in data.audit.notes[0]
    like_csv(read(path, date_format="%d/%m/%Y"))


def test_a_bad_cell_is_named_by_its_row(workbook):
    with pytest.raises(BasketryError, match=r"Quantity of sales\.xlsx has 'two' on row 6"):
        read(workbook(corner=(2, 1), Data=[["Title"], HEADER, ROWS[0], [4, 7, "two", *ROWS[0][3:]]]))


def test_the_right_sheet(workbook, like_csv):
    listing = [["StockCode", "Description"], ["007", "Dish"]]
    path = workbook(Catalogue=listing, Sales=[HEADER, *ROWS], People=[["CustomerID", "Age"], [12, 40]])
    data = like_csv(read(path, products=path, customers=f"{path}#people"))
    assert "Dish" in data.products["name"]
    assert data.customers["Age"].to_list() == [40, None]
    like_csv(read(workbook(Jan=[HEADER, *ROWS[:3]], February=[HEADER, *ROWS[2:]])))

    path = workbook(Sales=[HEADER, *ROWS[:3]], Returns=[HEADER, *ROWS[3:]])
    with pytest.raises(BasketryError, match="add --sheet NAME, with one of Sales, Returns"):
        read(path)
    assert read(path, sheet="returns").audit.lines == 2
    like_csv(read(path, sheet="*"))
    with pytest.raises(BasketryError, match="no sheet 'Other': choose from Sales, Returns"):
        read(path, sheet="Other")


def test_cells_are_read_as_they_are_shown(workbook):
    rows = [
        ["basket", "product", "date", "time"],
        ["b1", (418683, "00000000"), date(2024, 1, 2), (time(9, 30), "hh:mm")],
        [None, "1234567890123456789", date(2024, 1, 2), (time(9, 30), "hh:mm")],
        ["b2", 4710085120628, date(2024, 1, 3), (time(0, 5), "hh:mm")],
    ]
    data = read(workbook(corner=(0, 1), Data=rows, then=lambda sheet: sheet.merge_range("B2:B3", "b1")))
    assert data.products["product"].to_list() == ["00418683", "1234567890123456789", "4710085120628"]
    assert data.n_baskets == 2
    assert pl.from_epoch(pl.Series(data.span), "s").to_list() == [
        datetime(2024, 1, 2, 9, 30),
        datetime(2024, 1, 3, 0, 5),
    ]


@pytest.mark.parametrize("ruined", [1234567890123456789, 4.71e12, 4.71009e12, "4.71E+12"])
def test_ids_that_excel_ruined_are_refused(workbook, ruined):
    with pytest.raises(BasketryError, match=r"Column EAN of sales\.xlsx has .* on row 3, an id that was rounded"):
        read(workbook(Data=[["basket", "EAN"], [1, 7], [1, ruined]]))


def test_dates_that_excel_swapped_are_refused(workbook):
    with pytest.raises(BasketryError, match=r"'13/01/2024' on row 3 .* swapped"):
        read(workbook(Data=[["basket", "product", "date"], [1, 7, date(2024, 2, 1)], [2, 7, "13/01/2024"]]))


def test_a_stray_cell_cannot_take_all_memory(workbook):
    with pytest.raises(BasketryError, match="spans 900,000 rows and 16,384 columns"):
        read(workbook(Data=[HEADER, *ROWS], then=lambda sheet: sheet.write("XFD900000", "x")))


def test_an_open_document_sheet(pack):
    def row(*cells):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        return f"<table:table-row>{''.join(map(cell.format, cells))}</table:table-row>"

    sheet = f'<table:table table:name="Data">{row("basket", "product")}{row("1", "007")}</table:table>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    members = {"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": f"<d>{sheet}</d>"}
    assert read(pack(members, "sales.ods")).products["product"].to_list() == ["007"]


@pytest.mark.parametrize("block", [50, 1 << 20])
def test_json_lines(save, like_csv, monkeypatch, block):
    monkeypatch.setattr(textfile, "FIRST_BLOCK", block)
    monkeypatch.setattr(textfile, "BLOCK", block)
    plain = lines([ROWS[2], *ROWS[:2], *ROWS[3:]])
    for content in (
        plain,
        gzip.compress(plain.encode(), mtime=0),
        plain.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        plain.replace("CustomerID", "customerid", 1),
        plain.replace("1.25}", '1.25, "CustomerID": NaN, "tags": ["a"]}'),
        json.dumps([json.loads(line) for line in plain.splitlines()], indent=2),
    ):
        like_csv(read(save(content, "sales.jsonl")))


@pytest.mark.parametrize("extra", ["", ', "at": {"till": 1}'], ids=["flat", "nested"])
def test_json_ids_keep_their_digits(save, extra):
    def ids(*numbers):
        content = "".join(f'{{"basket": 1, "product": {number}{extra}}}\n' for number in numbers)
        return read(save(content, "sales.jsonl")).products["product"].to_list()

    long = ["123456789012345678901234567890123456789012345", "18446744073709551617", "9007199254740993"]
    assert [ids(one) for one in long] == [[one] for one in long]
    assert ids(*long, "17850.0") == sorted([*long, "17850"])
    with pytest.raises(BasketryError, match="on line 2, an id that was rounded"):
        ids(7, "1.2345678901234568e+18")


def test_an_order_gives_a_row_for_each_item(save, bought):
    order = {
        "id": 5,
        "customer": {"id": "c1"},
        "price": 9,
        "items": [{"sku": "a", "price": 2}, {"sku": "b", "price": 7}],
    }
    data = read(save(json.dumps(order), "orders.jsonl"))
    assert data.audit.columns["basket"] == "order.id"
    assert bought(data, "customer", "product", "amount") == [("c1", "a", 2), ("c1", "b", 7)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"InvoiceNo": 4, "Sto', "Line 3 of sales.jsonl is not whole JSON"),
        ("[1, 2]", "Line 3 of sales.jsonl is not a JSON object"),
        ("7", "Line 3 of sales.jsonl is not a JSON object"),
        ('{"InvoiceNo": 4, "StockCode": 7, "Quantity": "two"}', "'two' on line 3"),
        ('{"a":' * 50_000 + "1" + "}" * 50_000, "nested over 20"),
    ],
    ids=lambda value: value[:25],
)
def test_a_broken_json_line_is_named(save, line, message):
    with pytest.raises(BasketryError, match=message):
        read(save(lines(ROWS[:1]) + "\n" + line + "\n" + lines(ROWS[1:]), "sales.jsonl"))


def test_json_below_a_comment_is_not_taken_for_other_text(save):
    with pytest.raises(BasketryError, match=r"Line 1 of sales\.jsonl is not whole JSON"):
        read(save("// exported today\n" + lines(ROWS), "sales.jsonl"))


def test_a_folder_of_mixed_files(tmp_path, save, workbook, like_csv):
    (tmp_path / "later").mkdir()
    save(text([ROWS[0][::-1]], [name.upper() for name in HEADER[::-1]]), "1.csv")
    workbook("2.xlsx", Data=[[*HEADER, "Remark"], ROWS[1]])
    save(lines(ROWS[2:3]).replace("}", ', "CustomerID": ""}'), "3.jsonl")
    frame = pl.DataFrame(ROWS[3:], HEADER, orient="row").with_columns(pl.col("CustomerID").cast(pl.Float64))
    frame.write_parquet(tmp_path / "later" / "4.parquet")
    strays = [".1.csv.swp", "README.txt", "logo.png", "notes.txt", "~$2.xlsx"]
    for name in strays:
        save("Some words, no table", name)
    data = like_csv(read(tmp_path, products=save("StockCode,Description\n7,Lantern\n", "products.csv")))
    assert any(", ".join(strays) in note for note in data.audit.notes)
    with pytest.raises(BasketryError, match=r"products\.csv has other columns \(StockCode, Description\)"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text([ROWS[2], [4, 7, "two", *ROWS[0][3:]]]), "'two' on line 3 of 2.txt"),
        (text(ROWS[2:]) + "4,7\n" + text(ROWS), "Line 5 of 2.txt"),
        (text([row[:-1] for row in ROWS[2:]], HEADER[:-1]), "2.txt has no column CustomerID"),
        (text(ROWS[3:], [*ROWS[2][:-1], 12]), "2.txt has other columns"),
        ("", "2.txt is empty"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_file_of_a_folder_is_named(tmp_path, save, content, message):
    save(text(ROWS[:2]), "1.txt")
    save(content, "2.txt")
    with pytest.raises(BasketryError, match=message):
        read(tmp_path)


def test_overlapping_exports_count_once(tmp_path, save, workbook, like_csv):
    save(text(ROWS[:4]), "a.csv")
    workbook("b.xlsx", Data=[HEADER, *ROWS[2:]])
    save(text(ROWS[:4]), "c (copy).csv")
    data = like_csv(read(tmp_path))
    assert (data.audit.lines, data.audit.dropped) == (5, {"in an earlier file too": 6})
    assert read(tmp_path, columns={"basket": ""}).audit.lines == 5


@pytest.mark.parametrize("header", [["basket", "product"], ["customer", "product"]])
def test_lines_that_agree_by_chance_are_kept(tmp_path, save, header):
    save(text([[1, "milk"], [2, "jam"], [3, "tea"]], header), "north.csv")
    save(text([[1, "milk"], [2, "oats"], [3, "rice"]], header), "south.csv")
    assert read(tmp_path).audit.lines == 6
    save(text([[1, "milk"], [2, "oats"], [3, "rice"]], header), "south (1).csv")
    assert read(tmp_path).audit.lines == 6


def test_an_archive_is_read_as_a_folder_and_leaves_nothing(pack, like_csv, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    members = {"../../1.csv": text(ROWS[:2]), "x/2.jsonl": lines(ROWS[2:]), "__MACOSX/._1.csv": "\0\5"}
    like_csv(read(pack(members), products=pack({"p.csv": "StockCode,name\n7,Lantern\n"}, "products.zip")))
    gc.collect()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["products.zip", "sales.zip", "scratch"]


def test_a_partition_gives_its_column(pack):
    path = pack({"store=N/part-0.csv": "product\na\n", "store=S/part-0.csv": "product\nb\n"})
    assert read_table(path).rows() == [("a", "N"), ("b", "S")]


def test_limits_of_archives_and_folders(pack, save, tmp_path, monkeypatch):
    for extra in ({}, {"[Content_Types].xml": ""}):
        with pytest.raises(BasketryError, match="would unpack to 60 MB"):
            read(pack({"bomb.csv": "1,a\n" * 15_000_000, **extra}))
    inner = pack({"1.csv": text(ROWS)}).read_bytes()
    with pytest.raises(BasketryError, match="an archive within an archive"):
        read(pack({"inner.zip": inner}))
    for broken in (inner[:-30], b"\xd0\xcf\x11\xe0 and no more", pack({"[Content_Types].xml": ""}).read_bytes()):
        with pytest.raises(BasketryError, match="damaged"):
            read(save(broken))
    monkeypatch.setattr(folder, "MAX_FILES", 1)
    with pytest.raises(BasketryError, match="holds more than"):
        read(tmp_path)
