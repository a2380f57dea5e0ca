"""The chance that a customer buys any of some products within a window, the chance of visiting at all included."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from basketry.campaigns.examples import gather_examples
from basketry.campaigns.offers import Offers
from basketry.campaigns.signals import AT_ONCE, Past, Shoppers, Signals, final_cut, product_groups
from basketry.campaigns.walk import SIGNAL
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.ranker.learner import Learner, Recipe, calibrated, calibration, log_loss
from basketry.storage.bundle import Bundle

RECIPE = Recipe(0, 2, (48, 16), 4, 0)
FEWEST_CUSTOMERS, FEWEST_PURCHASES = 40, 500
ROWS_PER_TASK = 1 << 14
MAX_PAIRS = 250_000_000
WINDOW = slice(SIGNAL.days, SIGNAL.lead + 1)


@dataclass(frozen=True, eq=False)
class Forecast:
    """Customers who have bought something × offers."""

    customer: np.ndarray
    chance: np.ndarray
    trips: np.ndarray
    """On how many they bought from the offer. If on none, −1 where they buy products of its kind."""
    days_since: np.ndarray


class Chances:
    """A plain rule, and small networks that learn from the shop's own past where it is wrong."""

    def __init__(self, *, seed: int = 0, threads: int | None = None) -> None:
        self.seed, self.threads = seed, threads
        self.learner: Learner | None = None
        self.lines = np.array([[1.0, 0.0], [1.0, 0.0]])
        self.longest = np.zeros(2, np.float32)
        """The longest window and lead that were learnt. Beyond them, only the rule knows the difference."""

    def fit(self, data: Dataset) -> Chances:
        self.data, self.learner = data, None
        for name in "groups", "_past":
            vars(self).pop(name, None)
        if data.n_customers < FEWEST_CUSTOMERS:
            return self
        with Pool(self.threads) as pool:
            found = gather_examples(data, self.groups, pool, self.seed)
            if found is None or found[0].label.sum() < FEWEST_PURCHASES:
                return self
            examples, rule = found
            held = examples.fold(8, self.seed) == 0
            train, check = examples[~held], examples[held]
            # A learner adds −log(kept) to its output, so this has it learn what the rule leaves.
            learner = Learner.train(
                replace(train, kept=train.kept * np.exp(-rule[~held])), check, RECIPE, pool, self.seed
            )
            log_odds = rule[held] + learner.log_odds(check.signals, pool)
            if log_loss(log_odds, check) < log_loss(rule[held], check):
                self.learner, self.lines = learner, calibration(log_odds, check)
                self.longest = np.quantile(check.signals[:, WINDOW], 0.98, axis=0).astype(np.float32)
        return self

    def update(self, data: Dataset) -> Chances:
        """A new model with the same weights, which reads these sales."""
        model = Chances(seed=self.seed, threads=self.threads)
        model.data, model.learner, model.lines, model.longest = data, self.learner, self.lines, self.longest
        return model

    @cached_property
    def groups(self) -> np.ndarray:
        return product_groups(self.data.products)

    @cached_property
    def _past(self) -> Past:
        return Past(self.data, self.groups, final_cut(self.data))

    def forecast(self, offers: Offers, threads: int | None = None) -> Forecast:
        """The chances as of the end of the data."""
        if (shape := (self.data.n_customers, len(offers)))[0] * shape[1] > MAX_PAIRS:
            most = MAX_PAIRS // shape[0]
            raise BasketryError(f"{shape[1]:,} offers are too many for {shape[0]:,} customers: keep at most {most:,}.")
        past = self._past
        result = Forecast(past.customer, np.empty(shape, np.float32), *np.empty((2, *shape), np.int16))
        firsts = ragged.starts_of(np.array([len(one.customer) for one in past.shoppers]))

        def fill(task: tuple[Shoppers, int, np.ndarray], signals: Signals, columns: slice) -> None:
            shoppers, first, chosen = task
            rows, rule = signals.of(shoppers, chosen)
            times, is_kin = rows[:, SIGNAL.times], rows[:, SIGNAL.kind] > 1
            cells = (
                self._chance(rows, rule),
                np.where(times > 0, times, -1.0 * is_kin),
                np.ceil(rows[:, SIGNAL.days_since]),
            )
            for table, values in zip((result.chance, result.trips, result.days_since), cells, strict=True):
                table[first : first + len(chosen), columns] = np.minimum(values, 32_767).reshape(len(chosen), -1)

        step = ROWS_PER_TASK // min(len(offers), AT_ONCE)
        tasks = [
            (one, first + low, np.arange(low, min(low + step, len(one.customer))))
            for one, first in zip(past.shoppers, firsts, strict=False)
            for low in range(0, len(one.customer), step)
        ]
        with Pool(threads or self.threads, calls_blas=False) as pool:
            for low in range(0, len(offers), AT_ONCE):
                columns = slice(low, low + AT_ONCE)
                pool.map(fill, tasks, Signals(past, offers[np.arange(len(offers))[columns]]), columns)
        return result

    def _chance(self, rows: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        if self.learner:
            rows[:, WINDOW] = np.minimum(rows[:, WINDOW], self.longest)
            log_odds = log_odds + self.learner.log_odds(rows)
        return calibrated(log_odds, rows[:, SIGNAL.times] > 0, self.lines)

    def to_bundle(self) -> Bundle:
        bundle = {"seed": self.seed, "lines": self.lines, "longest": self.longest}
        return bundle | ({"learner": self.learner.to_bundle()} if self.learner else {})

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Chances:
        model = cls(seed=bundle["seed"])
        model.data, model.lines, model.longest = part("data"), bundle["lines"], bundle["longest"]
        model.learner = Learner.from_bundle(bundle["learner"]) if "learner" in bundle else None
        return model
