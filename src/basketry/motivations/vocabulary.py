"""The items that the model sees: common products one by one, and rare ones pooled by category."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.data.dataset import KIND, Dataset
from basketry.errors import BasketryError

SET_ASIDE = -1
MAX_PRODUCTS = 30_000
"""By default, at most about this many products are modelled one by one."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    items: pl.DataFrame
    """A row for each item: product (null for a pool), name, brand, category, department and pooled."""
    products: pl.DataFrame
    """A row for each product of the catalogue: product, name, item (or `SET_ASIDE`), treatment and baskets."""

    @classmethod
    def of(cls, data: Dataset, min_baskets: int | None) -> Vocabulary:
        table = data.products.select("product", "name", "brand", "category", "department", "merchandise")
        table = table.with_columns(baskets=data.baskets_per_product, shelf=KIND)
        sales = table.filter("merchandise")["baskets"].to_numpy()
        if not sales.any():
            raise BasketryError(
                "None of the products sold counts as merchandise: name those that are with --merchandise."
            )
        least = min_baskets or default_min_baskets(sales)

        common = pl.col("merchandise") & (pl.col("baskets") >= least)
        rare = pl.col("merchandise") & ~common
        pooled = rare & pl.col("shelf").is_not_null() & ((pl.col("baskets") * rare).sum().over("shelf") >= least)
        treatment = pl.when(common).then(pl.lit("modelled")).when(pooled).then(pl.lit("pooled"))
        left_out = pl.when(rare).then(pl.lit("set aside")).otherwise(pl.lit("not merchandise"))
        table = table.with_columns(treatment=treatment.otherwise(left_out), common=common, pooled=pooled)
        pool_number = pl.when("pooled").then("shelf").rank("dense").cast(pl.Int32) - 1
        item = pl.when("common").then(pl.col("common").cum_sum() - 1).otherwise(pl.col("common").sum() + pool_number)
        table = table.with_columns(item=item.cast(pl.Int32).fill_null(SET_ASIDE))

        own = pl.when(~pl.col("pooled"))
        items = (
            table.filter(pl.col("item") != SET_ASIDE)
            .sort("item", pl.col("baskets") * -1, "product")
            .unique("item", keep="first", maintain_order=True)
            .select(
                own.then("product"),
                own.then("name").otherwise(pl.format("Other {}", "shelf")),
                own.then("brand"),
                "category",
                "department",
                "pooled",
            )
        )
        if items.is_empty():
            raise BasketryError(f"No product stands in {least:,} baskets or more: lower --min-baskets.")
        return cls(items, table.select("product", "name", "item", "treatment", "baskets"))

    @property
    def categories(self) -> np.ndarray:
        """A number from 0 for each item's category. An item without one is a category of its own."""
        rank = self.items["category"].rank("dense").fill_null(0).to_numpy().astype(np.int64)
        return np.where(rank > 0, rank, rank.max() + np.cumsum(rank == 0)) - 1

    def items_in(self, data: Dataset) -> np.ndarray:
        """The item of each of a dataset's product codes, or `SET_ASIDE`."""
        codes = data.product_ids.codes(self.products["product"])
        item = np.full(len(data.products), SET_ASIDE, dtype=np.int32)
        item[codes[codes >= 0]] = self.products["item"].to_numpy()[codes >= 0]
        return item

    def coverage(self) -> dict[str, int]:
        """How many of the products sold, and of their purchases, got each treatment."""
        sold = self.products.filter(pl.col("baskets") > 0)
        counts: dict[str, int] = {}
        for treatment in "modelled", "pooled", "set aside", "not merchandise":
            baskets = sold.filter(pl.col("treatment") == treatment)["baskets"]
            key = treatment.replace(" ", "_")
            counts |= {f"products_{key}": len(baskets), f"purchases_{key}": int(baskets.sum())}
        return counts


def default_min_baskets(sales: np.ndarray) -> int:
    """From 1 in a tiny shop to 30 in a large one, but never so high that half of all purchases are rare."""
    falling = np.sort(sales)[::-1]
    suited = min(int(np.sqrt(falling.sum()) / 60), 30)
    median_purchase = falling[np.searchsorted(np.cumsum(falling), falling.sum() / 2)]
    crowded = falling[MAX_PRODUCTS] + 1 if len(falling) > MAX_PRODUCTS else 1
    return int(max(min(suited, median_purchase), min(crowded, falling[0]), 1))
