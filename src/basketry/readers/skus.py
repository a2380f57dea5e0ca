"""Shop systems leave the SKU empty where a product has none. Its name then stands in for it."""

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
