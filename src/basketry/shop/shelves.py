"""A customer's shelves: what they will buy again, and their next basket."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.lists import Filters, Lists, first_of
from basketry.ranker.model import Ranker
from basketry.ranker.sets import best_sizes
from basketry.reorder.signals import NOVEL, Choice, Rows
from basketry.shop.asking import Asked
from basketry.shop.reasons import reasons_for

MANY = 200
"""Fewer visits than this are not worth starting threads for."""
USUAL_K = 10


@dataclass(frozen=True)
class Job:
    choice: Choice
    k: int
    as_set: str | None = None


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
        size, everything = k or USUAL_K, len(self._categories)
        mixed = Job(self._choice(filters, selling, min(max(NOVEL, size), everything)), size)
        jobs = [(asked.queries, mixed)]
        if shelf == "buy-again":
            known, strangers = ([one[is_new == (one.end == one.first)] for one in asked.queries] for is_new in (0, 1))
            again = Job(self._choice(filters, selling, 0), (k or everything) if as_set else size, as_set)
            jobs = [(known, again), (strangers, mixed)]

        parts = []
        with Pool(threads) if len(asked.customers) >= MANY else nullcontext(Pool(1)) as pool:
            for queries, job in jobs:
                parts += self.signals.each(pool, queries, job.choice, partial(self._pick, asked, job))
        *arrays, reasons = zip(*parts or [self._pick(asked, mixed, self.signals.no_rows())], strict=True)
        number, sizes, product, score = map(np.concatenate, arrays)
        start, rows = ragged.take(ragged.starts_of(sizes), np.argsort(number))
        texts = reasons[0] if len(number) == len(reasons) == 1 else pl.concat(reasons).gather(rows)
        return self.lists.table(start, product[rows], score[rows], texts, asked.customers)

    def _pick(self, asked: Asked, job: Job, rows: Rows) -> tuple[Any, ...]:
        chance, leaned = self.ranker.scores(rows)
        score = leaned if job.choice.novel else chance
        if job.as_set == "threshold":
            score = np.where(score >= self.ranker.threshold, score, -np.inf)
        start, picked = self.lists.best(rows.start, rows.product, score, len(score) if job.as_set == "best" else job.k)
        if job.as_set == "best":
            sizes = best_sizes(start, score[picked], self.ranker.beta)
            start, picked = first_of(start, picked, np.minimum(sizes, job.k))
        product, clock = rows.product[picked], self.lists.data.clock
        words = reasons_for(rows.signals[picked], self._categories[product], clock, gaps=asked.gaps, today=asked.today)
        return rows.queries.number, np.diff(start), product, score[picked], pl.Series(words, dtype=pl.String)
