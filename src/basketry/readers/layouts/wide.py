"""A table with a row for each basket: its products stand in columns Item 1, Item 2…, in one cell, or as ticks."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from basketry.readers.columns.column import MISSING, Column, is_missing, load
from basketry.readers.columns.names import NAMES, is_known, key
from basketry.readers.columns.roles import DESCRIPTIONS, Roles, recognise
from basketry.readers.columns.table import Table, check_rows, listed
from basketry.readers.layouts.layout import Layout, in_memory, spread, widened
from basketry.readers.layouts.lists import are_baskets

NUMBERED = re.compile(r"(item|product|article|sku)[0-9]+")
LISTS = re.compile(r"(item|product|sku)(s|s?lists?|names|ids|spurchased|sbought)|purchased(items|products)")
BRACKETED = r"""^[\[{]\s*(['"].*['"]|[0-9][0-9, ]*)\s*[\]}]$"""
TICKS, CROSSES = ["1", "1.0", "true", "t", "yes", "y", "x"], ["0", "0.0", "false", "f", "no", "n", "?"]
MARKS = [*TICKS, *CROSSES, *MISSING]
INDEX = re.compile(r"(?i)column 1|unnamed: 0|id|index")
LISTED, ROW = "listed product", "row of the table"
OFF = ("quantity", "price", "amount", "position", "rating", *DESCRIPTIONS)


def open_wide(table: Table) -> Layout | None:
    """Judged by the header, and only where no column is the product."""
    numbered = [name for name in table.header if NUMBERED.fullmatch(key(name))]
    if len(numbered) > 1 and not any(key(name) in ("productid", "sku", "itemid") for name in table.header):
        columns = list(load(table, numbered).values())
        cells = [_cells(column, pl.concat_list(pl.lit(column.text()))) for column in columns]
        return _layout(table, pl.concat(cells), len(columns[0].codes))
    if any(key(name) in tier for name in table.header for role in ("product", "name") for tier in NAMES[role]):
        return None
    if lists := [name for name in table.header if LISTS.fullmatch(key(name))]:
        column = load(table, lists[:1])[lists[0]]
        if column.text().str.contains(r"^[0-9.]*$").all():
            return None  # A count of items.
        is_plain = not _is_bracketed(column) and column.text().str.contains("[,;|]").sum() < len(column.values) / 3
        return Layout(table, {"product": lists[0]}) if is_plain else open_listed(column)
    return _open_ticks(table)


def _open_ticks(table: Table) -> Layout | None:
    """A column for each product, with 1 or True where the basket has it."""
    names = [name for name in table.header if not is_known(name) and not INDEX.fullmatch(name)]
    fewest = max(4, 0.6 * len(table.header))
    cells: dict[str, list[pl.Series]] = {name: [] for name in names}
    n_rows = 0
    for batch in table.batches(names) if len(names) >= fewest else ():
        for name in list(cells):
            column = batch[name]
            is_plain = column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean)
            if is_plain and (word := column.cast(pl.String).str.strip_chars().str.to_lowercase()).is_in(MARKS).all():
                cells[name].append(word.is_in(TICKS).arg_true().cast(pl.Int32) + n_rows + 1)
            elif n_rows:
                return None
            else:
                del cells[name]
        if len(cells) < fewest:
            return None
        n_rows += len(batch)
    if not any(len(rows) for parts in cells.values() for rows in parts):
        return None
    ticked = [pl.concat(parts).to_frame(ROW).with_columns(pl.lit(name).alias(LISTED)) for name, parts in cells.items()]
    layout = _layout(
        replace(table, header=[one for one in table.header if one not in cells]), pl.concat(ticked), n_rows
    )
    others = [name for name in names if name not in cells]
    notes = [f"Columns that hold more than yes or no are no products: {listed(others)}."] if others else []
    return replace(layout, notes=[*layout.notes, *notes])


def holds_lists(columns: dict[str, Column], roles: Roles) -> bool:
    """Whether the product's cells are lists: in brackets, or with commas where each basket has one row."""
    column = columns[roles["product"][0]]
    if _is_bracketed(column):
        return True
    if (
        column.values.dtype != pl.String
        or "quantity" in roles
        or not column.values.head(200).str.contains("[,;|]").any()
    ):
        return False
    if "basket" in roles and len(columns[roles["basket"][0]].values) < 0.9 * len(column.codes):
        return False
    some = column.text().gather(column.codes[:2_000]).drop_nulls()
    rows = some.str.split(_mark(some)).list.eval(pl.element().str.strip_chars()).to_list()
    return 2 * sum(len(row) > 1 for row in rows) > len(rows) and are_baskets(rows, ",")


def _mark(text: pl.Series) -> str:
    """What parts the products. Among bars or semicolons, a comma may be part of a name."""
    return next((mark for mark in "|;" if text.str.contains(mark, literal=True).sum() > len(text) / 10), ",")


def _is_bracketed(column: Column) -> bool:
    """Whether the cells are lists as Python or JSON spells them, such as ['Milk', 'Eggs']."""
    some = column.values.head(50)
    return some.dtype == pl.String and 2 * some.str.contains(BRACKETED).sum() > len(some)


def open_listed(column: Column) -> Layout:
    text = column.text()
    if _is_bracketed(column):
        items = text.str.extract_all(r"""'[^']*'|"[^"]*"|[0-9]+""").list.eval(pl.element().str.strip_chars("'\""))
    else:
        items = text.str.split(_mark(text))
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
