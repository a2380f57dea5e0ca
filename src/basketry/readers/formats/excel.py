"""Workbooks (.xlsx, .xlsb, .xls and .ods), and which of their sheets hold the table."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.dates import MONTH
from basketry.readers.columns.names import key, words
from basketry.readers.columns.roles import Roles, recognise
from basketry.readers.columns.table import Table, listed
from basketry.readers.formats.archive import open_zip
from basketry.readers.formats.joined import join
from basketry.readers.formats.sheet import Sheet
from basketry.readers.formats.xlsx import Looks, read_looks

MAX_BYTES = 4 * 10**9
EVERY_SHEET = "*"


def open_workbook(path: Path, sheet: str | None = None, role: str | None = None) -> Table:
    """Open the named sheet, or else those that hold sales, or the table of `role` (product or customer)."""
    book = _Book(path)
    if sheet is not None and sheet != EVERY_SHEET:
        alike = [name for name in book.names if name.strip().lower() == sheet.strip().lower()]
        if not alike:
            raise BasketryError(f"{path.name} has no sheet {sheet!r}: choose from {listed(book.names, 40)}.")
        tables = book.tables(alike[:1], hidden=True)
    else:
        titled = [name for name in book.names if role and key(name) in (role, f"{role}s")]
        tables = book.tables(titled or book.names)
    if not tables:
        raise BasketryError(f"{path.name} has no table{f' on sheet {sheet}' if sheet else ''}: export it again.")
    chosen = _choose(tables, role, path.name, every=sheet == EVERY_SHEET)
    table = join({name: tables[name] for name in chosen}, path.name, "sheet ")
    if sheet in (None, EVERY_SHEET) and (others := [name for name in book.filled if name not in chosen]):
        note = f"Sheets of {path.name} that were read: {listed(chosen)}; passed over: {listed(others)}."
        table.notes.append(note)
    return table


def _choose(tables: dict[str, Table], role: str | None, name: str, *, every: bool) -> list[str]:
    """Several sheets are one table only if they are numbered or named for months: Sales and Returns are not."""
    fitting = [title for title, table in tables.items() if _holds(table, role)]
    fitting = fitting or [title for title, table in tables.items() if len(table.header) > 1] or list(tables)
    stems = {" ".join(word for word in words(re.sub(r"\d+", " ", title)) if word not in MONTH) for title in fitting}
    layouts = {frozenset(map(key, tables[title].header)) for title in fitting}
    if every or len(stems) == len(layouts) == 1:
        return fitting
    cure = f"write {name}#SHEET" if role else "add --sheet NAME"
    alike = f", or {EVERY_SHEET!r} for all of them" if len(layouts) == 1 else ""
    raise BasketryError(
        f"More than one sheet of {name} could be meant: {cure}, with one of {listed(fitting, 40)}{alike}."
    )


def _holds(table: Table, role: str | None) -> bool:
    """Whether the names of its columns are those of sales or, with a role, of that side table."""
    found: set[str] = set()
    for one in ("product", "name", "customer", "basket", "time", "quantity"):
        roles: Roles = {}
        try:
            recognise(table, roles, [one])
        except BasketryError:
            roles[one] = ()  # Several columns suit it.
        found |= roles.keys()
    is_sales = ("product" in found or {"name", "quantity"} <= found or {"name", "basket"} <= found) and bool(
        {"basket", "customer"} & found
    )
    return is_sales if role is None else role in found and not is_sales


class _Book:
    def __init__(self, path: Path) -> None:
        import fastexcel

        self.path = path
        with path.open("rb") as file:
            self.is_zip = file.read(2) == b"PK"
        if self.is_zip:
            with open_zip(path, MAX_BYTES):
                pass
        with self._explaining():
            # Given bytes, fastexcel goes by the content and not by the file's ending.
            self.reader = fastexcel.read_excel(path.read_bytes())
        self.names = self.reader.sheet_names
        self.filled: list[str] = []

    def tables(self, names: list[str], *, hidden: bool = False) -> dict[str, Table]:
        found = {name: self._table(name, hidden) for name in names}
        return {name: table for name, table in found.items() if table}

    def _table(self, title: str, hidden: bool) -> Table | None:
        name = self.path.name if len(self.names) == 1 else f"{self.path.name}#{title}"
        looks = Looks()
        if self.is_zip:
            with open_zip(self.path, MAX_BYTES) as archive:
                looks = read_looks(archive, title, name)
        with self._explaining():
            sheet = self.reader.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            cells = sheet.to_polars()
        if cells.is_empty():
            return None
        self.filled.append(title)
        if sheet.visible != "visible" and not hidden:
            return None

        @cache
        def as_flags() -> pl.DataFrame:
            """Only numbers can be read as yes or no."""
            with self._explaining():
                return self.reader.load_sheet(title, header_row=None, skip_rows=0, dtypes="boolean").to_polars()

        places = [column.absolute_index for column in sheet.selected_columns]
        return Sheet(name, cells, places, looks, lambda at: as_flags().to_series(at).is_not_null()).table()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from fastexcel import FastExcelError

        try:
            yield
        except BaseException as error:
            # A panic in the library's Rust has no class that can be imported.
            if not isinstance(error, FastExcelError) and type(error).__name__ != "PanicException":
                raise
            raise BasketryError(
                f"{self.path.name} is damaged, locked with a password or no workbook: save it again as .xlsx or CSV."
            ) from None
