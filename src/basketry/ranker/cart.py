"""Completing a cart: affinity's candidates and signals, put in order by the learner."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from basketry.affinity import signals as s
from basketry.affinity.baskets import Baskets, Holders, Tastes
from basketry.affinity.catalogue import Catalogue
from basketry.affinity.knowledge import Knowledge
from basketry.affinity.signals import CANDIDATES, Carts, Memory, Rows, candidates
from basketry.affinity.variety import varied
from basketry.compute.pool import Pool
from basketry.compute.progress import progress
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.visits import after_usual_gap
from basketry.ranker.cart_examples import fair_share, held_baskets, training_carts
from basketry.ranker.examples import Examples
from basketry.ranker.learner import Learner, Recipe
from basketry.ranker.network import expit
from basketry.storage.bundle import Bundle

RECIPE = Recipe(purchases=0, networks=2, hidden=(64, 32), epochs=3, rounds=0)
FEW_CARTS, MOST_CARTS, LINES_PER_CART = 7_000, 40_000, 12
CARTS_PER_TASK = 256


@dataclass(frozen=True, eq=False)
class CartRanker:
    data: Dataset
    known: Knowledge
    learner: Learner | None
    """None where the shop has too few baskets to learn from."""

    @classmethod
    def fit(cls, data: Dataset, pool: Pool, seed: int) -> CartRanker:
        """The signals of the held baskets come from knowledge without them; the knowledge that is kept has them."""
        with progress("Learning what goes together", 2) as step:
            known, examples = knowledge_and_examples(data, pool, seed)
            step("learner")
            return cls(data, known, Learner.train(examples, examples, RECIPE, pool, seed) if examples else None)

    def update(self, data: Dataset, pool: Pool, seed: int) -> CartRanker:
        known = self.known.updated(Baskets.of(data), Catalogue.of(data.products), pool, seed)
        return CartRanker(data, known, self.learner)

    @cached_property
    def memory(self) -> Memory:
        """Carts of one product need no more than `_little_memory`, which is far quicker to build."""
        baskets, holders, _ = self._little_memory
        with Pool(calls_blas=False) as pool:
            tastes = pool.start(Tastes.of, baskets, self.known.links.sales)
            return Memory(baskets, holders if len(baskets.dates) else Holders.of(baskets), tastes())

    @cached_property
    def _little_memory(self) -> Memory:
        baskets = Baskets.of(self.data)
        return Memory(baskets, Holders.of(baskets) if len(baskets.dates) else Holders.none(), Tastes.none())

    @cached_property
    def _shoppers(self) -> np.ndarray:
        return self._little_memory.baskets.shoppers(len(self.data.customers))

    def carts(
        self, start: np.ndarray, product: np.ndarray, customer: np.ndarray, time: np.ndarray | None = None
    ) -> Carts:
        """Carts of these customers, or of `UNKNOWN`, at these times. By default they follow all the data."""
        baskets, shopper = self._little_memory.baskets, self._shoppers[customer]
        first, stop = baskets.shopper_start[shopper], baskets.shopper_start[shopper + (shopper >= 0)]
        askers = np.zeros((len(customer), 8))
        askers[:, :2], askers[:, 4], askers[:, 5], askers[:, 6] = len(baskets.order), shopper, first, stop
        if time is not None:
            askers[:, 7] = time / DAY * self.data.clock.has_gaps
            askers[:, 0] = baskets.dates.searchsorted(askers[:, 7]) if len(baskets.dates) else len(baskets.order)
        elif len(baskets.dates):
            askers[:, 7] = baskets.dates[-1]
        elif self.data.clock.has_gaps and (known := shopper >= 0).any():
            askers[known, 7] = after_usual_gap(self.data, customer[known])[1] / DAY
        return Carts(start, product.astype(np.int32), askers, np.zeros((len(customer), 0), np.int32))

    def rows(
        self, numbers: np.ndarray, carts: Carts, allowed: np.ndarray, k: int, tilt: np.ndarray | None = None
    ) -> tuple[Rows, np.ndarray]:
        """At least k candidates for each cart, if as many are allowed, and their scores. `tilt` multiplies the odds."""
        most = min(max(CANDIDATES if tilt is None else 3 * CANDIDATES, k), len(allowed))
        memory = self.memory if len(carts.product) > len(carts.askers) else self._little_memory
        rows = candidates(numbers, carts, self.known, memory, allowed, most, 0)
        chance = expit(self.learner.log_odds(rows.signals)) if self.learner else rows.signals[:, s.BLEND].copy()
        if tilt is not None:
            chance *= tilt[rows.product] / (1 + chance * (tilt[rows.product] - 1))
        return rows, varied(rows, chance, self.known.catalogue.category)

    def complete(
        self, start: np.ndarray, product: np.ndarray, customer: np.ndarray, time: np.ndarray | None, k: int, pool: Pool
    ) -> list[np.ndarray]:
        """For many carts: the starts of their runs of candidates, the products and the scores."""
        carts = self.carts(start, product, customer, time)
        allowed = self.data.products["merchandise"].to_numpy(writable=True)

        def work(numbers: np.ndarray) -> tuple[np.ndarray, ...]:
            rows, score = self.rows(numbers, carts, allowed, k)
            return rows.sizes, rows.product, score

        sizes, *columns = _in_batches(work, len(customer), pool)
        return [ragged.starts_of(sizes), *columns]

    def to_bundle(self) -> Bundle:
        return {"known": self.known.to_bundle(), "learner": self.learner and self.learner.to_bundle()}

    @classmethod
    def from_bundle(cls, bundle: Bundle, data: Dataset) -> CartRanker:
        learner = bundle["learner"] and Learner.from_bundle(bundle["learner"])
        return cls(data, Knowledge.from_bundle(bundle["known"]), learner)


def knowledge_and_examples(data: Dataset, pool: Pool, seed: int) -> tuple[Knowledge, Examples | None]:
    baskets, parts = Baskets.of(data), []
    stages, holders = held_baskets(baskets, seed), Holders.of(baskets)
    allowed, most = np.diff(holders.start) > 0, min(CANDIDATES, baskets.n_products)
    n_carts = int(np.clip(len(baskets.product) // LINES_PER_CART, FEW_CARTS, MOST_CARTS))
    learnt = Knowledge.in_stages(baskets, stages, Catalogue.of(data.products), pool, seed)
    for held, (past, known) in zip(stages, learnt, strict=False):
        carts, shopper = training_carts(baskets, fair_share(baskets, held), n_carts // len(stages), seed)
        memory = Memory(baskets, holders, Tastes.of(past, known.links.sales))
        shared = carts, known, memory, allowed, most, seed % 2**63
        sizes, product, signals, kept = _in_batches(candidates, len(shopper), pool, *shared)
        label = (product[:, None] == carts.hidden.repeat(sizes, axis=0)).any(axis=1)
        kept /= (carts.hidden >= 0).sum(axis=1).repeat(sizes)  # So the offset takes out the odds of several hidden.
        parts.append((signals, label, kept, shopper.repeat(sizes), signals[:, s.HABIT] > 0))
    return next(learnt)[1], Examples(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _in_batches(work: Callable[..., Any], n: int, pool: Pool, *shared: object) -> list[np.ndarray]:
    parts = pool.map(work, np.array_split(np.arange(n), n // CARTS_PER_TASK + 1), *shared)
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
