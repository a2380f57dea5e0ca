"""The tables of products and customers after a new export. Old rows keep their places, and new ones follow."""

import numpy as np
import polars as pl

from basketry.data.build import CATALOGUE
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN, IdMap
from basketry.readers.cleaning.merchandise import mark_merchandise
from basketry.readers.recall import Recall
from basketry.readers.settings import ReadSettings


def merge_products(old: Dataset, new: Dataset, is_latest: bool) -> pl.DataFrame:
    """A product table has the last word. Rows of sales have it only if they are the latest, and no table spoke before.

    Rows that brought no money rename nothing: their name is often a clerk's remark, such as "found".
    """
    before, now = Recall(**old.origin.reading), Recall(**new.origin.reading)
    paid = np.concatenate([shard.product[shard.amount != 0] for shard in new.shards])
    is_paid = pl.Series(2 * np.bincount(paid, minlength=len(new.products)) > new.baskets_per_product)
    earlier, later = (_as_stated(data.products) for data in (old, new))
    later = later.drop(name for name in ("in_stock", "merchandise") if name not in new.audit.columns)

    def prevails(name: str) -> pl.Series:
        if name in now.listed or name not in CATALOGUE:
            return is_paid | True
        return (is_paid | (name != "name")) & (is_latest and name not in before.listed)

    products = _overlaid(
        earlier, later, {name: later[name].is_not_null() & prevails(name) for name in later.columns[1:]}
    )
    if "merchandise" not in later.columns:  # A verdict stands, unless it was reached without a name.
        was_unnamed = earlier["name"].is_null().extend_constant(True, len(products) - len(earlier))
        is_open = was_unnamed & pl.col("name").is_not_null() & ("merchandise" not in before.listed)
        products = products.with_columns(pl.when(~is_open).then("merchandise"))
    options = before.then(now).options
    flags = ReadSettings(merchandise=options.get("merchandise", ()), not_merchandise=options.get("not_merchandise", ()))
    return mark_merchandise(products, flags)


def merge_customers(old: Dataset, new: Dataset, is_latest: bool) -> pl.DataFrame:
    """A customer's row in a new table replaces what its columns held, so what was blanked there is gone here.

    Rows of sales blank nothing, and change a value only if they are the latest.
    """
    later, traits = new.customers, Recall(**new.origin.reading).traits
    listed = [name for name in later.columns[1:] if name not in traits]
    is_listed = pl.Series(np.any([later[name].is_not_null() for name in listed], axis=0)) if listed else pl.Series()
    prevails = {one.name: is_listed if one.name in listed else one.is_not_null() & is_latest for one in later[:, 1:]}
    return _overlaid(old.customers, later, prevails)


def in_type_of(column: pl.Series, earlier: pl.Series | None) -> pl.Series:
    """A few rows may make numbers of labels, or text of numbers. Models were fitted to the earlier type."""
    if earlier is None or not earlier.count() or (earlier.dtype.is_numeric() and column.dtype.is_numeric()):
        return column
    try:
        return column.cast(pl.Float64 if earlier.dtype.is_numeric() else earlier.dtype, strict=False)
    except pl.exceptions.PolarsError:
        return earlier.clear(len(column))


def _as_stated(products: pl.DataFrame) -> pl.DataFrame:
    return products.with_columns(pl.when(pl.col("name") != pl.col("product")).then("name"))


def _overlaid(old: pl.DataFrame, new: pl.DataFrame, prevails: dict[str, pl.Series]) -> pl.DataFrame:
    """Both tables' ids, with each new value that fills a gap or `prevails`."""
    key = old.columns[0]
    added = new.filter(IdMap(old[key]).codes(new[key]) == UNKNOWN).select(key)
    table = pl.concat([old, added], how="diagonal")
    rows = pl.Series(IdMap(new[key]).codes(table[key])).replace(UNKNOWN, None)
    for name, wins in prevails.items():
        earlier = table.get_column(name, default=None)
        later = in_type_of(new[name], earlier).gather(rows)
        if earlier is not None and earlier.count():
            later = pl.when(wins.gather(rows).fill_null(False) | earlier.is_null()).then(later).otherwise(earlier)  # type: ignore[assignment]
        table = table.with_columns(later.alias(name))
    return table
