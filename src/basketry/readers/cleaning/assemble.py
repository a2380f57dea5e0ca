"""From the live rows of the sales to the four tables that a dataset is built from."""

import numpy as np
import polars as pl

from basketry.compute.gather import gather, occurring, side_by_side
from basketry.data.ids import UNKNOWN, IdMap
from basketry.readers.cleaning.baskets import basket_table
from basketry.readers.cleaning.merchandise import mark_merchandise
from basketry.readers.cleaning.sales import Sales
from basketry.readers.cleaning.sides import Side, describe, with_side
from basketry.readers.columns.column import Column, commonest
from basketry.readers.columns.numbers import typed
from basketry.readers.columns.roles import DESCRIPTIONS, Roles
from basketry.readers.settings import ReadSettings


def assemble(
    sales: Sales,
    columns: dict[str, Column],
    roles: Roles,
    sides: dict[str, Side],
    trips: list[str],
    traits: pl.DataFrame,
    settings: ReadSettings,
    is_portion: bool = False,
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The products, customers, baskets and lines, with ids coded in sorted order.

    There is a line for each row, which spares a copy of them all. One that is not live gets an `UNKNOWN` basket.
    Of a portion of the sales, what is merchandise is left open.
    """
    product, basket = sales.product, sales.basket
    basket[~sales.live] = UNKNOWN

    def per(group: np.ndarray, size: int, name: str, values: pl.Series, rows: np.ndarray = sales.live) -> pl.Series:
        return commonest(group, size, values, columns[name].codes, rows)

    def listing(role: str, table: pl.DataFrame, used: np.ndarray, notes: list[str]) -> tuple[pl.DataFrame, np.ndarray]:
        """The ids in use and those of the side table, and the new code of each old one, `UNKNOWN` included."""
        if role not in sides:
            rows = np.flatnonzero(used)
            rows, code = (
                rows[table[role].gather(rows).arg_sort().to_numpy()],
                np.full(len(table) + 1, UNKNOWN, np.int32),
            )
            code[rows] = np.arange(len(rows))
            return table[rows], code
        result = with_side(table.filter(used), sides[role], settings, notes)
        return result, np.append(IdMap(result[role]).codes(table[role]), np.int32(UNKNOWN))

    def catalogue() -> tuple[pl.DataFrame, np.ndarray, list[str]]:
        described, kept, notes = {"product": sales.product_ids}, sales.kept, list[str]()
        for role in DESCRIPTIONS:
            if role in roles:
                column = columns[roles[role][0]].used_by(kept)
                described[role] = per(product, len(sales.product_ids), column.name, describe(role, column), kept)
        sold = occurring(product, len(sales.product_ids), kept)
        products, code = listing("product", pl.DataFrame(described), sold, notes)
        products = products if is_portion else mark_merchandise(products, settings)
        return products, gather(code, product), notes

    with side_by_side(len(product)) as pool:
        listed, baskets, notes = pool.start(catalogue), basket_table(sales), list[str]()
        owner = baskets["customer"].to_numpy()
        buying = occurring(owner, len(sales.customer_ids))
        if sales.event is not None:
            buying |= occurring(sales.customer, len(sales.customer_ids), sales.event > 0)
        customers, customer_code = listing("customer", traits, buying, notes)
        products, coded, product_notes = listed()
    sales.notes += product_notes + notes
    baskets = baskets.with_columns(
        pl.Series("customer", customer_code[owner]),
        *(
            per(basket, len(baskets), name, _trip_values(columns[name].used_by(sales.live), settings)).rename(name)
            for name in trips
        ),
    )
    lines = {"basket": basket, "product": coded, "quantity": sales.quantity}
    if sales.amount is not None:
        lines["amount"] = sales.amount
    return products, customers, baskets, pl.DataFrame(lines)


def _trip_values(column: Column, settings: ReadSettings) -> pl.Series:
    values = typed(column, settings.decimal)
    return values if values.dtype.is_numeric() else values.cast(pl.String)
