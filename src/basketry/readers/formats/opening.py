"""The one forgiving way to open a table, whatever it is kept in."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.table import CodedRows, Table
from basketry.readers.formats.archive import is_workbook, unpack
from basketry.readers.formats.delimited import open_delimited
from basketry.readers.formats.excel import open_workbook
from basketry.readers.formats.folder import open_folder
from basketry.readers.formats.frames import FRAME, open_pandas, open_parquet, open_polars
from basketry.readers.formats.jsonl import open_json
from basketry.readers.formats.postgres import open_postgres
from basketry.readers.formats.textfile import TextFile
from basketry.storage.address import hide, is_url

ZIP, EMPTY_ZIP, OLD_WORKBOOK = b"PK\x03\x04", b"PK\x05\x06", b"\xd0\xcf\x11\xe0"
OTHER_FORMATS = {
    b"%PDF": "a PDF",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
    b"\xfd7zX": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
}


def open_table(
    source: Any,
    encoding: str | None = None,
    frame_name: str = FRAME,
    *,
    sheet: str | None = None,
    query: str | None = None,
    role: str | None = None,
    leave: Iterable[Any] = (),
) -> Table:
    """Open a file, a folder, a database URL or a frame. A file's first bytes say what it is, not its name.

    `role` says which side table to look for among a workbook's sheets. `leave` holds the side tables, which are no
    part of a folder of sales that they lie in.
    """
    if isinstance(source, str | os.PathLike) and is_url(os.fspath(source)):
        return open_postgres(os.fspath(source), query)
    if query is not None:
        raise BasketryError("--query is for a database: give a postgresql:// URL as the input, or leave it out.")
    if isinstance(source, Table):
        return source
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return open_polars(source, frame_name)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return open_pandas(source, frame_name)
    if not isinstance(source, str | os.PathLike):
        raise BasketryError(f"A {type(source).__name__} is not a table: give a path, or a polars or pandas frame.")
    if not os.fspath(source):  # Such as a shell variable that is not set, which must not mean the current folder.
        raise BasketryError("A path is empty: give that of a file or a folder.")
    path, named = _split_sheet(source)
    others = {_split_sheet(one)[0].resolve() for one in leave if isinstance(one, str | os.PathLike)}
    opener = _Opener(encoding, named or (None if sheet is None else str(sheet)), role, others)
    table = opener.folder(path, path.resolve().name or str(path)) if os.path.isdir(path) else opener.file(path)  # noqa: PTH112
    return opener.checked(table, path.name)


def is_archive(path: Path) -> bool:
    start = _first_bytes(path)
    return start == EMPTY_ZIP or (start == ZIP and not is_workbook(path))


def open_unpacked(scratch: Scratch, name: str, encoding: str | None, sheet: str | None) -> Table:
    """The one table in an archive that is unpacked already."""
    opener = _Opener(encoding, None if sheet is None else str(sheet), None, set())
    return opener.checked(opener.unpacked(scratch, name), name)


def _split_sheet(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The path and the sheet of `shop.xlsx#Products`."""
    text = os.path.expanduser(source)  # noqa: PTH111 (Path.expanduser raises on a file named "~$sales.csv")
    if not os.path.lexists(text):
        for at, letter in enumerate(text):
            if letter == "#" and os.path.isfile(text[:at]):  # noqa: PTH113 (Path.is_file raises on a long name)
                return Path(text[:at]), text[at + 1 :]
    return Path(text), None


@dataclass
class _Opener:
    encoding: str | None
    sheet: str | None
    role: str | None
    leave: set[Path]
    saw_workbook: bool = False

    def checked(self, table: Table, name: str) -> Table:
        if self.sheet is not None and not self.saw_workbook:
            raise BasketryError(f"{name} is no workbook, so it has no sheet {self.sheet!r}: leave that out.")
        return table

    def folder(self, path: Path, name: str, *, in_archive: bool = False) -> Table:
        return open_folder(path, name, lambda one: self.file(one, in_archive=in_archive), self.leave)

    def file(self, path: Path, *, in_archive: bool = False) -> Table:
        start = _first_bytes(path)
        if start == b"PAR1":
            return open_parquet(path)
        if start == OLD_WORKBOOK or (start == ZIP and is_workbook(path)):
            self.saw_workbook = True
            return open_workbook(path, self.sheet, self.role)
        if start in (ZIP, EMPTY_ZIP):
            if in_archive:
                raise BasketryError(f"{path.name} is an archive within an archive: unpack the outer one.")
            scratch = Scratch()
            unpack(path, scratch.path)
            return self.unpacked(scratch, path.name)
        if start in OTHER_FORMATS:
            raise BasketryError(f"{path.name} is {OTHER_FORMATS[start]}: save the table as CSV or Parquet.")
        return open_json(TextFile(path, self.encoding)) or open_delimited(path, self.encoding)

    def unpacked(self, scratch: Scratch, name: str) -> Table:
        table = self.folder(scratch.path, name, in_archive=True)

        def batches(names: Sequence[str], _kept: Scratch = scratch) -> Iterable[pl.DataFrame]:
            rows = table.batches(names)
            return rows if isinstance(rows, CodedRows) else (batch for batch in rows if _kept)

        return replace(table, batches=batches)


class Scratch:
    """A private folder that is removed when nothing holds it any more, or else when Python ends."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="basketry-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def _first_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise BasketryError(f"{path} is a pipe or a device: give the path of a CSV or Parquet file.")
        with path.open("rb") as file:
            start = file.read(4)
    except FileNotFoundError:
        raise BasketryError(f"There is no file {hide(str(path))}: check the path.") from None
    except OSError as error:
        raise BasketryError(
            f"{hide(str(path))} cannot be opened ({error.strerror}): check its path and permissions."
        ) from None
    if not start:
        raise BasketryError(f"{path.name} is empty: give a table with a header and rows.")
    return start
