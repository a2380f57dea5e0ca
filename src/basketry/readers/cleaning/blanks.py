"""Ids that shop systems leave out: a SKU that a product lacks, a guest's, and the order's below its first line."""

from dataclasses import replace

import numpy as np
import polars as pl

from basketry.readers.cleaning.lines import TOTAL
from basketry.readers.columns.coder import encode
from basketry.readers.columns.column import Column
from basketry.readers.columns.names import key
from basketry.readers.columns.roles import Roles
from basketry.readers.columns.spelling import parse_ids
from basketry.readers.layouts.layout import Layout

OPTIONAL = ("sku", "barcode", "ean", "upc", "gtin")
EMAILS = ("customeremail", "billingemail", "emailbilling", "email")


def name_guests(columns: dict[str, Column], roles: Roles, layout: Layout) -> None:
    """WooCommerce and others call every guest customer 0. Where 0 has several e-mail addresses, each is a customer."""
    title = next((one for one in layout.table.header if key(one) in EMAILS), None)
    if title is None or len(roles.get("customer", ())) != 1 or roles["customer"] == (title,):
        return
    customer = columns[roles["customer"][0]]
    if not (is_zero := customer.text().is_in(["0", "0.0"]).fill_null(False)).any():
        return
    n_notes = len(layout.table.notes)
    email, rows = layout.load([title])[title], customer.rows(is_zero)
    del layout.table.notes[n_notes:]  # A second reading repeats them.
    addresses = email.text().str.to_lowercase()
    addresses = addresses.set(~addresses.str.contains("@").fill_null(False), None)
    if addresses.gather(email.codes[rows]).drop_nulls().n_unique() > 1 or "guests" in customer.habits:
        customer.habits["guests"] = title
        own = parse_ids(customer, may_be_missing=True).set(is_zero, None)
        ids, new = encode(pl.concat([own, addresses]))
        codes = new[np.where(rows, email.codes + len(own), customer.codes)]
        columns[customer.name] = replace(customer, values=ids, codes=codes)
        layout.table.notes.append(f"Customer 0 stands for all guests, so these are told apart by {title}.")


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


def fill_skus(columns: dict[str, Column], roles: Roles, earlier: pl.DataFrame | None) -> None:
    """A line without a SKU takes the one that its name has in `earlier` or on other lines, or else the name."""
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
    if earlier is not None:
        named = earlier.unique("name", keep="none")
        elsewhere = pl.col("name").replace_strict(named["name"], named["product"], default=elsewhere)
    stand_in = pl.when(~pl.col("name").str.contains(TOTAL)).then(pl.coalesce(elsewhere, "name"))
    ids, new = encode(both.select(pl.coalesce("sku", stand_in)).to_series())
    columns[title] = replace(sku, values=ids, codes=new[codes])
