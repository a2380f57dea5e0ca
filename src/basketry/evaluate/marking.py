"""Marking a model's answers against what was bought. Nothing that the model says of itself is taken on trust."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.splits import Truth
from basketry.data.visits import Scored, Visits
from basketry.errors import BasketryError
from basketry.evaluate.metrics import list_metrics
from basketry.evaluate.pairs import Pairs
from basketry.evaluate.past import Past

Products = Literal["all", "repeat", "new"]
PRODUCTS: tuple[Products, ...] = ("all", "repeat", "new")
PRODUCT = 0xFFFFFFFF
"""A pair of a visit and a product is one number, whose low bits are the product."""


class Key:
    """The right answers for some visits. `Key(split.known, split.dated, split.truth).mark(scored)` marks a model.

    Postage and other non-merchandise count neither in a basket nor in a list.
    """

    def __init__(self, data: Dataset, visits: Visits, truth: Truth) -> None:
        self.n_visits, self.n_products = len(visits), len(data.products)
        self.merchandise = np.append(data.products["merchandise"].to_numpy(), True)
        bought = Past(data, visits).bought()
        self.before = _keys(bought.indptr, bought.indices)[self.merchandise[bought.indices]]
        counts = self.merchandise[np.minimum(truth.product, self.n_products)]
        self.truth = np.sort(_keys(truth.start, truth.product)[counts])
        self.again = _within(self.before, self.truth)

        groups = self.truth, self.before, self.before[self.again], self.truth[self.truth & PRODUCT >= self.n_products]
        size, known, repeats, unsold = (np.bincount(keys >> 32, minlength=len(visits)) for keys in groups)
        catalogue = self.merchandise[:-1].sum() + unsold
        self.wanted = {"all": size, "repeat": repeats, "new": size - repeats}
        self.choices = {"all": catalogue, "repeat": known, "new": catalogue - known}

    def mark(self, scored: Scored) -> Marked:
        sizes = len(scored.start) - 1, scored.start[-1], scored.start[-1]
        if sizes != (self.n_visits, len(scored.product), len(scored.score)):
            raise BasketryError(f"A model answered {sizes[0]:,} of {self.n_visits:,} visits: give a run for each.")
        if len(scored.product) and not 0 <= scored.product.min() <= scored.product.max() < self.n_products:
            raise BasketryError(
                "A model scored a product that is not in its data: use the codes of the data it is given."
            )
        keys = _keys(scored.start, scored.product)
        if (np.diff(np.sort(keys)) == 0).any():
            raise BasketryError("A model scored a product twice for one visit: give each product once.")
        score, chance = (
            np.where(np.isnan(values) | ~self.merchandise[scored.product], -np.inf, values)
            for values in (scored.score, scored.score if scored.chance is None else scored.chance)
        )
        return Marked(self, scored.start.astype(np.int64), keys, score, chance, _within(keys, self.before))


@dataclass(frozen=True, eq=False)
class Marked:
    key: Key
    start: np.ndarray
    keys: np.ndarray
    score: np.ndarray
    chance: np.ndarray
    is_repeat: np.ndarray

    def top(self, k: int, products: Products = "all") -> tuple[np.ndarray, np.ndarray]:
        """The starts of the visits' lists, and their entries as pairs of a visit and a product."""
        eligible = True if products == "all" else self.is_repeat == (products == "repeat")
        score = self.chance if products == "repeat" else self.score
        start, rows = top_k(np.where(eligible, score, -np.inf), self.start, k)
        return start, self.keys[rows]

    def lists(self, k: int, products: Products = "all", beta: float = 2.0) -> dict[str, np.ndarray]:
        """Each metric for each visit. For repeat or new products, both the list and the basket keep only those."""
        start, keys = self.top(k, products)
        hit = _within(keys, self.key.truth)
        return list_metrics(start, hit, self.key.wanted[products], self.key.choices[products], k, beta)

    def pairs(self) -> Pairs:
        score = np.full(len(self.key.before), -np.inf)
        score[np.searchsorted(self.key.before, self.keys[self.is_repeat])] = self.chance[self.is_repeat]
        return Pairs(score, self.key.again)


def _keys(start: np.ndarray, product: np.ndarray) -> np.ndarray:
    return ragged.owners(start).astype(np.int64) << 32 | product


def _within(keys: np.ndarray, rising: np.ndarray) -> np.ndarray:
    return np.append(rising, -1)[np.searchsorted(rising, keys)] == keys
