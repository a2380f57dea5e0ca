"""The one place that ranks: which products may be listed, the best k of each run, and the table that users get."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.ids import as_ids
from basketry.errors import BasketryError

MAX_K = 1_000_000
SHORT, FEW_CANDIDATES = 100, 400
Some = Iterable[object] | str | int | None


@dataclass(frozen=True)
class Filters:
    """Which products a caller wants. Non-merchandise is never listed."""

    categories: tuple[str, ...] = ()
    """Categories or departments, in any letter case. None means all."""
    exclude: tuple[str, ...] = ()
    in_stock: bool = True

    @classmethod
    def of(cls, category: Some, exclude: Some, in_stock: bool) -> Filters:
        if category is None and exclude is None and in_stock is True:
            return USUAL
        categories, excluded = (() if some is None else tuple(as_ids(some)) for some in (category, exclude))
        return cls(categories, excluded, bool(in_stock))


USUAL = Filters()


class Lists:
    """The lists of one shop."""

    def __init__(self, data: Dataset) -> None:
        self.data, self._products = data, data.products.select("product", "name").rechunk()
        self._ranks = cache(lambda size: pl.Series("rank", [*range(1, size + 1)], pl.Int64))
        self._in_category = lru_cache(256)(self._find_category)
        merchandise = data.products["merchandise"].to_numpy()
        self._usual = {False: merchandise, True: merchandise & data.products["in_stock"].to_numpy()}

    def eligible(self, filters: Filters) -> np.ndarray:
        """A fresh mark for each product. An excluded id that the shop does not know excludes nothing."""
        marks = self._usual[filters.in_stock].copy()
        if filters.categories:
            marks &= np.logical_or.reduce([self._in_category(name) for name in filters.categories])
        if filters.exclude:
            codes = self.data.product_ids.codes(filters.exclude)
            marks[codes[codes >= 0]] = False
        return marks

    @cached_property
    def _lowered(self) -> list[pl.Series]:
        return [self.data.products[level].str.to_lowercase() for level in ("category", "department")]

    def _find_category(self, name: str) -> np.ndarray:
        levels, wanted = self.data.products.select("category", "department"), " ".join(name.lower().split())
        marks = (self._lowered[0].eq_missing(wanted) | self._lowered[1].eq_missing(wanted)).to_numpy()
        if marks.any():
            return marks
        known = {one.lower(): one for level in levels for one in level.drop_nulls().unique().sort()}
        if not known:
            raise BasketryError("This shop has no categories: fit it again with --products FILE or a category column.")
        close = (
            get_close_matches(wanted[:100], known, 3) or [one for one in known if wanted in one][:3] or list(known)[:5]
        )
        raise BasketryError(f"There is no category {name[:100]!r}: try {', '.join(repr(known[one]) for one in close)}.")

    def best(self, start: np.ndarray, product: np.ndarray, score: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The starts of the runs' lists, and their rows, best first. Ties go to the product that comes first."""
        if len(start) == 2 and start[0] == 0 and start[1] == len(score) <= FEW_CANDIDATES:
            # Sorting them all takes fewer calls, which are what a single answer pays for.
            below = np.negative(score, dtype=np.float32)
            rows = np.lexsort((product, below))[:k]
            rows = rows[below[rows] < np.inf]
            return np.array([0, len(rows)]), rows
        list_start, rows = top_k(score, start, k + 1)
        if (np.diff(score[rows]) == 0).any():
            order = np.lexsort((product, ragged.owners(start)))
            list_start, rows = top_k(score[order], start, k)
            return list_start, order[rows]
        return first_of(list_start, rows, np.full(len(start) - 1, k))

    def table(
        self,
        start: np.ndarray,
        product: np.ndarray,
        score: np.ndarray,
        reasons: Sequence[str] | pl.Series,
        customers: pl.Series | None = None,
    ) -> pl.DataFrame:
        """Runs of products, best first, under the user's own ids."""
        if len(start) == 2 and len(product) <= SHORT and _can_skip_checks():
            table = self.one(product.tolist(), score.tolist(), list(reasons))
            if customers is None:
                return table
            return table.insert_column(0, customers.alias("customer").new_from_index(0, len(product)))
        run, rows = ragged.owners(start), pl.Series(product.astype(np.uint32))
        columns = [
            *(() if customers is None else (customers.gather(run).rename("customer"),)),
            pl.Series("rank", np.arange(len(run)) - start[run] + 1),
            *(column[rows] for column in self._products),
            pl.Series("score", score.astype(np.float64)),
            pl.Series("reason", reasons, pl.String),
        ]
        return pl.DataFrame(columns)

    def one(self, product: list[int], score: list[float], reasons: list[str]) -> pl.DataFrame:
        """The table of a single list."""
        if len(product) > SHORT or not _can_skip_checks():
            return self.table(np.array([0, len(product)]), np.array(product), np.array(score), reasons)
        return _unchecked_table(self._products, self._ranks(len(product)), product, score, reasons)


def _unchecked_table(products: Any, ranks: Any, product: list[int], score: list[float], reasons: list[str]) -> Any:
    """For ten rows, nine tenths of polars' time goes to checks in Python. This calls what lies beneath them."""
    bare = ranks._s
    rows, (ids, names) = bare.new_opt_u32("", product, True), products._df.get_columns()
    rest = bare.new_opt_f64("score", score, True), bare.new_str("reason", reasons, True)
    columns = [bare, ids.gather_with_series(rows), names.gather_with_series(rows), *rest]
    return products._from_pydf(type(products._df)(columns))


@cache
def _can_skip_checks() -> bool:
    """Polars does not promise to keep those calls, so they are tried once."""
    with suppress(Exception):
        products = pl.DataFrame({"product": ["1", "2"], "name": ["a", "b"]})
        return _unchecked_table(products, pl.Series("rank", [1]), [1], [0.5], ["c"]).rows() == [(1, "2", "b", 0.5, "c")]
    return False


def first_of(start: np.ndarray, rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first entries of each run, at most this many."""
    new_start = ragged.starts_of(sizes := np.minimum(np.diff(start), sizes))
    return new_start, rows[np.repeat(start[:-1] - new_start[:-1], sizes) + np.arange(new_start[-1])]
