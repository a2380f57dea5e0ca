"""A customer's shelves. Each is filled by one job or several, whose best products are then put together."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.data.lists import Filters, Lists, first_of
from basketry.ranker.longtail import appetite, balance
from basketry.ranker.sets import best_sizes
from basketry.reorder.signals import NOVEL, Choice, Queries, Rows
from basketry.shop.asking import Asked, Question, ask
from basketry.shop.reasons import Reasons
from basketry.shop.wish import USUAL_K, Wish

MANY = 200
"""Fewer visits than this are not worth starting threads for."""


@dataclass(frozen=True)
class Job:
    model: Any
    choice: Choice
    k: int
    leans: bool = True
    as_set: str | None = None


class Picked(NamedTuple):
    """Products for visits, a row each."""

    visit: np.ndarray
    product: np.ndarray
    score: np.ndarray
    reason: np.ndarray

    def at(self, rows: np.ndarray | slice) -> Picked:
        return Picked(*(column[rows] for column in self))


NOTHING = Picked(*(np.zeros(0, kind) for kind in (np.int64, np.int32, np.float32, object)))


class Shelves:
    """`part` gives a fitted part, of those in `parts`, and refuses another."""

    def __init__(self, part: Callable[[str], Any], parts: list[str], lists: Lists) -> None:
        self.part, self.parts, self.lists, self.data = part, parts, lists, lists.data
        self.signals = part("discovery" if "discovery" in parts and "reorder" not in parts else "reorder").signals
        self.reasons = Reasons(lists.data)
        self._choice = lru_cache(32)(self._choose)

    @cached_property
    def _proposer(self) -> Any:
        return self.part("discovery").proposer(self.data)

    def _choose(self, filters: Filters, selling: bool, novel: int, proposed: bool, side: str | None) -> Choice:
        eligible, tail, unsold = self.lists.eligible(filters), self.data.long_tail, self.data.baskets_per_product == 0
        eligible &= {None: True, "head": ~tail, "tail": tail, "unsold": unsold}[side]
        return Choice(min(novel, len(eligible)), eligible, selling, proposer=self._proposer if proposed else None)

    def fill(self, question: Question, wish: Wish) -> pl.DataFrame:
        """Someone without earlier baskets gets popular products, on any shelf."""
        asked = ask(self.signals, question)
        k, n, barred = wish.k or USUAL_K, len(asked.customers), None
        if 0 < len(wish.filters.exclude) <= NOVEL - k:
            # There are candidates to spare, so those of all callers are made alike, from tables that are kept.
            barred = ~self.lists.eligible(wish.filters)
            wish = replace(wish, filters=replace(wish.filters, exclude=()))
        with Pool(wish.threads) if n >= MANY else nullcontext(Pool(1)) as pool:
            run = partial(self._run, pool, asked, barred)
            if wish.shelf == "buy-again":
                known, new = (_with_baskets(asked.queries, has) for has in (True, False))
                k = wish.k or (len(self.data.products) if wish.as_set else USUAL_K)
                found = run(known, self._again(wish, k)) + run(new, self._mixed(wish))
            elif wish.shelf == "next-basket" and "discovery" not in self.parts:
                found = run(asked.queries, self._mixed(wish))
            else:
                sides = (None,) if wish.long_tail is None else ("head", "tail")
                found, queries = [], asked.queries
                if wish.shelf == "next-basket" and "reorder" in self.parts:
                    found = run(queries, self._again(wish, k))
                    queries = _with_room(queries, found, self.part("discovery").ceiling, k, n)
                found += [part for side in sides for part in run(queries, self._new(wish, side, k))]
            kept = run(asked.queries, self._new(wish, "unsold", min(wish.unsold, k))) if wish.unsold else []

        start, picked = _in_order(found, n)
        if wish.long_tail is not None:
            picked = picked.at(self._balanced(start, picked, asked, wish))
        if kept:
            picked = _with_places_for(_in_order(kept, n)[1], picked, k, n)
        rows: np.ndarray | slice
        if n == 1:
            start, rows = np.array([0, min(k, len(picked.visit))]), slice(k)
        else:
            start = picked.visit.searchsorted(np.arange(n + 1))
            start, rows = first_of(start, np.arange(len(picked.visit)), np.full(n, k))
        _, product, score, reason = picked.at(rows)
        return self.lists.table(start, product, score, reason.tolist(), asked.customers)

    def _again(self, wish: Wish, k: int) -> Job:
        choice = self._choice(wish.filters, wish.selling, 0, False, None)
        return Job(self.part("reorder"), choice, k, wish.shelf != "buy-again", wish.as_set)

    def _mixed(self, wish: Wish) -> Job:
        k = wish.k or USUAL_K
        return Job(self.part("reorder"), self._choice(wish.filters, wish.selling, max(NOVEL, k), False, None), k)

    def _new(self, wish: Wish, side: str | None, k: int) -> Job:
        model = self.part("discovery")
        return Job(model, self._choice(wish.filters, wish.selling, max(model.CANDIDATES, k), True, side), k)

    def _run(
        self, pool: Pool, asked: Asked, barred: np.ndarray | None, queries: list[Queries], job: Job
    ) -> list[Picked]:
        if asked.session and job.choice.proposer:
            job = replace(job, choice=replace(job.choice, proposer=partial(self._proposer, session=asked.session)))
        return self.signals.each(pool, queries, job.choice, partial(self._pick, asked, barred, job)) if queries else []

    def _pick(self, asked: Asked, barred: np.ndarray | None, job: Job, rows: Rows) -> Picked:
        chance, leaned = job.model.scores(rows, self.data)
        score = leaned if job.leans else chance
        if barred is not None:
            score = np.where(barred[rows.product], -np.inf, score)
        if job.as_set == "threshold":
            score = np.where(score >= job.model.threshold, score, -np.inf)
        start, picked = self.lists.best(rows.start, rows.product, score, len(score) if job.as_set == "best" else job.k)
        if job.as_set == "best":
            start, picked = first_of(start, picked, np.minimum(best_sizes(start, score[picked], job.model.beta), job.k))
        words = np.array(self.reasons.of(rows, picked, gaps=asked.gaps, today=asked.today), dtype=object)
        return Picked(rows.queries.number.repeat(start[1:] - start[:-1]), rows.product[picked], score[picked], words)

    def _balanced(self, start: np.ndarray, picked: Picked, asked: Asked, wish: Wish) -> np.ndarray:
        tail, liking = self.data.long_tail, np.zeros(len(start) - 1)
        for queries in asked.queries if wish.tail_by != "share" else ():
            liking[queries.number] = appetite(queries, tail)
        k, amount = wish.k or USUAL_K, wish.long_tail or 0.0
        return balance(start, picked.score, tail[picked.product], liking, k, amount, wish.tail_by)


def _with_baskets(queries: list[Queries], has: bool) -> list[Queries]:
    return _kept((one, (one.end > one.first) == has) for one in queries)


def _with_room(queries: list[Queries], found: list[Picked], ceiling: float, k: int, n: int) -> list[Queries]:
    """The visits whose list a product with a score up to the ceiling could still enter."""
    above = [part.visit[part.score > ceiling] for part in found]
    has_room = np.bincount(np.concatenate([np.zeros(0, np.int64), *above]), minlength=n) < k
    return _kept((one, has_room[one.number]) for one in queries)


def _kept(marked: Iterable[tuple[Queries, np.ndarray]]) -> list[Queries]:
    return [one if marks.all() else one[marks] for one, marks in marked if marks.any()]


def _in_order(parts: list[Picked], n: int) -> tuple[np.ndarray, Picked]:
    """By visit, best first, and ties by product; with where each visit starts."""
    picked = Picked(*(np.concatenate(columns) for columns in zip(NOTHING, *parts, strict=True)))
    picked = picked.at(np.lexsort((picked.product, -picked.score, picked.visit)))
    return picked.visit.searchsorted(np.arange(n + 1)), picked


def _with_places_for(kept: Picked, others: Picked, k: int, n: int) -> Picked:
    """All of `kept`, and the best of the others in the places that are left."""
    keys = [some.visit << 32 | some.product for some in (others, kept)]
    others = others.at(~np.isin(*keys))
    start = others.visit.searchsorted(np.arange(n + 1))
    rows = first_of(start, np.arange(len(others.visit)), k - np.bincount(kept.visit, minlength=n))[1]
    return _in_order([kept, others.at(rows)], n)[1]
