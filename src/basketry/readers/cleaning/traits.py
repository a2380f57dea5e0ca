"""Further columns of the sales that describe the customer, as in a sheet with an age group on every line."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from basketry.data.ids import UNKNOWN
from basketry.errors import BasketryError
from basketry.readers.cleaning.sales import Sales
from basketry.readers.columns.column import Column, commonest
from basketry.readers.columns.names import is_trait
from basketry.readers.columns.numbers import typed
from basketry.readers.columns.roles import Roles, find_column, no_such_column
from basketry.readers.columns.table import Table

STEADY = 0.9
"""The share of rows that must agree with their customer's usual value. "Gender" may also say whom a shoe is for."""


def named_traits(table: Table, roles: Roles, names: Sequence[str]) -> list[str]:
    """The columns that the user asked for."""
    if names and "customer" not in roles:
        raise BasketryError(
            f"{table.name} has no customer column for --customer-columns to describe: "
            f"add --column customer=NAME, with one of {table.listing()}."
        )
    found = {str(name): find_column(table, str(name)) for name in names}
    for name, column in found.items():
        if column is None:
            raise no_such_column(table, name, "--customer-columns")
    return [column for column in dict.fromkeys(found.values()) if column not in (None, "customer")]


def likely_traits(table: Table, roles: Roles, taken: Sequence[str]) -> list[str]:
    """Those whose names say so. A name or an address is never among them: it is kept only when asked for."""
    used = {*taken, *(name for names in roles.values() for name in names)}
    return [name for name in table.header if name not in used and is_trait(name)] if "customer" in roles else []


def read_traits(sales: Sales, columns: list[Column], guessed: Sequence[str], decimal: str | None) -> pl.DataFrame:
    """A row for each of the sales' customer codes, with their commonest value of each column."""
    table = sales.customer_ids.to_frame("customer")
    rows = sales.kept & (sales.customer != UNKNOWN) if columns else np.zeros(0, dtype=bool)
    for column in columns:
        values = typed(column.used_by(rows), decimal)
        usual = commonest(sales.customer, len(table), values, column.codes, rows).rename(column.name)
        if column.name in guessed:
            agrees = values.gather(column.codes[rows]) == usual.gather(sales.customer[rows])
            if not agrees.count() or agrees.sum() < STEADY * agrees.count():
                continue
        table = table.with_columns(usual)
    return table
