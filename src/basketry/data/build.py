"""From clean, coded tables to a dataset: sort, merge repeated lines and cut into shards."""

import zlib
from collections.abc import Callable

import numpy as np
import polars as pl

from basketry.compute.gather import in_tiles, occurring, side_by_side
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
USUAL_SHARDS, MOST_LINES_PER_SHARD, MAX_SHARDS = 64, 4_000_000, 512
"""There are more than the usual most only in a shop that is too large for one machine."""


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
        `basket` (a row of `baskets`), `product` (a code), `quantity` above zero, and optionally `amount` and
        `position`. A line whose basket is `UNKNOWN` is left out.
    """
    n_shards = shard_count(int(np.count_nonzero(lines["basket"].to_numpy() != UNKNOWN)))
    shards = cut(baskets, lines, homes(baskets, lines, customers["customer"], n_shards), n_shards)
    return Dataset(completed(products), customers, shards, clock, audit)


def cut(baskets: pl.DataFrame, lines: pl.DataFrame, home: np.ndarray, n_shards: int) -> tuple[Shard, ...]:
    """Up to 255 shards, given the one that each basket is in; or `n_shards`, to leave it out."""
    columns = {name: lines[name].to_numpy() for name in lines.columns}
    basket, home = columns.pop("basket"), np.append(home, n_shards).astype(np.uint8)
    baskets_of, lines_of = _deal(home, np.arange(len(baskets)), n_shards), _deal(home, basket, n_shards)
    baskets, place = baskets.with_row_index("_row"), np.empty(len(baskets), dtype=np.int32)

    def shard(number: int) -> Shard:
        visits = _in_order(baskets[baskets_of(number)])
        place[visits["_row"].to_numpy()] = np.arange(len(visits))
        rows = lines_of(number)
        return _shard(visits, place.take(basket.take(rows)), {name: one.take(rows) for name, one in columns.items()})

    with side_by_side(len(basket)) as pool:
        return tuple(pool.map(shard, range(n_shards)))


def shard_count(n_lines: int) -> int:
    """A power of two that depends on the data alone, so that results cannot depend on the machine."""
    wanted = max(min(n_lines / LINES_PER_SHARD, USUAL_SHARDS), 2 * n_lines / MOST_LINES_PER_SHARD, 2)
    return min(1 << int(np.log2(wanted)), MAX_SHARDS)


def shard_of(ids: pl.Series, n_shards: int) -> np.ndarray:
    """The shard of each id, by a hash that no library release can change."""
    hashes = np.fromiter(map(zlib.crc32, ids.cast(pl.Binary).to_list()), dtype=np.uint32, count=len(ids))
    # CRC is linear, so similar ids share its low bits: a multiplication spreads them.
    return ((hashes * np.uint32(2_654_435_761)) >> 16).astype(np.int32) % n_shards


def homes(baskets: pl.DataFrame, lines: pl.DataFrame, ids: pl.Series, n_shards: int) -> np.ndarray:
    """The shard of each basket. One without lines gets `n_shards`."""
    customer, has_lines = baskets["customer"].to_numpy(), occurring(lines["basket"].to_numpy(), len(baskets))
    home = np.append(shard_of(ids, n_shards), n_shards).astype(np.uint16)[customer]
    anonymous = has_lines & (customer == UNKNOWN)
    home[anonymous] = shard_of(baskets["basket"].filter(anonymous), n_shards)
    home[~has_lines] = n_shards
    return home


def _deal(home: np.ndarray, basket: np.ndarray, n_shards: int) -> Callable[[int], np.ndarray]:
    """Sort each tile of rows by shard, with a radix sort in the cache. The result lists the rows of a shard."""
    order = np.empty(len(basket), dtype=np.int32)

    def sort(tile: slice) -> np.ndarray:
        shard = home.take(basket[tile])
        rows = np.argsort(shard, kind="stable")
        order[tile] = rows + tile.start
        return np.searchsorted(shard.take(rows), np.arange(n_shards + 1, dtype=np.uint8)) + tile.start

    edges = np.array(in_tiles(sort, len(basket)))
    return lambda shard: np.concatenate(
        [order[low:high] for low, high in edges[:, shard : shard + 2].tolist()], dtype=np.intp
    )


def _in_order(visits: pl.DataFrame) -> pl.DataFrame:
    """By customer, with the anonymous last, then by time and id. Polars is quick where its first key decides."""
    customer, time = visits["customer"].to_numpy().astype(np.uint32), visits["time"].to_numpy()
    rough = customer.astype(np.uint64) << 32 | time.astype(np.int64).clip(0, 2**32 - 1).astype(np.uint64)
    if len(time) and not np.ptp(customer) and not np.ptp(time):
        # Bare baskets: a 1 before the digits makes a number that sorts by their length first.
        numbers = ("1" + visits["basket"]).cast(pl.Int64, strict=False)
        if not numbers.has_nulls():
            return visits[np.argsort(numbers.to_numpy())]
    return visits.sort(pl.Series(rough), "time", pl.col("basket").str.len_bytes(), "basket", multithreaded=False)


def _shard(visits: pl.DataFrame, basket: np.ndarray, lines: dict[str, np.ndarray]) -> Shard:
    """Sort one shard's lines, and add up those of one product in one basket."""
    width = int(lines["product"].max(initial=0)).bit_length()
    order, key = _sort(basket.astype(np.int64) << width | lines["product"])
    is_first = np.ones(len(key), dtype=bool)
    is_first[1:] = key[1:] != key[:-1]
    repeats = np.flatnonzero(~is_first)
    firsts, key = order[is_first], key[is_first]
    repeated, into = np.unique(repeats - np.arange(1, len(repeats) + 1), return_inverse=True)

    def merged(name: str) -> np.ndarray:
        if name not in lines:
            return np.full(len(key), np.nan, dtype=np.float32)
        # Sums of float32 are all but exact in float64, so the order of the rows does not show in them.
        total = lines[name].take(firsts).astype(np.float32, copy=False)
        total[repeated] += np.bincount(into, lines[name][order[repeats]])
        return total

    customer = visits["customer"].to_numpy().astype(np.int32)
    first = np.flatnonzero((np.diff(customer, prepend=UNKNOWN) != 0) | (customer == UNKNOWN))
    return Shard(
        customer[first],
        np.append(first, len(visits)),
        visits["time"].to_numpy().astype(np.int64),
        visits.select("basket", pl.exclude("basket", "customer", "time", "_row")),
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
    order = np.arange(len(key))
    key = key << width
    key |= order
    key.sort()
    np.bitwise_and(key, (1 << width) - 1, out=order)
    key >>= width
    return order, key


def completed(products: pl.DataFrame) -> pl.DataFrame:
    filled = [
        (pl.col(name).fill_null(default) if name in products.columns else default).alias(name)
        for name, default in CATALOGUE.items()
    ]
    return products.select("product", *filled, pl.exclude("product", *CATALOGUE))
