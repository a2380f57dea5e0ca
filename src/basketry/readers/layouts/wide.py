"""A table with a row for each basket: its products stand in columns Item 1, Item 2…, or as a list in one cell."""

import re
from functools import partial

import numpy as np
import polars as pl

from basketry.readers.column import Column, is_missing, load
from basketry.readers.layouts.layout import Layout, in_memory, spread, widened
from basketry.readers.names import key
from basketry.readers.roles import DESCRIPTIONS, Roles, recognise
from basketry.readers.table import Table, check_rows

NUMBERED = re.compile(r"(item|product|article|sku)[0-9]+")
LISTS = re.compile(r"(item|product|sku)(s|s?lists?|names|ids|spurchased|sbought)|purchased(items|products)")
BRACKETED = r"""^[\[{]\s*(['"].*['"]|[0-9][0-9, ]*)\s*[\]}]$"""
LISTED, ROW = "listed product", "row of the table"
OFF = ("quantity", "price", "amount", "position", "rating", *DESCRIPTIONS)


def open_wide(table: Table) -> Layout | None:
    """Judged by the header, and only where no column is the product."""
    numbered = [name for name in table.header if NUMBERED.fullmatch(key(name))]
    if len(numbered) > 1 and not any(key(name) in ("productid", "sku", "itemid") for name in table.header):
        columns = list(load(table, numbered).values())
        cells = [_cells(column, pl.concat_list(pl.lit(column.text()))) for column in columns]
        return _layout(table, pl.concat(cells), len(columns[0].codes))
    if lists := [name for name in table.header if LISTS.fullmatch(key(name))]:
        roles: Roles = {}
        recognise(table, roles, ["product", "name"])
        if not roles and not (column := load(table, lists[:1])[lists[0]]).values.dtype.is_numeric():
            return open_listed(column)
    return None


def holds_lists(column: Column) -> bool:
    """Whether the cells are lists as Python or JSON spells them, such as ['Milk', 'Eggs']."""
    some = column.values.head(50)
    return some.dtype == pl.String and 2 * some.str.contains(BRACKETED).sum() > len(some)


def open_listed(column: Column) -> Layout:
    text = column.text()
    if holds_lists(column):
        items = text.str.extract_all(r"""'[^']*'|"[^"]*"|[0-9]+""").list.eval(pl.element().str.strip_chars("'\""))
    else:
        items = text.str.split(next((mark for mark in "|;" if text.str.contains(mark, literal=True).any()), ","))
    return _layout(column.table, _cells(column, pl.lit(items)), len(column.codes))


def _cells(column: Column, items: pl.Expr) -> pl.DataFrame:
    """A row for each product that the column names."""
    lists = pl.select(items).to_series().gather(column.codes)
    cells = pl.DataFrame({ROW: np.arange(1, len(lists) + 1, dtype=np.int32), LISTED: lists}).explode(LISTED)
    return cells.filter(~is_missing(cells[LISTED].str.strip_chars()))


def _layout(table: Table, cells: pl.DataFrame, n_rows: int) -> Layout:
    check_rows(len(cells), table.name)
    rows = cells[ROW].to_numpy() - 1

    def of_row(name: str) -> Column:
        return spread(load(table, [name])[name], rows)

    roles: Roles = {}
    recognise(table, roles, ["basket"])
    return Layout(
        widened(in_memory(table.name, cells, lambda line: table.locate(int(rows[line]))), table.header),
        dict.fromkeys(OFF, "") | {"product": LISTED, "basket": roles.get("basket", (ROW,))[0]},
        made={name: partial(of_row, name) for name in table.header},
        notes=["Each row is read as a basket that lists its products."],
        origin=rows,
        left_out={"no product": n_rows - cells[ROW].n_unique()},
    )
