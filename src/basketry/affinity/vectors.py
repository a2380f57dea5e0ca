"""Two short vectors for each product, learnt by telling a basket's own products from others.

The rest of a basket, as the scaled sum of its `given` vectors, times a product's `wanted` vector estimates the log of
that product's lift. Products that call for the same company get `given` vectors that point the same way.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketry.affinity.baskets import Baskets
from basketry.affinity.catalogue import Catalogue
from basketry.compute import simd
from basketry.compute.jit import kernel
from basketry.compute.random import random_bits
from basketry.compute.rows import row_arithmetic
from basketry.compute.simd import LANES, load, store
from basketry.data import ragged

WIDTH = 2 * LANES
OTHERS = 4
STEP = 0.06
LINES, MOST_PASSES = 10_000_000, 12
FEW_SALES = 15

dot, add, _ = row_arithmetic(WIDTH)


class Vectors(NamedTuple):
    given: np.ndarray
    wanted: np.ndarray

    @classmethod
    def learn(cls, baskets: Baskets, seed: int) -> Vectors:
        random = np.random.default_rng(seed)
        vectors = cls(simd.rows(baskets.n_products, WIDTH), simd.rows(baskets.n_products, WIDTH))
        vectors.given[baskets.product] = 1
        vectors.given[:] *= random.normal(0, 0.02, vectors.given.shape)
        passes = min(LINES / max(len(baskets.product), 1), MOST_PASSES)
        return vectors.go_on(baskets, np.flatnonzero(baskets.sizes > 1), max(passes, 1), STEP, seed)

    def go_on(self, baskets: Baskets, chosen: np.ndarray, passes: float, step: float, seed: int) -> Vectors:
        """Learn from these baskets, in place, at a step that falls to zero."""
        random = np.random.default_rng(seed)
        order = np.concatenate([random.permutation(chosen) for _ in range(int(np.ceil(passes)))])
        if len(order) and len(baskets.product):
            others = baskets.product[random.integers(len(baskets.product), size=1 << 18)]
            order = order[: int(passes * len(chosen))]
            _learn(baskets.start, baskets.product, order, others, step, np.uint64(seed % 2**63), *self)
        return self

    def extended(self, catalogue: Catalogue, baskets: Baskets) -> Vectors:
        """A copy, in which each further product takes after those with its words and its category."""
        n = len(self.given)
        longer = Vectors(*(simd.as_rows(np.pad(own, ((0, baskets.n_products - n), (0, 0)))) for own in self))
        for own, guess in zip(longer, longer.backed_off(catalogue, baskets, n), strict=True):
            own[n:] = guess[n:]
        return longer

    def backed_off(self, catalogue: Catalogue, baskets: Baskets, n_learnt: int | None = None) -> Vectors:
        """The less a product has sold, the more it takes after those with its words and its category."""
        sales = np.bincount(baskets.product, minlength=baskets.n_products)
        sales[len(sales) if n_learnt is None else n_learnt :] = 0
        trust = (sales / (sales + FEW_SALES)).astype(np.float32)
        n, has_category = len(sales), catalogue.category > 0
        kinds = (
            (catalogue.start, catalogue.word, catalogue.weight**2),
            (ragged.starts_of(has_category), catalogue.category[has_category], np.ones(has_category.sum(), np.float32)),
        )
        results = []
        for own in self:
            guess, mass = simd.rows(n, WIDTH), np.zeros(n, np.float32)
            for start, label, weight in kinds:
                _add_means(start, label, weight, trust, own, guess, mass)
            guess *= ((1 - trust) / np.maximum(mass, 1))[:, None]
            guess += own
            results.append(guess)
        return Vectors(*results)


@kernel
def _learn(
    start: np.ndarray,
    product: np.ndarray,
    order: np.ndarray,
    others: np.ndarray,
    first_step: float,
    key: np.uint64,
    given: np.ndarray,
    wanted: np.ndarray,
) -> None:
    """Negative sampling, with the others drawn by their sales, so that no vector has to learn popularity."""
    work, odds = np.zeros((4, WIDTH), np.float32), np.zeros(LANES, np.float32)
    whole, rest, pull, pulls = 0, 1, 2, 3
    for number, basket in enumerate(order):
        simd.prefetch(product, start[order[min(number + 2, len(order) - 1)]])
        own, step = product[start[basket] : start[basket + 1]], first_step * (1 - number / len(order))
        scale, drawn = 1 / np.sqrt(max(len(own) - 1, 1)), np.int64(random_bits(key, number) >> np.uint64(46))
        work[:] = 0
        for one in own:
            add(work, whole, given, one, scale)
        for one in own:
            for low in range(0, WIDTH, LANES):
                store(work, WIDTH + low, load(work, low) - load(given, np.int64(one) * WIDTH + low) * scale)
                store(work, 2 * WIDTH + low, simd.splat(0))
            for k in range(OTHERS + 1):
                odds[k] = dot(work, rest, wanted, others[(drawn + k) & (len(others) - 1)] if k else one)
            store(odds, 0, 1 / (1 + simd.exp(0 - load(odds, 0)) * OTHERS))
            for k in range(OTHERS + 1):
                other, push = others[(drawn + k) & (len(others) - 1)] if k else one, ((k == 0) - odds[k]) * step
                add(work, pull, wanted, other, push * scale)
                add(wanted, other, work, rest, push)
            add(work, pulls, work, pull, 1)
            add(given, one, work, pull, -1)
            drawn += OTHERS
        for one in own:
            add(given, one, work, pulls, 1)


@kernel
def _add_means(
    start: np.ndarray,
    label: np.ndarray,
    weight: np.ndarray,
    trust: np.ndarray,
    own: np.ndarray,
    guess: np.ndarray,
    mass: np.ndarray,
) -> None:
    """Add to each product's guess the mean vectors of its labels."""
    n = label.max() + 1 if len(label) else 0
    sums, totals = np.zeros((n, WIDTH), np.float32), np.ones(n, np.float32)
    for row in range(len(trust)):
        for at in range(start[row], start[row + 1]):
            add(sums, label[at], own, row, trust[row])
            totals[label[at]] += trust[row]
    for row in range(len(trust)):
        for at in range(start[row], start[row + 1]):
            add(guess, row, sums, label[at], weight[at] / totals[label[at]])
            mass[row] += weight[at] * (1 - 1 / totals[label[at]])
