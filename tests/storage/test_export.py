import csv
import zipfile
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from basketry.errors import BasketryError
from basketry.storage import export
from basketry.storage.export import write_table

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "-1+1", "＝1"]
HARMLESS = ["007", "-5", "Milk", "a;=1", 'say "hi", then\nleave', "{=1}"]


@pytest.fixture
def table():
    names = FORMULAS + HARMLESS
    return pl.DataFrame({"=name": names, "score": [-0.5] * len(names), "day": [date(2025, 1, 2)] * len(names)})


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_csv_text_cannot_start_a_formula_and_the_rest_is_unchanged(table, tmp_path, kind):
    write_table(table.cast({"=name": kind}), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "score", "day"]
    assert rows == [[name, "-0.5", "2025-01-02"] for name in [f"'{text}" for text in FORMULAS] + HARMLESS]


def test_excel_holds_text_as_text(table, tmp_path):
    write_table(table.with_columns(link=pl.lit("https://example.com"), gap=float("nan")), tmp_path / "a.XLSX")
    with zipfile.ZipFile(tmp_path / "a.XLSX") as book:
        sheet, strings = (book.read(f"xl/{name}.xml").decode() for name in ("worksheets/sheet1", "sharedStrings"))
    assert "<f" not in sheet
    assert "hyperlink" not in sheet
    assert sheet.count("<v>-0.5</v>") == len(table)
    assert all(f">{text}<" in strings for text in ("=1+1", "{=1}", "007", "=name"))


def test_parquet_and_json_are_exact(table, tmp_path):
    write_table(table, tmp_path / "new" / "a.parquet")
    write_table(table, tmp_path / "a.json")
    assert_frame_equal(pl.read_parquet(tmp_path / "new" / "a.parquet"), table)
    assert_frame_equal(pl.read_json(tmp_path / "a.json", schema=table.schema), table)


def test_a_refused_table_leaves_the_earlier_file(table, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "EXCEL_ROWS", 3)
    (tmp_path / "a.xlsx").write_text("earlier")
    with pytest.raises(BasketryError, match="more than an Excel sheet holds"):
        write_table(table, tmp_path / "a.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_private_file_stays_private(table, tmp_path):
    (tmp_path / "a.csv").touch(0o600)
    write_table(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").stat().st_mode & 0o077 == 0
