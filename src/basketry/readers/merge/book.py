"""A dataset as it was before returns were netted, in two flat tables."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.build import build_dataset
from basketry.data.clock import DAY, Clock
from basketry.data.dataset import Dataset
from basketry.data.events import in_order
from basketry.data.ids import UNKNOWN, IdMap
from basketry.data.origin import FIRST_DAYS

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
                table.with_columns(pl.col("time") + _start_of(origin.first_days)) for table in (baskets, events)
            )

        firsts = origin.returned.group_by("basket").agg(pl.min("customer", "time")).sort("basket")
        emptied = firsts.join(baskets, on="basket", how="anti", maintain_order="left")
        baskets = pl.concat([baskets, emptied], how="diagonal").with_row_index("_row").cast({"_row": pl.Int32})
        first = pl.col("basket").replace_strict(firsts["basket"], firsts["time"], default=None)
        baskets = baskets.with_columns(time=pl.min_horizontal("time", first))
        back = coded(baskets, origin.returned, products)
        contents, lines = _contents(lines, back, len(baskets)), stacked(lines, back)

        noted = origin.receipts.select("basket", _receipt="receipt", _store="store", _time="time")
        baskets = baskets.join(noted, on="basket", how="left", maintain_order="left").with_columns(
            pl.col("_receipt").fill_null(pl.col("basket")),
            time=pl.when(pl.col("customer").is_null()).then(pl.coalesce("_time", "time")).otherwise("time"),
            _contents=contents,
        )
        return cls(baskets.drop("_time"), lines, events)

    def identified(self, by_rows: bool) -> pl.DataFrame:
        """The baskets, to be matched. One whose id only counts an export's rows is known by its time and contents,
        as the first, second, … of its kind."""
        is_counted = pl.col("customer").is_null() & pl.col("_receipt").str.contains(LOOSE) | by_rows
        if not self.baskets.select(is_counted.any()).item():
            return self.baskets
        units = np.bincount(self.lines["basket"], self.lines["quantity"], len(self.baskets)).round(3)
        kind = pl.struct("customer", pl.col("time") // DAY, "_contents", "units").hash()
        kinds = self.baskets.with_columns(units=units).select(kind=kind)
        name = kinds.select(pl.format("{}/{}", "kind", pl.int_range(pl.len()).over("kind"))).to_series()
        return self.baskets.with_columns(_receipt=pl.when(is_counted).then(name).otherwise("_receipt"))

    def to_dataset(self, shell: Dataset, ids: IdMap) -> Dataset:
        """The shell, which has all but its purchases, events and receipts, with those of the self."""
        baskets, lines, events, origin = self.baskets, self.lines, self.events, shell.origin
        is_sold = np.bincount(lines["basket"].to_numpy(), minlength=len(baskets)) > 0
        sold = np.bincount(lines["product"].to_numpy(), minlength=len(ids)) > 0
        products = extended(shell.products, ids.ids.filter(sold))
        customers = extended(shell.customers, baskets["customer"].filter(is_sold))
        code, people = IdMap(products["product"]).codes(ids.ids), IdMap(customers["customer"])

        is_noted = (pl.col("_receipt") != pl.col("basket")) | pl.col("_store").is_not_null()
        is_noted |= pl.col("customer").is_null() & (shell.clock is Clock.RELATIVE)
        receipts = baskets.filter(is_noted).select("basket", receipt="_receipt", store="_store", time="time")
        origin = replace(origin, receipts=receipts.sort("basket"))
        if shell.clock is Clock.RELATIVE:
            tables = (table.drop_nulls("customer").group_by("customer") for table in (baskets.filter(is_sold), events))
            firsts = pl.concat(table.agg(start=pl.min("time") // DAY * DAY) for table in tables)
            origin = replace(
                origin, first_days=firsts.unique("customer", keep="first").sort("customer").cast(FIRST_DAYS)
            )
            time = (
                pl.when(pl.col("customer").is_null())
                .then(pl.col("time") % DAY)
                .otherwise(pl.col("time") - _start_of(origin.first_days))
            )
            baskets, events = baskets.with_columns(time=time), events.with_columns(time=time)
        baskets = baskets.drop(OWN[3:]).with_columns(customer=people.codes(baskets["customer"]))
        lines = lines.with_columns(product=code[lines["product"].to_numpy()])
        data = build_dataset(products, customers, baskets, lines, shell.clock, shell.audit)
        return replace(
            data, events=in_order(events.with_columns(customer=people.codes(events["customer"]))), origin=origin
        )


def coded(baskets: pl.DataFrame, lines: pl.DataFrame, products: IdMap) -> pl.DataFrame:
    """Lines that spell their ids, as those of a book."""
    lines = lines.join(
        baskets.select("basket", "_row").unique("basket", keep="first"), on="basket", maintain_order="left"
    )
    return lines.select("quantity", "amount", basket="_row").with_columns(product=products.codes(lines["product"]))


def stacked(lines: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    """In the columns of the first."""
    if more.is_empty():
        return lines
    return (
        pl.concat([lines, more], how="diagonal")
        .select(lines.columns)
        .with_columns(pl.col(pl.Float32).fill_null(np.nan))
    )


def pairs_of(lines: pl.DataFrame) -> pl.Series:
    return lines["basket"].cast(pl.Int64) * 2**32 + lines["product"]


def extended(table: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """With a row at the end for each id that it lacks."""
    key, ids = table.columns[0], IdMap.of(ids).ids
    return pl.concat([table, ids.filter(IdMap(table[key]).codes(ids) == UNKNOWN).to_frame(key)], how="diagonal")


def _start_of(first_days: pl.DataFrame) -> pl.Expr:
    """On a relative clock, the time that each row's customer counts from."""
    return pl.col("customer").replace_strict(first_days["customer"], first_days["start"], default=0).fill_null(0)


def _contents(own: pl.DataFrame, back: pl.DataFrame, n_baskets: int) -> np.ndarray:
    """The sum of a hash of each distinct product, kept or returned."""
    near, back = own.filter(pl.col("basket").is_in(back["basket"].implode())), back.unique(["basket", "product"])
    back = back.filter(~pairs_of(back).is_in(pairs_of(near).implode()))
    sums = np.zeros(n_baskets, np.uint64)
    for some in own, back:
        np.add.at(sums, some["basket"].to_numpy(), some["product"].hash().to_numpy())
    return sums
