"""Writing a result table to a file. Text in a CSV or Excel file can never start a formula."""

from __future__ import annotations

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from basketry.errors import BasketryError
from basketry.storage.files import explaining_failure, is_unicode, replacing, require_writable

if TYPE_CHECKING:
    import polars as pl

EXCEL_ROWS = 1_048_575
FORMULA = r"^([\s\x00-\x1f\u{feff}]*[=+\-@＝＋－＠]|[\t\r\n])"
PLAIN_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def require_target(path: Path) -> None:
    """Refuse a file that `write_table` could not write, before any work is done."""
    if path.suffix.lower() not in WRITERS:
        raise BasketryError(f"{path} has no ending that names a format: use one of {', '.join(WRITERS)}.")
    with explaining_failure(path):
        if path.is_dir():
            raise BasketryError(f"{path} is a folder: give the name of a file.")
        require_writable(path.parent)


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write the format that the file's ending names. An earlier file stays until the new one is whole."""
    write_parts([table], path)


def write_parts(parts: Iterable[pl.DataFrame], path: Path) -> None:
    """The same for a table that comes in parts. For CSV and Parquet, only one is in memory at a time."""
    require_target(path)
    with explaining_failure(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.resolve()) as draft:
            WRITERS[path.suffix.lower()](parts, draft)


def _csv(parts: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for number, part in enumerate(parts):
            # All text is quoted, so that a spreadsheet set to another separator finds no new cell inside it.
            _defused(part).write_csv(file, include_header=not number, quote_style="non_numeric")


def _defused(table: pl.DataFrame) -> pl.DataFrame:
    import polars as pl
    import polars.selectors as cs

    def defuse(text: pl.Expr) -> pl.Expr:
        risky = text.str.contains(FORMULA) & ~text.str.contains(PLAIN_NUMBER)
        return pl.when(risky).then(text.str.replace("^", "'")).otherwise(text)

    texts = cs.expand_selector(table, cs.string() | cs.categorical() | cs.enum())
    table = table.with_columns(defuse(pl.nth(table.get_column_index(name)).cast(pl.String)) for name in texts)
    table.columns = pl.select(defuse(pl.lit(pl.Series(table.columns, dtype=pl.String)))).to_series().to_list()
    return table


def _parquet(parts: Iterable[pl.DataFrame], path: Path) -> None:
    import polars as pl

    with TemporaryDirectory(".tmp", ".basketry-", path.parent) as folder:
        files: list[Path] = []
        for part in parts:
            files.append(Path(folder, str(len(files))))
            with files[-1].open("wb") as file:  # Polars takes no path that is not UTF-8.
                part.write_parquet(file)
        if len(files) == 1:
            files[0].rename(path)
            return
        sources: Any = files if is_unicode(path) else [one.read_bytes() for one in files]
        with path.open("wb") as file:
            pl.scan_parquet(sources, glob=False).sink_parquet(file)


def _json(parts: Iterable[pl.DataFrame], path: Path) -> None:
    import polars as pl

    with path.open("wb") as file:
        pl.concat(parts).write_json(file)


def _excel(parts: Iterable[pl.DataFrame], path: Path) -> None:
    import polars as pl
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    if len(table := pl.concat(parts)) > EXCEL_ROWS:
        raise BasketryError(f"{len(table):,} rows are more than an Excel sheet holds: write a .csv or .parquet file.")
    content = BytesIO()
    options = {"in_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}
    with Workbook(content, options) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
        for number, row in enumerate(table.fill_nan(None).iter_rows(), 1):
            sheet.write_row(number, 0, row)
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    path.write_bytes(content.getbuffer())


WRITERS = {".csv": _csv, ".parquet": _parquet, ".json": _json, ".xlsx": _excel}
