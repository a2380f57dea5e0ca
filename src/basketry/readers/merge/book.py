"""A dataset as it was before returns were netted, in two flat tables."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.clock import DAY, Clock
from basketry.data.dataset import Dataset
from basketry.data.ids import IdMap

OWN = ("basket", "customer", "time", "_receipt", "_store", "_contents", "_row")
"""The columns of a basket that are no trip columns."""
LOOSE = r"^line [0-9]+$"
"""The id that reading gives a line without a basket, a customer or a time of day. Each export counts them afresh."""


@dataclass(frozen=True, eq=False)
class Book:
    baskets: pl.DataFrame
    """`OWN`, then the trip columns. `_receipt` is the id as exports write it; `_contents` a hash of the products."""
    lines: pl.DataFrame
    """`basket` (a `_row`), `product` (a code), `quantity`, `amount` and maybe `position`. A pair may stand twice."""
    events: pl.DataFrame

    @classmethod
    def of(cls, data: Dataset, products: IdMap) -> Book:
        """Customers are spelled out, and times are those of the exports."""
        shards, origin, code = data.shards, data.origin, products.codes(data.products["product"])
        owner = np.concatenate([shard.customer.repeat(np.diff(shard.customer_start)) for shard in shards])
        baskets = pl.concat([shard.baskets for shard in shards]).with_columns(
            customer=data.customer_ids.spellings(owner), time=np.concatenate([shard.time for shard in shards])
        )
        start = ragged.starts_of(np.concatenate([np.diff(shard.basket_start) for shard in shards]))
        columns = {name: np.concatenate([s.line_columns[name] for s in shards]) for name in shards[0].line_columns}
        lines = pl.DataFrame({"basket": ragged.owners(start)} | columns | {"product": code[columns["product"]]})
        events = data.events.with_columns(
            customer=data.customer_ids.spellings(data.events["customer"].to_numpy()),
            product=code[data.events["product"].to_numpy()],
        )
        if data.clock is Clock.RELATIVE:
            baskets, events = (
                table.with_columns(pl.col("time") + start_of(origin.first_days)) for table in (baskets, events)
            )

        undone = origin.returned
        firsts = undone.group_by("basket").agg(pl.min("customer", "time")).sort("basket")
        baskets = pl.concat(
            [baskets, firsts.join(baskets, on="basket", how="anti", maintain_order="left")], how="diagonal"
        )
        first = pl.col("basket").replace_strict(firsts["basket"], firsts["time"], default=None)
        baskets = baskets.with_row_index("_row").with_columns(time=pl.min_horizontal("time", first))
        back = coded(baskets, undone, products)
        lines = (
            pl.concat([lines, back], how="diagonal").with_columns(pl.col(pl.Float32).fill_null(np.nan))
            if len(back)
            else lines
        )

        noted = origin.receipts.select("basket", _receipt="receipt", _store="store", _time="time")
        baskets = baskets.join(noted, on="basket", how="left", maintain_order="left").with_columns(
            pl.col("_receipt").fill_null(pl.col("basket")),
            time=pl.when(pl.col("customer").is_null()).then(pl.coalesce("_time", "time")).otherwise("time"),
            _contents=_contents(start, lines, len(baskets)),
        )
        return cls(_named_by_contents(baskets.drop("_time"), lines, products), lines, events)


def coded(baskets: pl.DataFrame, lines: pl.DataFrame, products: IdMap) -> pl.DataFrame:
    """Lines that spell their ids, as those of a book."""
    rows = IdMap(baskets["basket"]).codes(lines["basket"]) if len(lines) else np.zeros(0, np.int32)
    return lines.select("quantity", "amount").with_columns(basket=rows, product=products.codes(lines["product"]))


def start_of(first_days: pl.DataFrame) -> pl.Expr:
    """On a relative clock, the time that each row's customer counts from."""
    return pl.col("customer").replace_strict(first_days["customer"], first_days["start"], default=0).fill_null(0)


def _contents(start: np.ndarray, lines: pl.DataFrame, n_baskets: int) -> np.ndarray:
    """The sum of a hash of each distinct product. Lines from `start[-1]` on may repeat a pair."""
    pair = pl.col("basket").cast(pl.Int64) * 2**32 + pl.col("product")
    own, back = lines[: start[-1]], lines[start[-1] :].unique(["basket", "product"])
    back = back.filter(
        ~pair.is_in(own.filter(pl.col("basket").is_in(back["basket"].implode())).select(pair).to_series().implode())
    )
    sums = np.zeros(n_baskets, np.uint64)
    for some in own, back:
        np.add.at(sums, some["basket"].to_numpy(), some["product"].hash().to_numpy())
    return sums


def _named_by_contents(baskets: pl.DataFrame, lines: pl.DataFrame, products: IdMap) -> pl.DataFrame:
    """A loose line is known by its day, product and quantity, as the first, second, … of its kind."""
    loose = baskets.filter(pl.col("customer").is_null(), pl.col("_receipt").str.contains(LOOSE))
    if loose.is_empty():
        return baskets
    own = loose.join(
        lines.group_by("basket").agg(pl.min("product"), pl.sum("quantity")),
        left_on=pl.col("_row").cast(pl.Int32),
        right_on="basket",
        maintain_order="left",
    )
    own = own.with_columns(product=products.spellings(own["product"].to_numpy()))
    kinds = own.select(kind=pl.format("line/{}/{}/{}", pl.col("time") // DAY, "product", pl.col("quantity").round(3)))
    names = kinds.select(pl.format("{}/{}", "kind", pl.int_range(pl.len()).over("kind")))
    return baskets.with_columns(baskets["_receipt"].clone().scatter(loose["_row"], names.to_series()))
