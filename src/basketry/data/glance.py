"""The shop at a glance: plain figures that need no model."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.data.rhythm import LENGTHS, Rhythm
from basketry.data.tally import Tally
from basketry.errors import BasketryError

if TYPE_CHECKING:
    from basketry.data.dataset import Dataset

LEVELS = ("product", "category", "department")
HEAD = 80
"""The short head is the fewest products that make this percentage of purchases."""
PRICED = 0.9
"""Money is the measure of sales if this share of purchases has an amount."""
BANDED = 0.97
"""Bands of equal width reach this share of the baskets, and one open band holds the rest."""
CURVE_POINTS = 200


class Glance:
    """What sells, when, and how often. Get one with `Dataset.glance`.

    A purchase is a product in a basket, whatever its quantity. Postage, fees and the like stand in `not_merchandise`
    only. A table has no rows, and a figure is null, where the data cannot tell.
    """

    def __init__(self, data: Dataset, threads: int | None = None) -> None:
        with Pool(threads) as pool:
            tallies = pool.map(Tally.of, data.shards, data.products["merchandise"].to_numpy(), data.clock)
        self._tally = Tally.total(tallies)
        self._rhythm = Rhythm(self._tally)
        self._ordered = data.clock.has_order
        counts = self._tally.products
        catalogue = data.products.select("product", "name", "category", "department", "merchandise")
        sold = catalogue[counts["code"]].hstack(counts.drop("code"))
        goods = sold.filter("merchandise")
        has_money = goods["amount"].sum() > 0 and goods["priced"].sum() >= PRICED * float(goods["purchases"].sum())
        self.measure = "amount" if has_money else "purchases"
        """The column that ranks and that shares are of: money where it is known."""
        self.unit = self._rhythm.unit
        """The period of `sales` that suits the data: day, week or month."""
        self._money = pl.col("amount") if has_money else pl.lit(None, pl.Float64).alias("amount")
        self._goods, self._others = goods, sold.filter(~pl.col("merchandise"))

    def summary(self) -> pl.DataFrame:
        """One row of totals and typical values."""
        tally, goods = self._tally, self._goods
        baskets, purchases = tally.sizes["baskets"].sum(), goods["purchases"].sum()
        amount = goods["amount"].sum() if self.measure == "amount" else None
        customers, returning = (tally.trips.filter(trip=trip)["baskets"].sum() for trip in (1, 2))
        medians = {"median_size": _quantile(tally.sizes, 0.5), "median_gap": _quantile(tally.gaps, 0.5)}
        counts = {"customers": customers, "baskets": baskets, "products": len(goods), "purchases": purchases} | medians
        figures = {
            "amount": amount,
            "basket_amount": _ratio(amount, baskets),
            "mean_size": _ratio(purchases, baskets),
            "single_share": _ratio(tally.sizes.filter(size=1)["baskets"].sum(), baskets),
            "returning_share": _ratio(returning, customers),
            "within_week": _ratio(tally.gaps.filter(pl.col("days") <= 7)["baskets"].sum(), tally.gaps["baskets"].sum()),
            "reorder_rate": _ratio(goods["reorders"].sum(), goods["later"].sum()),
            "growth": self._growth(),
        }
        return pl.DataFrame([counts | figures], dict.fromkeys(counts, pl.Int64) | dict.fromkeys(figures, pl.Float64))

    def sales(self, every: str | None = None) -> pl.DataFrame:
        """Sales by day, week or month.

        A period that the export covers only in part is not `complete`. The `ratio` of a complete one is its sales
        over the median of those with any.
        """
        units = list(LENGTHS)[list(LENGTHS).index(self._rhythm.finest) :]
        table = self._rhythm.sales(_one_of(every or self.unit, units, "every"))
        value = pl.when("complete").then(self.measure)
        ratio = value / value.filter(value > 0).median()
        return table.select("period", "baskets", "purchases", self._money, "complete", ratio=ratio)

    def _growth(self) -> float | None:
        """From the first half of the complete periods to the second. Days are taken in whole weeks."""
        values = self.sales().filter("complete")[self.measure]
        half = len(values) // 14 * 7 if self.unit == "day" else len(values) // 2
        ratio = _ratio(values.tail(half).sum(), values.head(half).sum())
        return None if ratio is None else ratio - 1

    def best(self, by: str = "product") -> pl.DataFrame:
        """Products, categories or departments, best first. Products that have none of the kind share a null row."""
        table = self._grouped(_one_of(by, LEVELS, "by"))
        table = table.with_columns(self._money, share=_share(self.measure)).drop("later", "reorders")
        return table.sort(self.measure, by, descending=[True, False], nulls_last=True)

    def _grouped(self, by: str) -> pl.DataFrame:
        sums = pl.col("purchases", "amount", "later", "reorders")
        if by == "product":
            return self._goods.select("product", "name", sums)
        table = self._goods.group_by(by, maintain_order=True).agg(pl.len().cast(pl.Int64).alias("products"), sums.sum())
        return table.clear() if table[by].is_null().all() else table

    def not_merchandise(self) -> pl.DataFrame:
        """The postage, fees and the like that every other table leaves out, commonest first."""
        table = self._others.select("product", "name", "purchases", self._money)
        return table.sort("purchases", "product", descending=[True, False])

    def basket_sizes(self, bands: int | None = None) -> pl.DataFrame:
        """Baskets by their number of different products, from `low` to `high`.

        With `bands`, there are at most so many rows, and the last has no upper end.
        """
        return _spread(self._tally.sizes, 1, bands)

    def gaps(self, bands: int | None = None) -> pl.DataFrame:
        """Baskets by the days since their customer's basket before, in the form of `basket_sizes`."""
        return _spread(self._tally.gaps, 0, bands, widths=(1, 7, 14, 28))

    def week(self, by: str | None = None) -> pl.DataFrame:
        """Baskets by weekday and hour, or by one of them, with their `share` of an average week."""
        table = self._rhythm.week()
        if by is None:
            return table
        table = table.drop_nulls(_one_of(by, ("weekday", "hour"), "by"))
        return table.group_by(by, maintain_order=True).agg(pl.col("baskets", "share").sum())

    def reorders(self, by: str = "trip") -> pl.DataFrame:
        """Of the `purchases` after a customer's first trip, the `reorders`: products that they had bought before."""
        rate = (pl.col("reorders") / pl.col("purchases")).alias("rate")
        if _one_of(by, ("trip", *LEVELS), "by") == "trip":
            trips = self._tally.trips.filter((pl.col("trip") > 1) & self._ordered)
            return trips.select("trip", pl.col("baskets").alias("customers"), "purchases", "reorders", rate)
        table = self._grouped(by).drop("purchases", "amount").rename({"later": "purchases"})
        table = table.filter(pl.col("purchases") > 0).with_columns(rate)
        return table.sort("rate", by, descending=[True, False], nulls_last=True)

    def head_and_tail(self) -> pl.DataFrame:
        """The short head, which is the fewest products that make 80% of purchases, and the long tail."""
        purchases = pl.col("purchases")
        ahead = (purchases.cum_sum() - purchases) * 100 < HEAD * purchases.sum()
        parts = self._by_purchases().group_by(
            part=pl.when(ahead).then(pl.lit("head")).otherwise(pl.lit("tail")), maintain_order=True
        )
        table = parts.agg(
            pl.len().cast(pl.Int64).alias("products"),
            pl.col("purchases", "amount").sum(),
            bought_once=(purchases == 1).sum().cast(pl.Int64),
        )
        shares = {"product_share": "products", "purchase_share": "purchases", "amount_share": "amount"}
        return table.with_columns(self._money).with_columns(**{name: _share(of) for name, of in shares.items()})

    def concentration(self) -> pl.DataFrame:
        """The share of purchases that the most bought `products` make, at a few hundred points and the head's end."""
        table = self._by_purchases().select(
            products=pl.int_range(1, pl.len() + 1),
            product_share=pl.int_range(1, pl.len() + 1) / pl.len(),
            purchase_share=pl.col("purchases").cum_sum() / pl.col("purchases").sum(),
        )
        # The curve bends most at its start, so the points crowd there.
        points = np.ceil(len(table) * np.linspace(0, 1, CURVE_POINTS + 1) ** 2).astype(int).tolist()
        return table.filter(pl.col("products").is_in(points + self.head_and_tail()["products"].head(1).to_list()))

    def _by_purchases(self) -> pl.DataFrame:
        return self._goods.select("purchases", "amount").sort("purchases", "amount", descending=True)


def _one_of(choice: str, choices: Collection[str], option: str) -> str:
    if choice not in choices:
        raise BasketryError(f"{option} cannot be {choice!r} here: choose from {', '.join(choices)}.")
    return choice


def _share(column: str) -> pl.Expr:
    return pl.col(column) / pl.col(column).sum()


def _ratio(part: Any, whole: Any) -> float | None:
    return part / whole if whole and part is not None else None


def _quantile(counts: pl.DataFrame, share: float) -> int | None:
    """The least key that this share of the baskets do not exceed."""
    reached = counts.filter(pl.col("baskets").cum_sum() >= share * pl.col("baskets").sum())
    return reached.item(0, 0) if len(reached) else None


def _spread(counts: pl.DataFrame, least: int, bands: int | None, widths: tuple[int, ...] = (1, 2, 5)) -> pl.DataFrame:
    """A row for each key or, with `bands`, for each run of keys, of the first of `widths` × 1, 10, 100… that fits."""
    if bands is not None and bands < 2:
        raise BasketryError(f"bands cannot be {bands}: give 2 or more.")
    key, baskets = (column.to_numpy() for column in counts)
    low, high = key, pl.Series(key)
    if bands and len(key):
        reach = int(key[-1]) if key[-1] - least < bands else _quantile(counts, BANDED) or least
        width = next(w * 10**power for power in range(19) for w in widths if (reach - least) // (w * 10**power) < bands)
        low = np.arange(least, reach + 1, width)
        baskets = np.bincount(np.searchsorted(low, key, "right") - 1, baskets).astype(np.int64)
        high = pl.Series([*(low[1:] - 1).tolist(), None], dtype=pl.Int64)
    return pl.DataFrame({"low": low, "high": high, "baskets": baskets}).with_columns(share=_share("baskets"))
