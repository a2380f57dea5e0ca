"""From clean, coded tables to a dataset: sort, merge repeated lines and cut into shards."""

import zlib

import numpy as np
import polars as pl

from basketry.compute.gather import gather
from basketry.compute.pool import Pool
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
        `basket` (a row of `baskets`), `product` (a code), `quantity` above zero, and optionally `amount` and `position`.
    """
    n_shards = shard_count(len(lines))
    visits = _place_baskets(baskets, customers["customer"], lines["basket"].to_numpy(), n_shards)
    place = np.zeros(len(baskets), dtype=np.int32)
    place[visits["_row"].to_numpy()] = np.arange(len(visits))
    edges = ragged.starts_of(np.bincount(visits["_shard"].to_numpy(), minlength=n_shards)).tolist()

    # Lines go to their shards first, by one radix sort; each shard then sorts its own within the cache.
    basket = gather(place, lines["basket"].to_numpy())
    rows = np.argsort(gather(visits["_shard"].to_numpy().astype(np.uint8), basket), kind="stable")
    row_start = ragged.starts_of(visits["_lines"].to_numpy())
    columns = {name: lines[name].to_numpy() for name in lines.columns if name != "basket"}

    def shard(number: int) -> Shard:
        low, high = edges[number : number + 2]
        own = rows[row_start[low] : row_start[high]]
        return _shard(visits[low:high], basket[own] - low, {name: column[own] for name, column in columns.items()})

    with Pool() as pool:
        shards = tuple(pool.map(shard, range(n_shards)))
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
    """The baskets that have lines, in their final order, with their shard, their size and their old row."""
    sizes = np.bincount(sold, minlength=len(baskets))
    visits = baskets.with_row_index("_row").with_columns(_lines=sizes).filter(sizes > 0)
    customer = visits["customer"].to_numpy()
    anonymous = customer == UNKNOWN
    shard = np.empty(len(visits), dtype=np.int32)
    shard[~anonymous] = shard_of(ids, n_shards)[customer[~anonymous]]
    shard[anonymous] = shard_of(visits["basket"].filter(anonymous), n_shards)
    owner = shard.astype(np.int64) << 32 | customer.astype(np.uint32)
    return visits.with_columns(_shard=shard).sort(pl.Series(owner), "time", pl.col("basket").str.len_bytes(), "basket")


def _shard(visits: pl.DataFrame, basket: np.ndarray, lines: dict[str, np.ndarray]) -> Shard:
    """Sort one shard's lines, and add up those of one product in one basket."""
    width = int(lines["product"].max(initial=0)).bit_length()
    order, key = _sort(basket.astype(np.int64) << width | lines["product"])
    is_first = np.diff(key, prepend=-1) != 0
    repeats = np.flatnonzero(~is_first)
    firsts, key = order[is_first], key[is_first]

    def merged(name: str) -> np.ndarray:
        if name not in lines:
            return np.full(len(key), np.nan, dtype=np.float32)
        # Sums of float32 are all but exact in float64, so the order of the rows does not show in them.
        total = lines[name][firsts].astype(np.float64)
        np.add.at(total, repeats - np.arange(1, len(repeats) + 1), lines[name][order[repeats]].astype(np.float64))
        return total.astype(np.float32)

    customer = visits["customer"].to_numpy().astype(np.int32)
    first = np.flatnonzero((np.diff(customer, prepend=UNKNOWN) != 0) | (customer == UNKNOWN))
    return Shard(
        customer[first],
        np.append(first, len(visits)),
        visits["time"].to_numpy().astype(np.int64),
        visits.select("basket", pl.exclude("basket", "customer", "time", "_row", "_shard", "_lines")),
        ragged.starts_of(np.bincount(key >> width, minlength=len(visits))),
        (key & ((1 << width) - 1)).astype(np.int32),
        merged("quantity"),
        merged("amount"),
        np.fmin.reduceat(lines["position"][order], np.flatnonzero(is_first)) if "position" in lines else None,
    )


def _sort(key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of the keys, and the sorted keys. Sorting keys that carry their row is far quicker than `argsort`."""
    width = len(key).bit_length()
    if int(key.max(initial=0)).bit_length() + width > 63:
        order = np.argsort(key)
        return order, key[order]
    packed = np.sort(key << width | np.arange(len(key)))
    return packed & ((1 << width) - 1), packed >> width


def _complete(products: pl.DataFrame) -> pl.DataFrame:
    filled = [
        (pl.col(name).fill_null(default) if name in products.columns else default).alias(name)
        for name, default in CATALOGUE.items()
    ]
    return products.select("product", *filled, pl.exclude("product", *CATALOGUE))
