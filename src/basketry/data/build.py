"""From clean, coded tables to a dataset: sort, merge repeated lines and cut into shards."""

import zlib

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.audit import Audit
from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN
from basketry.data.shard import Shard

CATALOGUE: dict[str, pl.Expr] = {
    "name": pl.col("product"),
    "brand": pl.lit(None, pl.String),
    "category": pl.lit(None, pl.String),
    "department": pl.lit(None, pl.String),
    "in_stock": pl.lit(True),
    "merchandise": pl.lit(True),
}
"""The columns that follow `product` in every product table, with what fills their gaps."""

LINES_PER_SHARD = 150_000
MAX_SHARDS = 64


def build_dataset(
    products: pl.DataFrame,
    customers: pl.DataFrame,
    baskets: pl.DataFrame,
    lines: pl.DataFrame,
    clock: Clock,
    audit: Audit,
) -> Dataset:
    """Assemble a dataset. The order of the rows of `baskets` and `lines` has no effect on it.

    Parameters
    ----------
    products
        `product` (the id) in code order, any columns of `CATALOGUE`, and any others.
    customers
        `customer` (the id) in code order, and any others.
    baskets
        `basket` (the id), `customer` (a code, or `UNKNOWN`), `time`, and any trip columns.
    lines
        `basket` (a row of `baskets`), `product` (a code), `quantity` above zero, and optionally `amount`.
    """
    n_shards = shard_count(len(lines))
    visits = _place_baskets(baskets, customers["customer"], lines["basket"].to_numpy(), n_shards)
    place = np.zeros(len(baskets), dtype=np.int64)
    place[visits["_row"].to_numpy()] = np.arange(len(visits))

    key = place[lines["basket"].to_numpy()] * len(products) + lines["product"].to_numpy()
    order = np.argsort(key)
    key = key[order]
    first = np.flatnonzero(np.diff(key, prepend=-1))
    basket, product = np.divmod(key[first], max(len(products), 1))

    def merged(name: str) -> np.ndarray:
        if name not in lines.columns:
            return np.full(len(first), np.nan, dtype=np.float32)
        return np.add.reduceat(lines[name].cast(pl.Float64).to_numpy()[order], first).astype(np.float32)

    line_start = ragged.starts_of(np.bincount(basket, minlength=len(visits)))
    columns = product.astype(np.int32), merged("quantity"), merged("amount")
    edges = ragged.starts_of(np.bincount(visits["_shard"].to_numpy(), minlength=n_shards))
    shards = tuple(
        _shard(visits[low:high], line_start[low : high + 1], columns)
        for low, high in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
    )
    return Dataset(_complete(products), customers, shards, clock, audit)


def shard_count(n_lines: int) -> int:
    """A power of two that depends on the data alone, so that results cannot depend on the machine."""
    return int(np.clip(2 ** np.floor(np.log2(max(n_lines / LINES_PER_SHARD, 1))), 2, MAX_SHARDS))


def shard_of(ids: pl.Series, n_shards: int) -> np.ndarray:
    """The shard of each id, by a hash that no library release can change."""
    hashes = np.array([zlib.crc32(one) for one in ids.cast(pl.Binary).to_list()], dtype=np.uint32)
    # CRC is linear, so similar ids share its low bits: a multiplication spreads them.
    return ((hashes * np.uint32(2_654_435_761)) >> 16).astype(np.int32) % n_shards


def _place_baskets(baskets: pl.DataFrame, ids: pl.Series, sold: np.ndarray, n_shards: int) -> pl.DataFrame:
    """The baskets that have lines, in their final order, with their shard and their old row."""
    visits = baskets.with_row_index("_row").filter(np.bincount(sold, minlength=len(baskets)) > 0)
    customer = visits["customer"].to_numpy()
    anonymous = customer == UNKNOWN
    shard = np.empty(len(visits), dtype=np.int32)
    shard[~anonymous] = shard_of(ids, n_shards)[customer[~anonymous]]
    shard[anonymous] = shard_of(visits["basket"].filter(anonymous), n_shards)
    return visits.with_columns(_shard=shard).sort(
        "_shard",
        pl.col("customer") == UNKNOWN,
        "customer",
        "time",
        pl.col("basket").str.len_bytes(),
        "basket",
    )


def _shard(visits: pl.DataFrame, line_start: np.ndarray, columns: tuple[np.ndarray, ...]) -> Shard:
    customer = visits["customer"].to_numpy().astype(np.int32)
    first = np.flatnonzero((np.diff(customer, prepend=UNKNOWN) != 0) | (customer == UNKNOWN))
    return Shard(
        customer[first],
        np.append(first, len(visits)),
        visits["time"].to_numpy().astype(np.int64),
        visits.select("basket", pl.exclude("basket", "customer", "time", "_row", "_shard")),
        line_start - line_start[0],
        *(column[line_start[0] : line_start[-1]] for column in columns),
    )


def _complete(products: pl.DataFrame) -> pl.DataFrame:
    filled = [
        (pl.col(name).fill_null(default) if name in products.columns else default).alias(name)
        for name, default in CATALOGUE.items()
    ]
    return products.select("product", *filled, pl.exclude("product", *CATALOGUE))
