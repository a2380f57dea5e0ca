"""The segments' public face."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.settings import RunSettings
from basketry.data.dataset import Dataset, require_dataset
from basketry.data.history import shard_of_history
from basketry.data.ids import as_ids
from basketry.data.labels import beside
from basketry.errors import BasketryError, require_fitted, require_whole
from basketry.segments import atlas, describe
from basketry.segments.customers import Customers, known
from basketry.segments.fitted import Fit, standing
from basketry.segments.profiles import LEVELS, Motives
from basketry.segments.settings import SegmentSettings
from basketry.storage.bundle import Bundle


@dataclass(kw_only=True)
class Segments(SegmentSettings, RunSettings):
    """Kinds of customer, by k-means on what they buy. Segments are numbered from 1, by falling size.

    The settings are those of `SegmentSettings` and `RunSettings`.
    """

    def __post_init__(self) -> None:
        SegmentSettings.__post_init__(self)
        RunSettings.__post_init__(self)
        self._fitted: Fit | None = None
        self._part: Any = None
        self.note: str | None = None

    def fit(self, data: Dataset, motivations: Motives | None = None) -> Self:
        """Find the segments afresh in a dataset. Fitted motivations, if given, help to describe and name them."""
        require_dataset(data)
        with Pool(self.threads) as pool:
            self._fitted, self._part = Fit.of(data, motivations, self, self.seed, pool), lambda _: data
        is_short = self.n_segments not in ("auto", len(self.names))
        self.note = f"The customers differ too little for {self.n_segments} segments." if is_short else None
        return self

    def update(self, data: Dataset, motivations: Motives | None = None) -> Self:
        """A new model with the same segments and names, in which every customer is placed again."""
        return self._going_on(data, motivations, relearn=False)

    def relearn(self, data: Dataset, motivations: Motives | None = None) -> Self:
        """The same, but each segment also follows its members to the products and categories that are new."""
        return self._going_on(data, motivations, relearn=True)

    def _going_on(self, data: Dataset, motivations: Motives | None, relearn: bool) -> Self:
        model = replace(self)
        with Pool(self.threads) as pool:
            model._fitted, model._part = self._fit.updated(data, motivations, pool, relearn), lambda _: data
        return model

    @property
    def _fit(self) -> Fit:
        return require_fitted(self._fitted)

    @property
    def names(self) -> list[str]:
        """A readable name for each segment."""
        return list(self._fit.names)

    @property
    def numbers(self) -> np.ndarray:
        """The segment of each row of `data.customers`, or 0 for someone without purchases."""
        return self._fit.numbers.copy()

    def summary(self) -> pl.DataFrame:
        """A row for each segment: its name, its buying power, and what is distinctive of it."""
        table = describe.buying_power(self._fit.tables["members"])  # An update may leave a segment without any.
        table.insert_column(1, pl.Series("name", self.names).gather(table["segment"] - 1))
        for title, column in ("categories", "category"), ("products", "name"), ("motivations", "name"):
            rows = self._fit.tables[title].filter(pl.col("lift") > 1)
            listed = pl.col(column).unique(maintain_order=True).head(3).str.join("; ").alias(title)
            table = table.join(rows.group_by("segment").agg(listed), on="segment", how="left", maintain_order="left")
        return table

    def members(self) -> pl.DataFrame:
        """A row for each customer who bought something: their segment, recency in days, orders, products and spend.

        `usual_gap` is the mean number of days between their visits, and `overdue` whether they are well past it.
        What else is known of them, such as an address, follows.
        """
        table, data = self._fit.tables["members"], self._part("data")
        return beside(table, data.customers[:, 1:], data.customer_ids.codes(table["customer"]), "customer_").clone()

    def typical_categories(self, k: int = 5) -> pl.DataFrame:
        """Each segment's k most distinctive categories, with their share of its purchases and lift over the shop."""
        return self._first("categories", k)

    def typical_products(self, k: int = 10) -> pl.DataFrame:
        """The same for products, up to 100. Each buyer of a product counts once."""
        return self._first("products", k)

    def typical_motivations(self, k: int = 5) -> pl.DataFrame:
        """The same for motivations, where the fit was given them."""
        return self._first("motivations", k)

    def _first(self, name: str, k: int) -> pl.DataFrame:
        require_whole("k", k, 1)
        return self._fit.tables[name].filter(pl.col("rank") <= min(k, 2**31))

    def selection(self) -> pl.DataFrame:
        """Each number and cut that was tried, with the adjusted Rand index between fits on halves of the customers."""
        return self._fit.tables["selection"].clone()

    def map(self) -> pl.DataFrame:
        """A sample of customers by t-SNE: `x` and `y` in two dimensions, and `x3`, `y3` and `z3` in three."""
        fit = self._fit
        if "map" not in fit.tables:
            data, random = self._part("data"), np.random.default_rng(self.seed)
            codes = np.sort(random.permutation(np.flatnonzero(fit.numbers))[: atlas.ON_MAP])
            with Pool(self.threads) as pool:
                some = Customers.of(data, list(data.of_customers(codes)), pool)
                rows = fit.profiler.rows(some, data.products)
                drawn = atlas.draw(fit.placer.space.points(rows, some.facts["products"].to_numpy()), self.seed, pool)
            who = standing(data, some, fit.numbers[codes] - 1, fit.names).select("customer", "segment")
            fit.tables["map"] = who.head(len(drawn)).hstack(drawn)
        return fit.tables["map"].clone()

    def place(self, purchases: Any) -> pl.DataFrame:
        """The segments of customers whom the fit has not seen, in the columns of `members`.

        Parameters
        ----------
        purchases
            One basket, as a list of product ids; one customer's baskets, each such a list or a pair of a time and a
            list; or other sales, as a dataset or anything that `basketry.read` takes.
        """
        fit, own = self._fit, self._part("data")
        if isinstance(purchases, list | tuple | set | pl.Series | np.ndarray):
            baskets = list(purchases)
            is_flat = not any(isinstance(one, list | tuple | set | pl.Series | np.ndarray) for one in baskets)
            data, shards = own, [shard_of_history(own, [as_ids(baskets)] if is_flat else baskets)]
        else:
            data = _in_catalogue(purchases, own)
            if not data.n_customers:
                raise BasketryError("No purchase has a customer, so nobody can be placed: add --column customer=NAME.")
            shards = known(data)
        with Pool(self.threads, calls_blas=data is not own) as pool:
            some = Customers.of(data, shards, pool)
            if not len(some) or (data is not own and not _is_familiar(data, own)):
                raise BasketryError("The shop has none of these products or their categories: check the ids.")
            rows = fit.profiler.rows(some, data.products, None if data is own else _codes(data, own))
            labels = fit.placer.place(rows, some.facts["products"].to_numpy())
        return standing(data, some, labels, fit.names)

    def to_bundle(self) -> Bundle:
        self.map()
        return self._fit.to_bundle() | {"settings": asdict(self) | {"threads": None}}

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Self:
        model = cls(**bundle["settings"])
        model._fitted, model._part = Fit.from_bundle(bundle), part
        return model


def _codes(data: Dataset, own: Dataset) -> np.ndarray:
    return own.product_ids.codes(data.products["product"])


def _is_familiar(data: Dataset, own: Dataset) -> bool:
    return any(data.products[name].is_in(own.products[name].implode()).any() for name in ("product", *LEVELS))


def _in_catalogue(sales: Any, own: Dataset) -> Dataset:
    """Other sales, in which a product that the shop knows is what the shop takes it for."""
    from basketry.readers.merge.read import read_beside

    data = sales if isinstance(sales, Dataset) else read_beside(own, sales)
    codes = pl.Series(_codes(data, own)).replace(-1, None)
    columns = (own.products[name].gather(codes).fill_null(data.products[name]) for name in (*LEVELS, "merchandise"))
    return replace(data, products=data.products.with_columns(columns))
