"""The counts behind the shop at a glance: one pass over each shard, and a sum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.clock import DAY, HOUR, Clock
from basketry.data.shard import Shard

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
NAMED = 8
"""Weekdays 0 to 7 are an export's own numbers, which do not say where its week starts. Monday is this one."""


@dataclass(frozen=True)
class Tally:
    """Tables that add up over shards. The first column of each is its key, which rises; the others are sums."""

    products: pl.DataFrame
    """By code, merchandise or not. `priced` purchases have an amount, and `later` ones follow a first trip."""
    days: pl.DataFrame
    hours: pl.DataFrame
    """By hours since 1970 on a calendar, and otherwise by 24 × weekday + hour."""
    sizes: pl.DataFrame
    gaps: pl.DataFrame
    trips: pl.DataFrame
    """By a known customer's trip number."""

    @classmethod
    def total(cls, tallies: list[Tally]) -> Tally:
        def add(name: str) -> pl.DataFrame:
            table = pl.concat([getattr(tally, name) for tally in tallies])
            return _sums({column.name: column.to_numpy() for column in table})

        return cls(*map(add, vars(tallies[0])))

    @classmethod
    def of(cls, shard: Shard, merchandise: np.ndarray, clock: Clock) -> Tally:
        """Count one shard. But for `products`, postage and the like are left out, with the baskets of nothing else."""
        is_goods = merchandise[shard.product]
        goods = shard.with_lines(is_goods)
        size = np.diff(goods.basket_start)
        owner = ragged.owners(goods.customer_start)
        trip = np.arange(goods.n_baskets) - goods.customer_start[owner] + 1
        known = goods.customer[owner] >= 0
        later = np.repeat((trip > 1) & clock.has_order, size)
        again = np.zeros(len(later), dtype=bool)
        if later.any():
            again = ragged.ranks(np.repeat(owner.astype(np.int64), size) * len(merchandise) + goods.product) > 0

        def by_product(codes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(codes, weights, len(merchandise))

        def by_basket(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, goods.basket_start[:-1], dtype=np.result_type(values, np.int64))

        def baskets(kept: np.ndarray | bool, **columns: np.ndarray) -> pl.DataFrame:
            kept = np.broadcast_to(kept, len(size))
            return _sums({name: values[kept] for name, values in (columns | {"baskets": np.ones_like(size)}).items()})

        priced = np.isfinite(shard.amount)
        amount = np.where(priced, shard.amount, 0)
        products = {
            "code": np.arange(len(merchandise)),
            "purchases": by_product(shard.product),
            "priced": by_product(shard.product[priced]),
            "amount": by_product(shard.product, amount).astype(np.float64),
            "later": by_product(goods.product[later]),
            "reorders": by_product(goods.product[again]),
        }
        day = goods.time // DAY
        hour, timed = _hours(goods, clock)
        return cls(
            pl.DataFrame(products).filter(pl.col("purchases") > 0),
            baskets(clock.has_dates, day=day, purchases=size, amount=by_basket(amount[is_goods])),
            baskets(timed, hour=hour),
            baskets(True, size=size),
            baskets((trip > 1) & clock.has_gaps, days=np.diff(day, prepend=0)),
            baskets(known, trip=trip, purchases=size, reorders=by_basket(again)),
        )


def _hours(shard: Shard, clock: Clock) -> tuple[np.ndarray, np.ndarray | bool]:
    """Each basket's key in `Tally.hours`, and whether it has one.

    Without a calendar, the trip columns `weekday` and `hour` tell what the time cannot.
    """
    if clock.has_dates:
        return shard.time // HOUR, True
    table = shard.baskets.with_columns(_hour=shard.time % DAY // HOUR * clock.has_gaps)
    hour = pl.col("hour" if "hour" in table else "_hour").cast(pl.String).str.extract(r"^(\d\d?)\b").cast(pl.Int64)
    text = pl.col("weekday").cast(pl.String).str.to_titlecase() if "weekday" in table else pl.lit("0")
    names = {name[:3]: NAMED + day for day, name in enumerate(WEEKDAYS)}
    numbered = text.str.extract(r"^(?:Day )?([0-7])\b").cast(pl.Int64)
    weekday = pl.coalesce(text.str.head(3).replace_strict(names, default=None), numbered)
    keys = table.select(pl.when(hour < 24).then(24 * weekday + hour).fill_null(-1)).to_series().to_numpy()
    return keys, keys >= 0


def _sums(columns: dict[str, np.ndarray]) -> pl.DataFrame:
    """Add up the rows that share their first column, always in the same order."""
    (name, key), *others = columns.items()
    keys, group = np.unique(key, return_inverse=True)
    sums = {other: np.bincount(group, values, len(keys)).astype(values.dtype) for other, values in others}
    return pl.DataFrame({name: keys} | sums)
