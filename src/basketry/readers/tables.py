"""The one forgiving way to open a table, whatever it is kept in."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.column import load
from basketry.readers.delimited import open_delimited
from basketry.readers.frames import FRAME, open_pandas, open_parquet, open_polars
from basketry.readers.table import Table

OTHER_FORMATS = {b"PK\x03\x04": "a workbook or a zip archive", b"\xd0\xcf\x11\xe0": "a workbook", b"%PDF": "a PDF"}


def open_table(source: Any, encoding: str | None = None, frame_name: str = FRAME) -> Table:
    """Open a path or a frame. A file's first bytes say what it is, not its name."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return open_polars(source, frame_name)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return open_pandas(source, frame_name)
    if not isinstance(source, str | os.PathLike):
        raise BasketryError(f"A {type(source).__name__} is not a table: give a path, or a polars or pandas frame.")
    if "://" in str(source):
        raise BasketryError("The input is a URL: save the table as CSV or Parquet, and give its path.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on a file named "~$sales.csv")
    start = _first_bytes(path)
    if start == b"PAR1":
        return open_parquet(path)
    if start in OTHER_FORMATS:
        raise BasketryError(f"{path.name} is {OTHER_FORMATS[start]}: save the table as CSV or Parquet.")
    return open_delimited(path, encoding)


def read_table(source: Any, *, encoding: str | None = None) -> pl.DataFrame:
    """Read a small table whole, from delimited text, Parquet or a frame.

    Text stays text, without stray spaces, so that ids keep their spelling. Empty cells are null, and empty rows
    are left out. To parse ids, numbers or times with messages that name the line, use `open_table`, `column.load`
    and the parsers beside it.
    """
    table = open_table(source, encoding)
    frame = pl.DataFrame(
        {
            name: (column.text() if column.values.dtype == pl.String else column.values).gather(column.codes)
            for name, column in load(table, table.header).items()
        }
    )
    return frame.filter(pl.any_horizontal(pl.all().is_not_null())) if frame.width else frame


def _first_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "a pipe or a device"
            raise BasketryError(f"{path} is {kind}: give the path of a CSV or Parquet file.")
        with path.open("rb") as file:
            start = file.read(4)
    except FileNotFoundError:
        raise BasketryError(f"There is no file {path}: check the path.") from None
    except OSError as error:
        raise BasketryError(f"{path} cannot be opened ({error.strerror}): check its path and permissions.") from None
    if not start:
        raise BasketryError(f"{path.name} is empty: give a table with a header and rows.")
    return start
