"""Cells that shop systems leave empty: the SKU of a product that has none, and the order's id below its first line."""

from dataclasses import replace

import numpy as np
import polars as pl

from basketry.readers.coder import encode
from basketry.readers.column import Column
from basketry.readers.lines import TOTAL
from basketry.readers.names import key
from basketry.readers.roles import Roles
from basketry.readers.spelling import parse_ids

OPTIONAL = ("sku", "barcode", "ean", "upc", "gtin")


def fill_orders(columns: dict[str, Column], roles: Roles, notes: list[str]) -> None:
    """Where no order id occurs twice, lines with no order, customer or time belong to the order above them."""
    if len(roles.get("basket", ())) != 1 or not {"customer", "time"} & roles.keys():
        return
    basket = columns[roles["basket"][0]]
    if basket.values.dtype != pl.String and not basket.values.has_nulls():
        return
    if not (is_blank := basket.text().is_null()).any():
        return
    below = basket.rows(is_blank)
    heads = np.flatnonzero(~below)
    if len(heads) < 2 or len(heads) != len(is_blank) - is_blank.sum():
        return
    for name in (*roles.get("customer", ()), *roles.get("time", ())):
        below = below & columns[name].rows(columns[name].text().is_null())
    product = columns[roles["product"][0]]
    text = product.text()
    rows = np.flatnonzero(below & product.rows((~text.str.contains(TOTAL)).fill_null(False)))
    if len(rows := rows[rows > heads[0]]) > len(heads) / 10:
        codes = basket.codes.copy()
        codes[rows] = codes[heads[np.searchsorted(heads, rows) - 1]]
        columns[basket.name] = replace(basket, codes=codes)
        notes.append(f"Lines with no order id, customer or time belong to the order above them: {len(rows):,}.")


def fill_skus(columns: dict[str, Column], roles: Roles) -> None:
    """A line without a SKU takes the one that its name has on other lines, or else the name itself."""
    [title, *others] = roles["product"]
    if others or roles.get("name", (title,)) == (title,) or not key(title).endswith(OPTIONAL):
        return
    sku, name = columns[title], columns[roles["name"][0]]
    if not sku.text().has_nulls():
        return
    pairs, codes = encode(pl.Series(sku.codes.astype(np.int64) * len(name.values) + name.codes))
    left, right = np.divmod(pairs.to_numpy(), len(name.values))
    both = pl.DataFrame({"sku": parse_ids(sku).gather(left), "name": name.text().gather(right)})
    known = pl.col("sku").drop_nulls()
    elsewhere = pl.when(known.n_unique() == 1).then(known.first()).over("name")
    stand_in = pl.when(~pl.col("name").str.contains(TOTAL)).then(pl.coalesce(elsewhere, "name"))
    ids, new = encode(both.select(pl.coalesce("sku", stand_in)).to_series())
    columns[title] = replace(sku, values=ids, codes=new[codes])
