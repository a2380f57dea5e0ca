"""A customer's shelves: what they will buy again, and their next basket."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.ranker.model import Ranker
from basketry.ranker.sets import best_sizes
from basketry.reorder.signals import NOVEL, Choice, Queries, Rows
from basketry.shop.asking import Asked
from basketry.shop.lists import Filters, Lists, first_of
from basketry.shop.reasons import reasons_for

MANY = 200
"""Fewer visits than this are not worth starting threads for."""
USUAL_K = 10


class Shelves:
    def __init__(self, ranker: Ranker, lists: Lists) -> None:
        self.ranker, self.lists, self.signals = ranker, lists, ranker.signals
        products = lists.data.products
        self._categories = np.array(products["category"].fill_null(products["department"]).to_list(), dtype=object)
        self._choice = lru_cache(16)(self._choose)

    def _choose(self, filters: Filters, selling: bool, novel: int) -> Choice:
        return Choice(novel, self.lists.eligible(filters), selling)

    def fill(
        self, asked: Asked, shelf: str, k: int | None, as_set: str | None, filters: Filters, selling: bool, threads: Any
    ) -> pl.DataFrame:
        """Someone without earlier baskets gets popular products, on any shelf."""
        size = k or USUAL_K
        mixed = self._choice(filters, selling, min(max(NOVEL, size), len(self._categories)))
        jobs: list[Any] = [(asked.queries, mixed, size, None)]
        if shelf == "buy-again":
            known, strangers = ([one[is_new == (one.end == one.first)] for one in asked.queries] for is_new in (0, 1))
            again = self._choice(filters, selling, 0)
            jobs = [
                (known, again, k or len(self._categories) if as_set else size, as_set),
                (strangers, mixed, size, None),
            ]

        def run(pool: Pool) -> list[tuple[Any, ...]]:
            return [part for job in jobs for part in self._run(pool, asked, *job)]

        if len(asked.customers) < MANY:
            parts = run(Pool(1))
        else:
            with Pool(threads) as pool:
                parts = run(pool)
        *arrays, reasons = zip(*parts or [self._pick(self.signals.no_rows(), asked, size, None)], strict=True)
        number, sizes, product, score = map(np.concatenate, arrays)
        start, rows = ragged.take(ragged.starts_of(sizes), np.argsort(number))
        texts = reasons[0] if len(number) == 1 and len(reasons) == 1 else pl.concat(reasons).gather(rows)
        return self.lists.table(start, product[rows], score[rows], texts, asked.customers)

    def _run(
        self, pool: Pool, asked: Asked, queries: list[Queries], choice: Choice, k: int, as_set: str | None
    ) -> list[tuple[Any, ...]]:
        return self.signals.each(pool, queries, choice, lambda rows: self._pick(rows, asked, k, as_set))

    def _pick(self, rows: Rows, asked: Asked, k: int, as_set: str | None) -> tuple[Any, ...]:
        chance = self.ranker.chances(rows)
        if as_set == "threshold":
            chance = np.where(chance >= self.ranker.threshold, chance, -np.inf)
        start, picked = self.lists.best(rows.start, rows.product, chance, len(chance) if as_set == "best" else k)
        if as_set == "best":
            start, picked = first_of(start, picked, np.minimum(best_sizes(start, chance[picked], self.ranker.beta), k))
        product, clock = rows.product[picked], self.lists.data.clock
        words = reasons_for(rows.signals[picked], self._categories[product], clock, gaps=asked.gaps, today=asked.today)
        return rows.queries.number, np.diff(start), product, chance[picked], pl.Series(words, dtype=pl.String)
