"""Shopify's orders export: `Name` is the order, and what holds for a whole order stands on its first line only."""

import numpy as np
import polars as pl

from basketry.readers.columns.column import Column, is_missing, load
from basketry.readers.columns.numbers import parse_numbers
from basketry.readers.columns.roles import find_column
from basketry.readers.columns.spelling import code_ids
from basketry.readers.columns.table import Table
from basketry.readers.layouts.layout import Layout, only, widened
from basketry.readers.settings import ReadSettings

STATUS = "order status"
NOT_SOLD = ["refunded", "voided", "expired"]


def open_shopify(table: Table, settings: ReadSettings) -> Layout | None:
    def first(*names: str) -> str:
        return next((found for name in names if (found := find_column(table, name))), "")

    if not (first("Lineitem name", "Lineitem sku") and first("Name")):
        return None
    cells = {name: first(name) for name in ("Name", "Financial Status", "Cancelled at", "Refunded Amount", "Total")}
    notes: list[str] = []

    def status() -> Column:
        columns = load(table, [name for name in cells.values() if name])
        return _status({title: columns[name] for title, name in cells.items() if name}, settings, notes)

    roles = only(
        basket=first("Name"),
        customer=first("Email", "Customer Email"),
        product=first("Lineitem sku", "Lineitem name"),
        time=first("Created at", "Paid at"),
        quantity=first("Lineitem quantity"),
        price=first("Lineitem price"),
        status=STATUS,
    )
    # What this export lacks is left open, so that it is looked for under other names or missed in a note.
    roles = {role: name for role, name in roles.items() if name or role not in ("customer", "time")}
    return Layout(widened(table, [STATUS]), roles, made={STATUS: status}, notes=notes)


def _status(columns: dict[str, Column], settings: ReadSettings, notes: list[str]) -> Column:
    """Which lines belong to an order that was cancelled, or refunded in full."""
    names, order = code_ids([columns["Name"]])
    undone, in_part = np.zeros((2, len(order)), dtype=bool)
    if column := columns.get("Cancelled at"):
        undone |= column.rows(column.text().str.contains("[1-9]").fill_null(False) & ~is_missing(column.text()))
    if column := columns.get("Financial Status"):
        words = column.text().str.to_lowercase().fill_null("")
        undone |= column.rows(words.is_in(NOT_SOLD))
        in_part |= column.rows(words.str.contains("^partially.refunded$"))
    if {"Refunded Amount", "Total"} <= columns.keys():
        # The header recurs where exports were pasted together.
        is_order = np.append((names.str.to_lowercase().str.strip_chars("\ufeff") != "name").to_numpy(), False)[order]
        money = [columns[name].used_by(is_order) for name in ("Refunded Amount", "Total")]
        parsed = zip(money, parse_numbers(money, settings.decimal), strict=True)
        refunded, total = (column.rows(values.cast(pl.Float64)) for column, values in parsed)
        undone |= (refunded >= total) & (total > 0)

    def orders(rows: np.ndarray) -> np.ndarray:
        """Whether each order has such a row; the last entry is for rows of no order."""
        return np.append(np.bincount(order[rows & (order >= 0)], minlength=len(names)) > 0, False)

    void = orders(undone)
    if count := np.count_nonzero(orders(in_part) & ~void):
        notes.append(f"Orders refunded in part are kept whole, as Shopify does not say what came back: {count:,}.")
    values = pl.Series("value", [None, "cancelled"], pl.String)
    return Column(STATUS, values, (void[order] | undone).astype(np.int32), columns["Name"].table)
